#include "onnx/copy.h"

#include "onnx/elements.h"
#include "onnx/external.h"
#include "onnx/link.h"

typedef struct copier {
  tn_model *target, *source;
  bool shares_files;
} copier;

static tn_status copy_name(const copier *c, const char *name, const char **copy) {
  return name ? tn_arena_copy(&c->target->arena, name, strlen(name), copy) : NULL;
}

static tn_status copy_value(const copier *c, const tn_value *value, tn_value **copy) {
  TN_TRY(TN_NEW(&c->target->arena, *copy, 1));
  return copy_name(c, value ? value->name : "", &(*copy)->name);
}

// Borrows what lies in `file`, which the target holds, and copies the rest.
static tn_status keep_extra(const copier *c, const tn_buffer *file, tn_bytes extra,
                            tn_extras *copy) {
  if (!file || (uintptr_t)extra.data - (uintptr_t)file->data >= file->size)
    TN_TRY(tn_arena_copy(&c->target->arena, extra.data, extra.size, &extra.data));
  TN_APPEND(&c->target->arena, copy->fields, extra);
  return NULL;
}

static tn_status copy_extra(const copier *c, tn_bytes extra, tn_extras *copy) {
  return keep_extra(c, c->shares_files ? c->source->source : NULL, extra, copy);
}

// The elements stay in their file, which the copy keeps mapped.
static tn_status borrow_elements(const copier *c, const tn_weight *weight, tn_weight *copy) {
  tn_buffer *file = tn_weight_file(c->source, weight);
  tn_bytes raw;
  if (weight->is_external)
    TN_TRY(tn_explain(tn_find_external_data(c->source, weight, 0, &file, &raw), "weight '%s'",
                      tn_or_empty(weight->name)));
  TN_TRY(tn_arena_adopt(&c->target->holdings, tn_buffer_release, tn_buffer_retain(file)));
  copy->file = file;
  for (size_t i = 0; i < weight->extras.fields.count; i++)
    TN_TRY(keep_extra(c, file, weight->extras.fields.items[i], &copy->extras));
  return NULL;
}

static tn_status share_tensor(const copier *c, const tn_weight *weight, tn_weight *copy) {
  copy->tensor = weight->tensor;
  TN_TRY(tn_arena_adopt_tensor(&c->target->holdings, tn_tensor_retain(copy->tensor)));
  copy->in_memory = true;
  for (size_t i = 0; i < weight->extras.fields.count; i++) {
    tn_wire_field field;
    for (tn_bytes rest = weight->extras.fields.items[i]; tn_wire_take_field(&rest, &field);)
      if (!tn_field_holds_elements(field.number))
        TN_TRY(copy_extra(c, field.encoded, &copy->extras));
  }
  return NULL;
}

static tn_status copy_message(const copier *c, const tn_message *message, const void *object,
                              void *copy);

static tn_status copy_item(const copier *c, const tn_field *field, const void *item, void *copy) {
  tn_arena *arena = &c->target->arena;
  switch (field->kind) {
    case TN_FIELD_NAME: return copy_name(c, *(const char *const *)item, copy);
    case TN_FIELD_BYTES: {
      tn_bytes *bytes = memcpy(copy, item, sizeof *bytes);
      return bytes->data ? tn_arena_copy(arena, bytes->data, bytes->size, &bytes->data) : NULL;
    }
    case TN_FIELD_VALUE: {
      const tn_value *value = *(tn_value *const *)item;
      return value || field->repeated ? copy_value(c, value, copy) : NULL;
    }
    case TN_FIELD_PORT: {
      tn_port **port = copy;
      TN_TRY(TN_NEW(arena, *port, 1));
      return copy_value(c, (*(tn_port *const *)item)->value, &(*port)->value);
    }
    case TN_FIELD_MESSAGE: {
      const void *child = *(void *const *)item;
      if (!child) return NULL;
      TN_TRY(tn_arena_allocate(arena, 1, field->message->size, copy));
      return copy_message(c, field->message, child, *(void **)copy);
    }
    default: memcpy(copy, item, tn_field_item_size(field)); return NULL;
  }
}

static tn_status copy_field(const copier *c, const tn_field *field, const void *member,
                            void *copy) {
  if (!field->repeated) return copy_item(c, field, member, copy);
  TN_LIST(char) list;
  memcpy(&list, member, sizeof list);
  if (!list.count) return NULL;
  const char *items = list.items;
  size_t size = tn_field_item_size(field);
  list.capacity = list.count;
  TN_TRY(tn_arena_allocate(&c->target->arena, list.count, size, &list.items));
  list.count = 0;
  for (const char *item = items; item < items + list.capacity * size; item += size)
    if (field->message != &tn_node_message || !(*(tn_node *const *)item)->removed)
      TN_TRY(copy_item(c, field, item, list.items + list.count++ * size));
  memcpy(copy, &list, sizeof list);
  return NULL;
}

static tn_status copy_message(const copier *c, const tn_message *message, const void *object,
                              void *copy) {
  for (const tn_field *field = message->fields; field < message->fields + message->field_count;
       field++)
    TN_TRY(
        copy_field(c, field, (const char *)object + field->offset, (char *)copy + field->offset));
  const tn_extras *extras = (const void *)((const char *)object + message->extras_offset);
  tn_extras *copied = (void *)((char *)copy + message->extras_offset);
  copied->spelled_zeros = extras->spelled_zeros;
  const tn_weight *weight = message == &tn_weight_message ? object : NULL;
  if (weight && weight->in_memory) return share_tensor(c, weight, copy);
  if (weight && (weight->file || !c->shares_files)) return borrow_elements(c, weight, copy);
  for (size_t i = 0; i < extras->fields.count; i++)
    TN_TRY(copy_extra(c, extras->fields.items[i], copied));
  return NULL;
}

tn_status tn_copy_message(tn_model *target, tn_model *source, const tn_message *message,
                          const void *object, void *copy) {
  if (!target->load_weight) target->load_weight = source->load_weight;
  return copy_message(&(copier){target, source, target->source == source->source}, message, object,
                      copy);
}

tn_status tn_copy_unlinked(tn_model *copy, tn_model *model) {
  if (model->source)
    TN_TRY(tn_arena_adopt(&copy->holdings, tn_buffer_release, tn_buffer_retain(model->source)));
  copy->source = model->source;
  if (model->path) TN_TRY(tn_arena_format(&copy->arena, &copy->path, "%s", model->path));
  TN_TRY(tn_copy_message(copy, model, &tn_model_message, model, copy));
  TN_TRY(tn_inherit_file_links(copy, model));
  return tn_share_data_files(copy, model);
}

tn_status tn_copy_model(tn_model *model, tn_model **copy) {
  *copy = NULL;
  TN_TRY(tn_model_create(model->arena.context, copy));
  tn_status status = tn_copy_unlinked(*copy, model);
  if (!status) status = tn_link_model(*copy);
  if (status) {
    tn_model_free(*copy);
    *copy = NULL;
  }
  return status;
}
