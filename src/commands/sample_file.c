#include "commands/sample_file.h"

#include <unistd.h>

#include "files/file_bytes.h"
#include "files/folder.h"
#include "files/image.h"
#include "files/image_input.h"
#include "files/npy.h"
#include "onnx/value_file.h"

bool tn_is_keyed_sample(const char *path) {
  return tn_has_extension(path, ".npz") || tn_is_test_data_set(path);
}

tn_status tn_no_input_left(const tn_session *session, const char *given) {
  size_t count = tn_session_input_count(session);
  return tn_fail(TN_BAD_ARGUMENT, "no input is left to take %s; the model has %zu input%s", given,
                 count, count == 1 ? "" : "s");
}

static tn_status append(tn_arena *arena, tn_named_tensors *tensors, const char *name,
                        tn_tensor *tensor) {
  TN_APPEND(arena, *tensors, (tn_named_tensor){name, tensor});
  return NULL;
}

static tn_status read_protobuf(const tn_sample_file_reader *reader, const char *path,
                               tn_sample_target target, tn_arena *arena,
                               tn_named_tensors *tensors) {
  const char *name;
  tn_tensor *tensor;
  TN_TRY(
      tn_reclassify(tn_onnx_read_value(reader->context, path, target.input, arena, &name, &tensor),
                    TN_BAD_MODEL, TN_BAD_INPUT));
  TN_TRY(tn_arena_adopt_tensor(arena, tensor));
  bool takes_own_name = !target.named && !reader->ignores_tensor_names;
  for (size_t i = 0; takes_own_name && i < tn_session_input_count(reader->session); i++)
    if (!strcmp(name, tn_session_input(reader->session, i)->name))
      target.input = tn_session_input(reader->session, i);
  if (!target.input) return tn_no_input_left(reader->session, path);
  return append(arena, tensors, target.input->name, tensor);
}

static tn_status read_test_data_set(const tn_sample_file_reader *reader, const char *folder,
                                    tn_arena *arena, tn_named_tensors *tensors) {
  for (size_t i = 0; i < tn_session_input_count(reader->session); i++) {
    const char *path;
    TN_TRY(tn_arena_format(arena, &path, "%s/input_%zu.pb", folder, i));
    if (access(path, F_OK) != 0) break;
    tn_sample_target target = {tn_session_input(reader->session, i)};
    TN_TRY(read_protobuf(reader, path, target, arena, tensors));
  }
  return NULL;
}

static tn_status read_archive(const tn_sample_file_reader *reader, tn_bytes file,
                              tn_sample_target target, tn_arena *arena, tn_named_tensors *tensors) {
  if (!target.named) return tn_npz_parse(reader->context, file, arena, tensors);
  tn_named_tensors arrays = {0};
  TN_TRY(tn_npz_parse(reader->context, file, arena, &arrays));
  tn_text names = {0};
  for (size_t i = 0; i < arrays.count; i++) {
    if (arrays.count == 1 || !strcmp(arrays.items[i].name, target.input->name))
      return append(arena, tensors, target.input->name, arrays.items[i].tensor);
    tn_text_add_name(&names, arrays.items[i].name);
  }
  return tn_fail(TN_BAD_INPUT, "it has no array '%s'; it has %s", target.input->name,
                 arrays.count ? names.chars : "none");
}

static tn_status read_picture(const tn_sample_file_reader *reader, tn_bytes file,
                              const tn_port_info *input, tn_arena *arena, tn_tensor **tensor) {
  tn_image_recipe recipe;
  TN_TRY(tn_image_recipe_make(input, &reader->image, &recipe));
  TN_TRY(tn_image_prepare(reader->context, file, &recipe, arena, tensor));
  return reader->on_picture(reader->state, input, tn_image_recipe_text(&recipe).chars);
}

static tn_status unknown_format(tn_bytes file) {
  static const char expected[] =
      "expected a .npy, .npz or .pb file, or a picture in JPEG, PNG, WebP, TIFF, BMP, JPEG 2000 or "
      "PNM";
  if (!file.size) return tn_fail(TN_BAD_INPUT, "the file is empty; %s", expected);
  tn_text start = {0};
  for (size_t i = 0; i < TN_MIN(file.size, 16); i++)
    tn_text_add(&start, "%c", file.data[i] >= ' ' && file.data[i] <= '~' ? file.data[i] : '.');
  return tn_fail(TN_BAD_INPUT, "the file begins with \"%s\"; %s", start.chars, expected);
}

// The content decides, since pictures from the web often have the wrong extension.
static tn_status read_content(const tn_sample_file_reader *reader, tn_bytes file,
                              tn_sample_target target, tn_arena *arena, tn_named_tensors *tensors) {
  if (tn_is_npz(file)) return read_archive(reader, file, target, arena, tensors);
  if (!tn_is_npy(file) && !tn_is_image(file)) return unknown_format(file);
  if (!target.input) return tn_no_input_left(reader->session, "it");
  tn_tensor *tensor;
  if (tn_is_npy(file)) {
    TN_TRY(tn_npy_parse(reader->context, file, &tensor));
    TN_TRY(tn_arena_adopt_tensor(arena, tensor));
  } else {
    TN_TRY(read_picture(reader, file, tn_innermost_port(target.input), arena, &tensor));
  }
  return append(arena, tensors, target.input->name, tensor);
}

// Writers start with the sizes or the element type, and no other format starts with those tags.
static bool looks_like_tensor_proto(tn_bytes file) {
  return file.size > 1 && (file.data[0] == 0x08 || file.data[0] == 0x10 ||
                           (file.data[0] == 0x0A && file.data[1] > 0 && file.data[1] < '\t'));
}

tn_status tn_sample_file_read(const tn_sample_file_reader *reader, const char *path,
                              tn_sample_target target, tn_arena *arena, tn_named_tensors *tensors) {
  if (tn_is_test_data_set(path)) return read_test_data_set(reader, path, arena, tensors);
  // Protobuf has no sure mark to know it by.
  if (tn_has_extension(path, ".pb")) return read_protobuf(reader, path, target, arena, tensors);
  tn_bytes file;
  TN_TRY(tn_file_bytes(arena, path, &file));
  if (looks_like_tensor_proto(file)) return read_protobuf(reader, path, target, arena, tensors);
  return tn_explain(read_content(reader, file, target, arena, tensors), "'%s'", path);
}
