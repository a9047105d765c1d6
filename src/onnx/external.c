#include "onnx/external.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "onnx/codec.h"

static const char *property(const tn_weight *weight, const char *key) {
  for (size_t i = weight->external.count; i--;)
    if (!strcmp(tn_or_empty(weight->external.items[i]->key), key))
      return weight->external.items[i]->value.data;
  return NULL;
}

const char *tn_external_location(const tn_weight *weight) { return property(weight, "location"); }

// Leaves `*number` alone if the key is absent.
static tn_status number_property(const tn_weight *weight, const char *key, size_t *number) {
  const char *text = property(weight, key);
  if (!text) return NULL;
  char *end;
  errno = 0;
  *number = strtoull(text, &end, 10);
  if (*text >= '0' && *text <= '9' && !*end && !errno) return NULL;
  return tn_fail(TN_BAD_MODEL, "its external %s is '%s', not a number of bytes", key, text);
}

// The length of a path's folder, with its last slash.
static size_t folder_length(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? (size_t)(slash - path) + 1 : 0;
}

static bool is_under(const char *path, const char *folder, size_t length) {
  while (length && folder[length - 1] == '/') length--;
  return !strncmp(path, folder, length) && path[length] == '/';
}

// A model must not be able to read the user's other files into its outputs. Data may lie under the
// model's folder or, since Hugging Face's cache is made of links, under the folder that the model's
// own link leads to. That cache spreads its files over "blobs/<two characters>/".
static bool is_reachable(const char *model_path, const char *resolved) {
  char folder[PATH_MAX];
  char real[PATH_MAX];
  (void)snprintf(folder, sizeof folder, "%.*s.", (int)folder_length(model_path), model_path);
  if (realpath(folder, real) && is_under(resolved, real, strlen(real))) return true;
  if (!realpath(model_path, real)) return false;
  size_t length = folder_length(real);
  size_t shard = strlen("xx/");
  size_t store = strlen("/blobs/");
  if (length >= store + shard && !strncmp(real + length - shard - store, "/blobs/", store))
    length -= shard;
  return is_under(resolved, real, length);
}

static bool climbs(const char *location) {
  for (const char *part = location; *part; part += strspn(part, "/")) {
    size_t length = strcspn(part, "/");
    if (length == 2 && !strncmp(part, "..", 2)) return true;
    part += length;
  }
  return false;
}

static tn_status add_file_link(tn_model *model, tn_file_link link) {
  TN_TRY(tn_arena_copy(&model->arena, link.model, strlen(link.model), &link.model));
  TN_TRY(tn_arena_copy(&model->arena, link.data, strlen(link.data), &link.data));
  TN_APPEND(&model->arena, model->file_links, link);
  return NULL;
}

tn_status tn_inherit_file_links(tn_model *heir, const tn_model *model) {
  // A model without data files is an input too.
  if (model->path && strcmp(model->path, tn_or_empty(heir->path)) != 0)
    TN_TRY(add_file_link(heir, (tn_file_link){model->path, ""}));
  for (size_t i = 0; i < model->file_links.count; i++)
    TN_TRY(add_file_link(heir, model->file_links.items[i]));
  return NULL;
}

static bool leads_to(const char *path, const struct stat *file) {
  struct stat found;
  return !stat(path, &found) && found.st_dev == file->st_dev && found.st_ino == file->st_ino;
}

const char *tn_model_that_needs(const tn_model *model, const char *path, const char *replaced) {
  struct stat file;
  struct stat old;
  if (stat(path, &file) != 0) return NULL;
  // Saving replaces a name, so a model that has another name too lives on.
  bool goes = replaced && !lstat(replaced, &old) && old.st_nlink == 1;
  if (replaced && model->path && leads_to(model->path, &file)) return model->path;
  for (size_t i = 0; i < model->file_links.count; i++) {
    const tn_file_link *link = &model->file_links.items[i];
    if (replaced && leads_to(link->model, &file)) return link->model;
    if (leads_to(link->data, &file) && !(goes && leads_to(link->model, &old))) return link->model;
  }
  return NULL;
}

bool tn_is_another_models_data(const tn_model *model, const char *path, const char *replaced) {
  struct stat file;
  struct stat old;
  if (stat(path, &file) != 0 || stat(replaced, &old) != 0) return false;
  bool has_other_data = false;
  for (size_t i = 0; i < model->file_links.count; i++) {
    const tn_file_link *link = &model->file_links.items[i];
    if (!*link->data || !leads_to(link->model, &old)) continue;
    if (leads_to(link->data, &file)) return false;
    has_other_data = true;
  }
  return has_other_data;
}

static tn_status map_data_file(tn_model *model, const char *location, tn_buffer **file) {
  if (!model->path)
    return tn_fail(TN_BAD_MODEL,
                   "its data is in the file '%s', which a model given as bytes cannot reach; "
                   "open the model by its path",
                   location);
  if (*location == '/' || climbs(location))
    return tn_fail(TN_BAD_MODEL, "its data file '%s' is not a path inside the model's folder",
                   location);
  const char *path;
  TN_TRY(tn_arena_format(&model->holdings, &path, "%.*s%s", (int)folder_length(model->path),
                         model->path, location));
  char resolved[PATH_MAX];
  if (!realpath(path, resolved)) return tn_fail_errno("open its external data file", path);
  if (!is_reachable(model->path, resolved))
    return tn_fail(TN_BAD_MODEL, "its data file '%s' is a link that leaves the model's folder",
                   location);
  TN_TRY(tn_buffer_map_file(model->arena.context, resolved, file));
  TN_TRY(tn_arena_adopt(&model->holdings, tn_buffer_release, *file));
  TN_TRY(add_file_link(model, (tn_file_link){model->path, path}));
  return tn_map_put_name(&model->holdings, &model->data_files, location, *file);
}

static tn_status hold_data_file(tn_weight *weight, void *state) {
  tn_model *model = state;
  const char *location = weight->is_external ? tn_external_location(weight) : NULL;
  if (!location || tn_map_get_name(&model->data_files, location)) return NULL;
  tn_buffer *file;
  tn_status status = map_data_file(model, location, &file);
  if (tn_status_code(status) == TN_OUT_OF_MEMORY) return status;
  tn_status_free(status);
  return NULL;
}

tn_status tn_hold_data_files(tn_model *model) {
  return model->path ? tn_visit_weights(&tn_model_message, model, hold_data_file, model) : NULL;
}

typedef struct sharing {
  tn_model *copy;
  const tn_model *model;
} sharing;

static tn_status share_data_file(tn_weight *weight, void *state) {
  const sharing *s = state;
  const char *location = weight->is_external ? tn_external_location(weight) : NULL;
  tn_buffer *file =
      location && !weight->file ? tn_map_get_name(&s->model->data_files, location) : NULL;
  if (!file || tn_map_get_name(&s->copy->data_files, location)) return NULL;
  TN_TRY(tn_arena_adopt(&s->copy->holdings, tn_buffer_release, tn_buffer_retain(file)));
  return tn_map_put_name(&s->copy->holdings, &s->copy->data_files, location, file);
}

tn_status tn_share_data_files(tn_model *copy, const tn_model *model) {
  if (!model->data_files.count) return NULL;
  return tn_visit_weights(&tn_model_message, copy, share_data_file, &(sharing){copy, model});
}

typedef struct sparing {
  const char *path, *model_path;
  const char *last_location;
} sparing;

static tn_status spare_data_file(tn_weight *weight, void *state) {
  sparing *s = state;
  const char *location = weight->is_external ? tn_external_location(weight) : NULL;
  if (!location || !strcmp(location, s->last_location)) return NULL;
  s->last_location = location;
  char file[PATH_MAX];
  (void)snprintf(file, sizeof file, "%.*s%s", (int)folder_length(s->model_path), s->model_path,
                 location);
  return tn_output_spare(s->path, file);
}

tn_status tn_spare_model_files(const char *path, tn_model *model) {
  TN_TRY(tn_output_spare(path, model->path));
  if (!path || !model->path || !model->data_files.count) return NULL;
  return tn_visit_weights(&tn_model_message, model, spare_data_file,
                          &(sparing){path, model->path, ""});
}

tn_status tn_find_external_data(tn_model *model, const tn_weight *weight, size_t size,
                                tn_buffer **storage, tn_bytes *raw) {
  const char *location = tn_external_location(weight);
  if (!location || !*location) return tn_fail(TN_BAD_MODEL, "it is external but names no file");
  size_t offset = 0;
  size_t length = 0;
  TN_TRY(number_property(weight, "offset", &offset));
  TN_TRY(number_property(weight, "length", &length));
  if (!length) length = size;
  tn_buffer *file = weight->file ? weight->file : tn_map_get_name(&model->data_files, location);
  if (!file) TN_TRY(map_data_file(model, location, &file));
  if (tn_size_add(offset, length) > file->size)
    return tn_fail(TN_BAD_MODEL,
                   "its data file '%s' is truncated: it has %zu bytes and needs at least %zu",
                   location, file->size, tn_size_add(offset, length));
  *storage = file;
  *raw = (tn_bytes){file->data + offset, length};
  return NULL;
}
