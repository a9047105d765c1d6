#include "ops/user_operator.h"

#include "ops/facts.h"
#include "ops/signature.h"

// The size of the struct in the first version of the ABI.
#define FIRST_SIZE (offsetof(tn_operator, detail) + sizeof(void *))

typedef struct user_operator {
  tn_operator op;  // First, so that a call leads to the rest.
  tn_status (*infer)(const tn_call *call);
  tn_status (*run)(const tn_call *call);
} user_operator;

static tn_status guarded_infer(const tn_call *call) {
  for (size_t i = 0; i < call->input_count; i++)
    if (call->inputs[i] && tn_dtype_is_container(call->inputs[i]->type))
      return tn_fail(TN_UNSUPPORTED, "its input %zu is a %s; a user's operator takes only tensors",
                     i, tn_type_text(call->inputs[i]).chars);
  const user_operator *user = (const user_operator *)call->op;
  return user->infer ? user->infer(&(tn_user_call){*call}.call) : NULL;
}

static tn_status guarded_run(const tn_call *call) {
  tn_user_call guarded = {*call};
  TN_TRY(TN_NEW(call->scratch, guarded.is_allocated, call->output_count + 1));
  TN_TRY(((const user_operator *)call->op)->run(&guarded.call));
  for (size_t i = 0; i < call->output_count; i++)
    if (!guarded.is_allocated[i]) return TN_INVALID("it gave no output %zu", i);
  return NULL;
}

bool tn_operator_is_adopted(const tn_operator *op) { return op->infer == guarded_infer; }

static tn_status copy_fields(const tn_operator *given, tn_operator *op) {
  if (given->size < FIRST_SIZE)
    return tn_fail(TN_BAD_ARGUMENT,
                   "a descriptor gives its size as %zu; start it with TN_OPERATOR_IN", given->size);
  for (size_t i = sizeof *op; i < given->size; i++)
    if (((const char *)given)[i])
      return tn_fail(TN_UNSUPPORTED, "a descriptor uses fields that Tenon %s does not know",
                     tn_version());
  memcpy(op, given, TN_MIN(given->size, sizeof *op));
  op->size = sizeof *op;
  return op->name && *op->name ? NULL : tn_fail(TN_BAD_ARGUMENT, "an operator has no name");
}

static tn_status check_fields(tn_arena *arena, const tn_operator *op) {
  if (!op->run) return tn_fail(TN_BAD_ARGUMENT, "it has no run function");
  if (op->restride || op->moved_inputs)
    return tn_fail(TN_BAD_ARGUMENT, "'restride' and 'moved_inputs' are for built-in operators");
  if (op->first_opset < 0 || (op->last_opset && op->last_opset < op->first_opset))
    return tn_fail(TN_BAD_ARGUMENT, "its opsets, %d to %d, are no range", op->first_opset,
                   op->last_opset);
  return op->signature ? tn_parse_signature(arena, op->signature, &(tn_schema){0}) : NULL;
}

tn_status tn_adopt_operator(tn_arena *arena, const tn_operator *given, const tn_operator **op) {
  user_operator *user;
  TN_TRY(TN_NEW(arena, user, 1));
  tn_operator *copy = &user->op;
  TN_TRY(copy_fields(given, copy));
  TN_TRY(tn_explain(check_fields(arena, copy), "the operator '%s'", copy->name));
  TN_TRY(tn_arena_format(arena, &copy->domain, "%s", tn_canonical_domain(copy->domain)));
  TN_TRY(tn_arena_format(arena, &copy->name, "%s", copy->name));
  if (copy->signature) TN_TRY(tn_arena_format(arena, &copy->signature, "%s", copy->signature));
  if (!copy->infer) copy->flags |= TN_OPERATOR_DYNAMIC;
  user->infer = copy->infer;
  user->run = copy->run;
  copy->infer = guarded_infer;
  copy->run = guarded_run;
  *op = copy;
  return NULL;
}
