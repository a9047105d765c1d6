#include "files/npy.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/output_file.h"
#include "files/file_bytes.h"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "only '>' in a header means a swap");

static const char magic[] = "\x93NUMPY";
enum { MAGIC_SIZE = sizeof magic - 1, VERSION_END = MAGIC_SIZE + 2, DATA_ALIGNMENT = 64 };

static const char *const type_codes[TN_DTYPE_COUNT] = {
    [TN_BOOL] = "b1",      [TN_INT8] = "i1",        [TN_INT16] = "i2",   [TN_INT32] = "i4",
    [TN_INT64] = "i8",     [TN_UINT8] = "u1",       [TN_UINT16] = "u2",  [TN_UINT32] = "u4",
    [TN_UINT64] = "u8",    [TN_FLOAT16] = "f2",     [TN_FLOAT32] = "f4", [TN_FLOAT64] = "f8",
    [TN_COMPLEX64] = "c8", [TN_COMPLEX128] = "c16",
};

typedef struct array_header {
  tn_dtype type;
  bool big_endian, fortran_order;
  size_t letter_size, letter_count;  // Of a string: bytes or UTF-32, padded with zeros.
  int rank;
  int64_t dims[TN_MAX_RANK];
} array_header;

bool tn_is_npy(tn_bytes file) { return tn_bytes_start_with(file, magic); }

static tn_status malformed(const char *expected, const char *found) {
  return tn_fail(TN_BAD_INPUT, "the .npy header has \"%.*s\" where %s should be",
                 (int)TN_MIN(strcspn(found, "\n"), 24), found, expected);
}

// Moves past blanks, and then past `token` if that comes next.
static bool accept(const char **text, const char *token) {
  *text += strspn(*text, " \t\r\n");
  if (strncmp(*text, token, strlen(token)) != 0) return false;
  *text += strlen(token);
  return true;
}

static tn_status parse_string(const char **text, tn_text *string) {
  const char *end = accept(text, "'") || accept(text, "\"") ? strchr(*text, (*text)[-1]) : NULL;
  if (!end) return malformed("a string", *text);
  tn_text_add(string, "%.*s", (int)(end - *text), *text);
  *text = end + 1;
  return NULL;
}

static tn_status parse_type(const char **text, array_header *header) {
  if (accept(text, "["))
    return tn_fail(TN_BAD_INPUT, "the array holds records; expected numbers or booleans");
  tn_text name = {0};
  TN_TRY(parse_string(text, &name));
  header->big_endian = name.chars[0] == '>';
  const char *code = name.chars + (strspn(name.chars, "<>|=") > 0);
  size_t digits = code[0] == 'S' || code[0] == 'U' ? strspn(code + 1, "0123456789") : 0;
  if (digits && !code[1 + digits]) {
    header->type = TN_STRING;
    header->letter_size = code[0] == 'U' ? sizeof(uint32_t) : 1;
    header->letter_count = strtoull(code + 1, NULL, 10);
    return NULL;
  }
  for (int type = 0; type < TN_DTYPE_COUNT; type++) {
    if (!type_codes[type] || strcmp(code, type_codes[type]) != 0) continue;
    header->type = (tn_dtype)type;
    return NULL;
  }
  return tn_fail(
      TN_BAD_INPUT,
      "the array has the NumPy type '%s'%s; expected strings, booleans or numbers of up to 64 bits",
      name.chars, code[0] == 'O' ? " (pickled objects)" : "");
}

static tn_status parse_shape(const char **text, array_header *header) {
  if (!accept(text, "(")) return malformed("a shape", *text);
  for (header->rank = 0; !accept(text, ")"); header->rank++) {
    if (**text < '0' || **text > '9') return malformed("a size", *text);
    if (header->rank == TN_MAX_RANK)
      return tn_fail(TN_OVER_LIMIT, "the array's rank is over the limit of %d", TN_MAX_RANK);
    char *end;
    header->dims[header->rank] = strtoll(*text, &end, 10);
    *text = end + (*end == 'L');  // Python 2 wrote long integers so.
    accept(text, ",");
  }
  return NULL;
}

// The header is a Python dictionary with exactly three keys, in any order.
static tn_status parse_header(const char *text, array_header *header) {
  *header = (array_header){.rank = -1};
  bool has_order = false;
  if (!accept(&text, "{")) return malformed("a dictionary", text);
  while (!accept(&text, "}")) {
    tn_text key = {0};
    TN_TRY(parse_string(&text, &key));
    if (!accept(&text, ":")) return malformed("a colon", text);
    if (!strcmp(key.chars, "descr")) {
      TN_TRY(parse_type(&text, header));
    } else if (!strcmp(key.chars, "shape")) {
      TN_TRY(parse_shape(&text, header));
    } else if (!strcmp(key.chars, "fortran_order")) {
      header->fortran_order = accept(&text, "True");
      has_order = header->fortran_order || accept(&text, "False");
      if (!has_order) return malformed("True or False", text);
    } else {
      return malformed("'descr', 'fortran_order' or 'shape'", key.chars);
    }
    accept(&text, ",");
  }
  if (header->type && header->rank >= 0 && has_order) return NULL;
  return tn_fail(TN_BAD_INPUT, "the .npy header lacks one of 'descr', 'fortran_order' and 'shape'");
}

// Moves `file` on to the elements.
static tn_status read_header(const tn_context *context, tn_bytes *file, array_header *header) {
  if (!tn_is_npy(*file)) return tn_fail(TN_BAD_INPUT, "it does not begin as a .npy file does");
  int version = file->size > MAGIC_SIZE ? (uint8_t)file->data[MAGIC_SIZE] : 1;
  if (version < 1 || version > 3)
    return tn_fail(TN_BAD_INPUT, "the .npy format's version is %d; expected 1 to 3", version);
  size_t start = VERSION_END + (version == 1 ? 2 : 4);
  uint32_t length = 0;
  if (file->size >= start) memcpy(&length, file->data + VERSION_END, start - VERSION_END);
  if (file->size < start + length)
    return tn_fail(TN_BAD_INPUT, "the file is cut short inside its .npy header");

  tn_arena arena = {.context = context};
  char *text;
  tn_status status = tn_arena_copy(&arena, file->data + start, length, &text);
  if (!status) status = parse_header(text, header);
  tn_arena_free(&arena);
  *file = (tn_bytes){file->data + start + length, file->size - start - length};
  return status;
}

// In the source the first axis varies fastest.
static void copy_from_fortran_order(const char *source, tn_tensor *tensor) {
  size_t size = tn_dtype_size(tensor->type);
  size_t strides[TN_MAX_RANK] = {0};
  for (int axis = 0; axis < tensor->rank; axis++)
    strides[axis] = axis ? strides[axis - 1] * (size_t)tensor->dims[axis - 1] : size;
  int64_t position[TN_MAX_RANK] = {0};
  size_t offset = 0;
  for (size_t i = 0; i < tensor->count; i++) {
    memcpy((char *)tensor->data + i * size, source + offset, size);
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
      offset += strides[axis];
      if (++position[axis] < tensor->dims[axis]) break;
      offset -= strides[axis] * (size_t)tensor->dims[axis];
      position[axis] = 0;
    }
  }
}

static void swap_bytes(tn_tensor *tensor) {
  bool is_complex = tensor->type == TN_COMPLEX64 || tensor->type == TN_COMPLEX128;
  size_t size = tn_dtype_size(tensor->type) / (is_complex ? 2 : 1);
  char *end = (char *)tensor->data + tn_tensor_bytes(tensor);
  for (char *number = tensor->data; number < end; number += size) {
    for (size_t i = 0; i < size / 2; i++) {
      char low = number[i];
      number[i] = number[size - 1 - i];
      number[size - 1 - i] = low;
    }
  }
}

// Writes UTF-8, which is never longer than the UTF-32.
static tn_status convert_letters(const array_header *header, tn_bytes *string, char *target) {
  char *next = target;
  for (size_t i = 0; i < string->size; i += sizeof(uint32_t)) {
    uint32_t letter;
    memcpy(&letter, string->data + i, sizeof letter);
    if (header->big_endian) letter = __builtin_bswap32(letter);
    if (letter > 0x10FFFF) return tn_fail(TN_BAD_INPUT, "a string is not Unicode");
    int more = (letter > 0x7F) + (letter > 0x7FF) + (letter > 0xFFFF);
    *next++ = (char)(more ? 0xFF80U >> more | letter >> 6 * more : letter);
    while (more--) *next++ = (char)(0x80 | (letter >> 6 * more & 0x3F));
  }
  *string = (tn_bytes){target, (size_t)(next - target)};
  return NULL;
}

// Points `*elements` to a tn_bytes for each string, in the file's order.
static tn_status read_strings(tn_arena *arena, const array_header *header, size_t count,
                              const char **elements) {
  size_t size = header->letter_size * header->letter_count;
  tn_bytes *strings;
  char *converted;
  TN_TRY(TN_NEW(arena, strings, count));
  TN_TRY(TN_NEW(arena, converted, header->letter_size > 1 ? count * size : 0));
  for (size_t i = 0; i < count; i++) {
    tn_bytes *string = &strings[i];
    *string = (tn_bytes){*elements + i * size, size};
    if (header->letter_size > 1) TN_TRY(convert_letters(header, string, converted + i * size));
    while (string->size && !string->data[string->size - 1]) string->size--;
  }
  *elements = (const char *)strings;
  return NULL;
}

static tn_status fill(tn_arena *arena, const array_header *header, const char *elements,
                      tn_tensor *tensor) {
  if (header->type == TN_STRING) TN_TRY(read_strings(arena, header, tensor->count, &elements));
  if (header->fortran_order)
    copy_from_fortran_order(elements, tensor);
  else
    memcpy(tensor->data, elements, tn_tensor_bytes(tensor));
  if (header->big_endian && header->type != TN_STRING) swap_bytes(tensor);
  return tn_tensor_seal(arena->context, tensor);
}

tn_status tn_npy_parse(tn_context *context, tn_bytes file, tn_tensor **tensor) {
  *tensor = NULL;
  array_header header = {0};
  TN_TRY(read_header(context, &file, &header));
  size_t count;
  TN_TRY(tn_count_elements(header.rank, header.dims, &count));
  size_t size = tn_size_mul(count, header.type == TN_STRING
                                       ? tn_size_mul(header.letter_size, header.letter_count)
                                       : tn_dtype_size(header.type));
  if (file.size < size)
    return tn_fail(TN_BAD_INPUT, "the file is cut short: %s %s takes %zu bytes, and %zu are there",
                   tn_dtype_name(header.type), tn_dims_text(header.rank, header.dims).chars, size,
                   file.size);
  TN_TRY(tn_tensor_create(context, header.type, header.rank, header.dims, tensor));
  tn_arena arena = {.context = context};
  tn_status status = fill(&arena, &header, file.data, *tensor);
  tn_arena_free(&arena);
  if (status) {
    tn_tensor_release(*tensor);
    *tensor = NULL;
  }
  return status;
}

static void write_header(tn_output_file *file, const char *code, const tn_tensor *tensor) {
  tn_text text = {0};
  tn_text_add(&text, "{'descr': '<%s', 'fortran_order': False, 'shape': (", code);
  for (int i = 0; i < tensor->rank; i++)
    tn_text_add(&text, "%s%" PRId64, i ? ", " : "", tensor->dims[i]);
  tn_text_add(&text, "%s), }", tensor->rank == 1 ? "," : "");
  size_t used = VERSION_END + 2 + text.length + 1;
  tn_text_add(&text, "%*s\n", (int)(tn_round_up(used, DATA_ALIGNMENT) - used), "");
  const uint8_t version_and_length[] = {1, 0, text.length & 0xFF, text.length >> 8};
  tn_output_write(file, magic, MAGIC_SIZE);
  tn_output_write(file, version_and_length, sizeof version_and_length);
  tn_output_write(file, text.chars, text.length);
}

// NumPy's byte strings all have one width, and are padded with zeros.
static void write_strings(tn_output_file *file, const tn_tensor *tensor) {
  const tn_bytes *strings = tensor->data;
  size_t width = 1;
  for (size_t i = 0; i < tensor->count; i++) width = TN_MAX(width, strings[i].size);
  tn_text code = {0};
  tn_text_add(&code, "S%zu", width);
  write_header(file, code.chars, tensor);
  for (size_t i = 0; i < tensor->count; i++) {
    tn_output_write(file, strings[i].data, strings[i].size);
    for (size_t size = strings[i].size; size < width; size++) tn_output_write(file, "", 1);
  }
}

static tn_status write_file(const tn_tensor *tensor, const char *path) {
  tn_output_file file;
  tn_status status = tn_output_open(&file, path);
  if (!status) {
    if (tensor->type == TN_STRING) {
      write_strings(&file, tensor);
    } else {
      write_header(&file, type_codes[tensor->type], tensor);
      tn_output_write(&file, tensor->data, tn_tensor_bytes(tensor));
    }
    status = tn_output_commit(&file);
  }
  tn_output_close(&file);
  return status;
}

tn_status tn_npy_write(tn_context *context, const tn_tensor *tensor, const char *path) {
  if (type_codes[tensor->type] || tensor->type == TN_STRING) return write_file(tensor, path);
  const tn_dtype wider[] = {
      [TN_CLASS_FLOAT] = TN_FLOAT32, [TN_CLASS_SIGNED] = TN_INT8, [TN_CLASS_UNSIGNED] = TN_UINT8};
  tn_tensor *widened;
  TN_TRY(tn_tensor_convert(context, tensor, wider[tn_dtype_classify(tensor->type)], &widened));
  tn_status status = write_file(widened, path);
  tn_tensor_release(widened);
  return status;
}
