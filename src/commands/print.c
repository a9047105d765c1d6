#include "tenon/print.h"

#include <errno.h>
#include <locale.h>

#include "files/folder.h"
#include "graph/weight.h"
#include "onnx/onnx.h"
#include "onnx/text.h"
#include "report/listing.h"
#include "report/printable.h"
#include "report/proto_walk.h"
#include "tenon/edit.h"

static const char *const format_names[] = {"raw", "nodes", "opsets", "text"};

typedef struct printer {
  tn_context *context;
  tn_print_options options;
  FILE *stream;
  const tn_proto_message *message;
  tn_model *model;  // Holds the message, unless that is printed straight from `file`.
  tn_onnx_part part;
  tn_buffer *file;
  tn_weight inlined;  // Stands for each external weight that is shown with its elements.
  tn_status interruption;
} printer;

tn_status tn_print_format_from_name(const char *name, tn_print_format *format) {
  for (size_t i = 0; i < TN_COUNT_OF(format_names); i++) {
    *format = (tn_print_format)i;
    if (!strcmp(name, format_names[i])) return NULL;
  }
  return tn_fail(TN_BAD_ARGUMENT, "'%s' is not a format; expected raw, nodes, opsets or text",
                 name);
}

static tn_status write_raw(const printer *p) {
  tn_proto_output out = {p->context, p->stream};
  if (p->options.report == TN_REPORT_JSON) {
    TN_TRY(tn_json_load(&out.json));
    fputs("\"message\": ", p->stream);
  }
  // The host program's locale may write a decimal comma. This changes only the calling thread's.
  locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
  if (!plain) return tn_out_of_memory();
  locale_t before = uselocale(plain);
  tn_status status = p->model ? tn_write_model_fields(&out, p->model, !p->options.skip_external)
                              : tn_write_encoded_fields(&out, p->message, p->file);
  uselocale(before);
  freelocale(plain);
  if (!status && !out.json) fputc('\n', p->stream);
  return status;
}

// The syntax has no escapes for control characters, and a terminal must not obey them.
static ssize_t pass_on_printable(void *state, const char *data, size_t size) {
  printer *p = state;
  size_t written = 0;
  for (size_t i = 0; i < size; i++) {
    if (data[i] != '\n' && data[i] != '\t') continue;
    tn_write_escaped(p->stream, (tn_bytes){data + written, i - written}, false);
    fputc(data[i], p->stream);
    written = i + 1;
  }
  tn_write_escaped(p->stream, (tn_bytes){data + written, size - written}, false);
  if (!p->interruption && ferror(p->stream))
    p->interruption = tn_fail(TN_IO_ERROR, "cannot write the results: %m");
  if (!p->interruption && data[0] == '\n')
    p->interruption = tn_report_progress(p->context, "printing", 0, 0);
  errno = EIO;
  return p->interruption ? 0 : (ssize_t)size;
}

static const tn_weight *choose_weight(void *state, const tn_weight *weight) {
  printer *p = state;
  return p->options.skip_external && !weight->in_memory ? weight : &p->inlined;
}

static tn_status write_syntax(printer *p) {
  tn_output_file file = {fopencookie(p, "w", (cookie_io_functions_t){.write = pass_on_printable})};
  if (!file.stream) return tn_out_of_memory();
  // Without a buffer, no character is cut in two.
  setvbuf(file.stream, NULL, _IONBF, 0);
  tn_status status = tn_print_part(&(tn_encoder){{&file}, choose_weight, p}, p->model, p->part);
  tn_output_close(&file);
  if (!status) return p->interruption;
  tn_status_free(p->interruption);
  return status;
}

static tn_status write_body(printer *p) {
  if (!p->model || p->options.format == TN_PRINT_RAW) return write_raw(p);
  const tn_function *function = p->part == TN_ONNX_FUNCTION ? p->model->functions.items[0] : NULL;
  if (p->options.format == TN_PRINT_OPSETS)
    return tn_write_opsets(p->model, function, p->options.report, p->stream);
  return tn_write_nodes(function ? &function->body : p->model->graph, p->options.report, p->stream);
}

static tn_status verify_if_external(tn_weight *weight, void *model) {
  return weight->is_external && !weight->in_memory ? tn_weight_verify(model, weight) : NULL;
}

static tn_status print_message(printer *p) {
  tn_print_format format = p->options.format;
  // What cannot be finished should not be started.
  if (p->model && !p->options.skip_external && (format == TN_PRINT_RAW || format == TN_PRINT_TEXT))
    TN_TRY(tn_visit_weights(&tn_model_message, p->model, verify_if_external, p->model));
  if (format == TN_PRINT_TEXT) return write_syntax(p);
  if (p->options.report == TN_REPORT_TEXT) {
    fprintf(p->stream, "Type: <class 'onnx.%s.%s'>\n", tn_proto_module(p->message),
            p->message->name);
    return write_body(p);
  }
  fprintf(p->stream, "{\"type\": \"%s\", ", p->message->name);
  TN_TRY(write_body(p));
  fputs("}\n", p->stream);
  return NULL;
}

static tn_status start(printer *p, const tn_print_options *options) {
  if (options) p->options = *options;
  if ((size_t)p->options.format >= TN_COUNT_OF(format_names))
    return tn_fail(TN_BAD_ARGUMENT, "%d is not a format", (int)p->options.format);
  if (p->options.format == TN_PRINT_TEXT && p->options.report == TN_REPORT_JSON)
    return tn_fail(TN_BAD_ARGUMENT, "the format 'text' cannot be written as JSON");
  return p->options.message ? tn_find_proto_message(p->options.message, &p->message) : NULL;
}

tn_status tn_print(tn_model *model, const tn_print_options *options, FILE *stream) {
  printer p = {(tn_context *)model->arena.context, .stream = stream, .model = model};
  TN_TRY(start(&p, options));
  TN_TRY(tn_edit_finish(model));
  p.message = &tn_model_proto;
  return print_message(&p);
}

static tn_status choose_part(printer *p) {
  // A bit for each format besides raw.
  enum { NODES = 1 << TN_PRINT_NODES, OPSETS = 1 << TN_PRINT_OPSETS, TEXT = 1 << TN_PRINT_TEXT };
  static const struct {
    const tn_proto_message *message;
    unsigned formats;
  } parts[] = {[TN_ONNX_MODEL] = {&tn_model_proto, ~0U},
               [TN_ONNX_GRAPH] = {&tn_graph_proto, NODES | TEXT},
               [TN_ONNX_FUNCTION] = {&tn_function_proto, NODES | OPSETS | TEXT},
               [TN_ONNX_TENSOR] = {&tn_tensor_proto, TEXT}};
  for (size_t i = 0; i < TN_COUNT_OF(parts); i++) {
    p->part = (tn_onnx_part)i;
    if (parts[i].message == p->message && parts[i].formats >> p->options.format & 1) return NULL;
  }
  return tn_fail(TN_UNSUPPORTED, "it is a %s, which the format '%s' cannot show", p->message->name,
                 format_names[p->options.format]);
}

static tn_status print_encoded(printer *p, const char *path) {
  TN_TRY(tn_identify_message(p->file, &p->message));
  if (p->options.format == TN_PRINT_RAW &&
      (p->message != &tn_model_proto || p->options.skip_external))
    return print_message(p);
  TN_TRY(choose_part(p));
  TN_TRY(tn_onnx_read_part(p->context, tn_buffer_retain(p->file), path, p->part, &p->model));
  return print_message(p);
}

static tn_status finish(printer *p, tn_status status) {
  tn_model_free(p->model);
  tn_buffer_release(p->file);
  return status;
}

tn_status tn_print_file(tn_context *context, const char *path, const tn_print_options *options,
                        FILE *stream) {
  printer p = {context, .stream = stream};
  TN_TRY(start(&p, options));
  if (p.message || tn_has_extension(path, ".pb") || tn_has_extension(path, ".proto")) {
    TN_TRY(tn_buffer_map_file(context, path, &p.file));
    return finish(&p, tn_explain(print_encoded(&p, path), "%s", path));
  }
  if (!tn_has_extension(path, ".onnx") && tn_onnx_form_of(path) != TN_ONNX_TEXT)
    return tn_fail(TN_UNSUPPORTED,
                   "%s: expected a name that ends in .onnx, .onnxtxt, .pb or .proto", path);
  TN_TRY(tn_model_load(context, path, &p.model));
  return finish(&p, tn_explain(tn_print(p.model, options, stream), "%s", path));
}

tn_status tn_print_bytes(tn_context *context, const void *data, size_t size,
                         const tn_print_options *options, FILE *stream) {
  printer p = {context, .stream = stream};
  TN_TRY(start(&p, options));
  p.options.skip_external = true;
  TN_TRY(tn_buffer_create(context, size, &p.file));
  if (size) memcpy(p.file->data, data, size);
  return finish(&p, print_encoded(&p, NULL));
}
