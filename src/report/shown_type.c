#include "report/shown_type.h"

#include <ctype.h>
#include <inttypes.h>

#define UNKNOWN_SIZE "?"
#define UNKNOWN_RANK "..."

tn_status tn_join_text(tn_arena *arena, const char *const *parts, size_t count,
                       const char *separator, const char **text) {
  size_t size = 1;
  for (size_t i = 0; i < count; i++) size += strlen(parts[i]) + strlen(separator);
  char *end;
  TN_TRY(TN_NEW(arena, end, size));
  *text = end;
  for (size_t i = 0; i < count; i++) end = stpcpy(i ? stpcpy(end, separator) : end, parts[i]);
  return NULL;
}

tn_text tn_element_type_text(int64_t type) {
  tn_text text = {0};
  if (type < 0 || type >= TN_DTYPE_COUNT) {
    tn_text_add(&text, "%" PRId64, type);
    return text;
  }
  // toupper would depend on the locale.
  for (const char *next = tn_dtype_onnx_name((tn_dtype)type); *next; next++)
    text.chars[text.length++] = (char)(*next >= 'a' ? *next - 'a' + 'A' : *next);
  return text;
}

tn_text tn_formula_text(const tn_symbols *symbols, tn_dim dim) {
  static const char made_up[] = "unknown";
  tn_text full = tn_dim_text(symbols, dim);
  if (strstr(full.chars, "...")) return (tn_text){UNKNOWN_SIZE, 1};
  tn_text text = {0};
  for (const char *next = full.chars; *next;) {
    bool is_unnamed =
        !strncmp(next, made_up, strlen(made_up)) && isdigit((unsigned char)next[strlen(made_up)]);
    text.chars[text.length++] = (char)(is_unnamed ? *UNKNOWN_SIZE : *next);
    next += is_unnamed ? strlen(made_up) + strspn(next + strlen(made_up), "0123456789") : 1;
  }
  return text;
}

typedef struct describer {
  tn_arena *arena;
  const tn_symbols *symbols;
  bool declared_first;
  tn_arena scratch;
} describer;

// These two leave `*text` alone if the size is not known.
static tn_status inferred_size(describer *d, const tn_operand *facts, size_t axis,
                               const char **text) {
  tn_dim dim = facts->dims[axis];
  if (tn_mask_has(facts->varying, axis)) return NULL;
  if (tn_dim_is_constant(dim)) return tn_arena_format(&d->scratch, text, "%" PRId64, dim);
  const char *name = tn_dim_given_name(d->symbols, dim);
  if (name) return tn_arena_copy(&d->scratch, name, strlen(name), text);
  tn_text formula = tn_formula_text(d->symbols, dim);
  if (strstr(formula.chars, UNKNOWN_SIZE)) return NULL;
  return tn_arena_format(&d->scratch, text, "(%s)", formula.chars);
}

// Exporters write -1 for a size that they do not know.
static tn_status declared_size(describer *d, const tn_declared_dim *dim, const char **text) {
  if (dim->name && *dim->name) *text = dim->name;
  if (!dim->size.present || dim->size.value < 0) return NULL;
  return tn_arena_format(&d->scratch, text, "%" PRId64, dim->size.value);
}

static tn_status describe_shape(describer *d, const tn_operand *facts,
                                const tn_declared_shape *declared, const char **text) {
  if (facts && facts->rank < 0) facts = NULL;
  if (facts && declared && (size_t)facts->rank != declared->dims.count) {
    if (d->declared_first)
      facts = NULL;
    else
      declared = NULL;
  }
  *text = UNKNOWN_RANK;
  if (!facts && !declared) return NULL;
  size_t rank = facts ? (size_t)facts->rank : declared->dims.count;
  const char **sizes;
  TN_TRY(TN_NEW(&d->scratch, sizes, rank));
  for (size_t i = 0; i < rank; i++) {
    if (declared && d->declared_first) TN_TRY(declared_size(d, declared->dims.items[i], &sizes[i]));
    if (facts && !sizes[i]) TN_TRY(inferred_size(d, facts, i, &sizes[i]));
    if (declared && !sizes[i]) TN_TRY(declared_size(d, declared->dims.items[i], &sizes[i]));
    if (!sizes[i]) sizes[i] = UNKNOWN_SIZE;
  }
  return tn_join_text(d->arena, sizes, rank, "x", text);
}

static tn_status keep_element_type(tn_arena *arena, int64_t type, const char **kept) {
  tn_text text = tn_element_type_text(type);
  return tn_arena_copy(arena, text.chars, text.length, kept);
}

// 0 for a tensor.
static tn_dtype container_of(const tn_type *type) {
  return type->sequence ? TN_SEQUENCE : type->optional ? TN_OPTIONAL : type->map ? TN_MAP : 0;
}

static const tn_type_detail *detail_of(const tn_type *type) {
  if (!type) return NULL;
  const tn_type_detail *const details[] = {type->sequence, type->optional, type->map, type->tensor,
                                           type->sparse_tensor};
  for (size_t i = 0; i < TN_COUNT_OF(details); i++)
    if (details[i]) return details[i];
  return NULL;
}

static tn_status describe(describer *d, const tn_operand *facts, const tn_type *type,
                          tn_shown_type *shown) {
  const tn_type_detail *declared = detail_of(type);
  if (facts && !facts->type && facts->rank < 0) facts = NULL;
  tn_dtype container = facts && tn_dtype_is_container(facts->type) ? facts->type : 0;
  if (declared && container != container_of(type)) {
    if (facts && !d->declared_first) {
      declared = NULL;
    } else {
      facts = NULL;
      container = container_of(type);
    }
  }
  *shown = (tn_shown_type){"", "", UNKNOWN_RANK, ""};
  if (!facts && !declared) return NULL;
  int64_t element = !facts ? 0 : container ? facts->key_type : facts->type;
  if (declared && declared->element && (d->declared_first || !element)) element = declared->element;
  if (element) TN_TRY(keep_element_type(d->arena, element, &shown->elem_type));
  if (!container) {
    shown->type = declared && type->sparse_tensor ? "sparse_tensor" : "tensor";
    shown->brief = shown->elem_type;
    return describe_shape(d, facts, declared ? declared->shape : NULL, &shown->shape);
  }
  tn_shown_type inner;
  TN_TRY(describe(d, facts ? facts->inner : NULL, declared ? declared->inner : NULL, &inner));
  shown->type = tn_dtype_name(container);
  shown->shape = container == TN_MAP ? "" : inner.shape;
  TN_TRY(tn_arena_format(d->arena, &shown->elem_type, "%s%s%s", shown->elem_type,
                         container == TN_MAP ? ":" : "", inner.brief));
  return tn_arena_format(d->arena, &shown->brief, "%s(%s)", shown->type, shown->elem_type);
}

tn_status tn_show_type(tn_arena *arena, const tn_symbols *symbols, tn_type_sources sources,
                       tn_shown_type *shown) {
  describer d = {arena, symbols, sources.declared_first, {arena->context}};
  tn_status status = describe(&d, sources.facts, sources.declared, shown);
  tn_arena_free(&d.scratch);
  return status;
}

static tn_status join_sizes(tn_arena *arena, size_t rank, const int64_t *dims,
                            const char *separator, const char **text) {
  const char **sizes;
  TN_TRY(TN_NEW(arena, sizes, rank));
  for (size_t i = 0; i < rank; i++) TN_TRY(tn_arena_format(arena, &sizes[i], "%" PRId64, dims[i]));
  return tn_join_text(arena, sizes, rank, separator, text);
}

tn_status tn_show_constant(tn_arena *arena, const tn_constant *constant, tn_shown_type *shown) {
  shown->type = constant->sparse ? "sparse_tensor" : "tensor";
  TN_TRY(keep_element_type(arena, constant->type, &shown->elem_type));
  shown->brief = shown->elem_type;
  return join_sizes(arena, constant->rank, tn_constant_dims(constant), "x", &shown->shape);
}

tn_status tn_tuple_text(tn_arena *arena, size_t rank, const int64_t *dims, const char **text) {
  TN_TRY(join_sizes(arena, rank, dims, ", ", text));
  return tn_arena_format(arena, text, "(%s%s)", *text, rank == 1 ? "," : "");
}
