// How a call reports failure.
#ifndef TENON_STATUS_H
#define TENON_STATUS_H

#define TN_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef enum tn_code {
  TN_OK = 0,
  TN_BAD_ARGUMENT,  // The call itself is wrong: an option, a flag, an unknown name.
  TN_BAD_MODEL,     // The model is malformed or breaks a rule of ONNX.
  TN_BAD_INPUT,     // An input does not suit the model, or its file is malformed.
  TN_UNSUPPORTED,   // Valid, but not something that Tenon does.
  TN_IO_ERROR,
  TN_OUT_OF_MEMORY,
  TN_OVER_LIMIT,
  TN_CANCELLED,
} tn_code;

// NULL means success. Anything else is an error, which the caller frees with tn_status_free.
typedef struct tn_error *tn_status;

TN_API tn_code tn_status_code(tn_status status);
// Valid until the status is freed.
TN_API const char *tn_status_message(tn_status status);
TN_API void tn_status_free(tn_status status);

// Makes an error, for callbacks and modules to return. Never returns NULL.
TN_API __attribute__((format(printf, 2, 3), returns_nonnull, cold)) tn_status tn_fail(
    tn_code code, const char *format, ...);

TN_API const char *tn_version(void);

#ifdef __cplusplus
}
#endif
#endif
