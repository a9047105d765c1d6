// What the rules of the opset pass are written with.
//
// A node crosses one version of its operator at a time. A rule edits it in place, or replaces it
// with nodes of any opset, which are then converted in their turn. Nothing here fails on the spot:
// the first error or refusal is recorded, and later calls do nothing.
#ifndef TN_PASSES_OPSET_REWRITE_H
#define TN_PASSES_OPSET_REWRITE_H

#include "analysis/inference.h"
#include "graph/builder.h"
#include "ops/helpers.h"

#define TN_ML_DOMAIN "ai.onnx.ml"

// The opset of the nodes that rules make, unless they name another.
enum { TN_FORMULA_OPSET = 25 };

// What lasts for the whole pass.
typedef struct tn_conversion {
  tn_inference *inference;
  int target, ml_target;
  tn_map constants;  // The small weights that rules made, by graph and contents.
  // Inside a function, where types and shapes are unknown: the names of the attributes that every
  // call has a value for. NULL elsewhere.
  const tn_map *supplied;
} tn_conversion;

// What a name in a formula stands for. Numbers and lists become weights only when a node reads
// them.
typedef struct tn_formula_term {
  enum { TN_TERM_VALUE, TN_TERM_INTEGER, TN_TERM_REAL, TN_TERM_LIST, TN_TERM_STRING } kind;
  tn_value *value;  // NULL for an input or an attribute that is left out.
  int64_t integer;
  double real;  // Also set for an integer.
  const int64_t *items;
  size_t count;
  const char *string;
  const tn_attribute *reference;  // With no value: an attribute that the function's caller gives.
} tn_formula_term;

typedef struct tn_rewrite {
  tn_conversion *conversion;
  tn_node *node;
  const tn_schema *before, *after;  // NULL where ONNX has no such operator.
  int next_opset;                   // The node's, once it has crossed.
  tn_builder build;
  tn_arena *scratch;
  tn_map names;
  size_t first_node, first_value;  // From these on, the rule made them.
  size_t output_count;
  tn_value **outputs;  // The node's, as they were.
  tn_value **results;  // What takes their places.
  bool keeps_node;     // The results are computed from the node's own.
  size_t fold_limit;   // Results of up to this many elements are computed ahead of time.
} tn_rewrite;

// A way across a version: a function, or else a formula. Without one, attributes that have their
// defaults come and go by themselves, and any other difference is refused.
typedef struct tn_opset_rule {
  const char *operators;  // Separated by spaces.
  int version;
  void (*up)(tn_rewrite *r), (*down)(tn_rewrite *r);
  const char *up_formula, *down_formula;
} tn_opset_rule;

// Each list ends with a zeroed rule.
extern const tn_opset_rule tn_arithmetic_rules[], tn_attention_rules[], tn_control_rules[],
    tn_indexing_rules[], tn_layer_rules[], tn_legacy_rules[], tn_ml_rules[], tn_movement_rules[],
    tn_product_rules[], tn_quantization_rules[], tn_reduction_rules[], tn_resize_rules[],
    tn_sampling_rules[];

// Brings a node to its domain's target. TN_UNSUPPORTED says why that cannot be done.
tn_status tn_convert_node(tn_conversion *conversion, tn_node *node, tn_arena *scratch);
bool tn_types_fit(const tn_inference *inference, const tn_node *node, const tn_schema *schema);
// Checks a node against a schema, with the types that are known.
tn_status tn_check_signature(const tn_inference *inference, const tn_node *node,
                             const tn_schema *schema);
// A rule for the end of the way: casts around a node whose types the schema lacks.
void tn_fit_types(tn_rewrite *r);
// Works out the facts of the node's outputs, or leaves them unknown.
tn_status tn_learn_node(tn_conversion *conversion, const tn_node *node);

// Carries out statements, after formatting them as printf does:
//
//   mean = ReduceMean<keepdims=0>(x0, [1, -1]); y0 = (x0 - mean) * @alpha; @axes <- x1
//
// | x0, x1, @name  | The node's inputs and attributes. Assigning changes the node; `<-` moves.  |
// | y0, y1         | Assigning replaces the node's outputs, cast to the types that those have.  |
// | Self(a, b)     | The node itself, as it is after the crossing, on other inputs.             |
// | Op:10(a)       | An operator as it is in that opset; otherwise as in TN_FORMULA_OPSET.     |
// | 0.5, inf, end  | Numbers, which take the type of their neighbour, or else of x0.            |
// | [a, 1]         | Numbers, lists, scalars and vectors, joined into a vector of int64.        |
// | _              | Nothing. As an operand of + or -, it leaves the other one as it is.        |
// | int64(a)       | A cast. wide(a) is one to float32, for narrower floats only.               |
// | size(a, 1)     | The size of an axis, as a scalar.                                          |
// | like(a, b)     | A cast to the type of b.                                                   |
TN_PRINTF(2) void tn_spell(tn_rewrite *r, const char *format, ...);
void tn_let(tn_rewrite *r, const char *name, tn_formula_term term);
// The list is copied.
void tn_let_list(tn_rewrite *r, const char *name, const int64_t *items, size_t count);
void tn_let_real(tn_rewrite *r, const char *name, double real);

// From terms to nodes, for the formula's reader.
tn_value *tn_term_value(tn_rewrite *r, tn_formula_term term, tn_dtype type, tn_value *like);
tn_value *tn_term_cast(tn_rewrite *r, tn_formula_term term, tn_dtype type);
// Entry `index` of the inputs of a node of `schema`.
tn_value *tn_term_input(tn_rewrite *r, const tn_schema *schema, const tn_formula_term *inputs,
                        size_t count, size_t index);
// Gives `build.last` the attribute, unless the term is nothing.
void tn_term_attribute(tn_rewrite *r, const tn_attribute_rule *rule, tn_formula_term term);
tn_formula_term tn_attribute_term(tn_rewrite *r, const char *name);
// Infers `build.last`, and gives its output 0 or a weight that holds the same.
tn_value *tn_settle_node(tn_rewrite *r);
tn_value *tn_tensor_value(tn_rewrite *r, tn_dtype type, int rank, const int64_t *dims,
                          tn_dtype given, const void *elements);

static inline bool tn_failed(const tn_rewrite *r) { return r->build.error; }
// Records a status. Returns whether all is well.
bool tn_record(tn_rewrite *r, tn_status status);
TN_PRINTF(2) void tn_refuse_node(tn_rewrite *r, const char *format, ...);

// Never NULL.
const tn_operand *tn_facts_of(const tn_rewrite *r, const tn_value *value);
const tn_operand *tn_input_facts(const tn_rewrite *r, size_t input);
static inline bool tn_has_input(const tn_rewrite *r, size_t input) {
  return tn_node_input(r->node, input);
}
// Whether anything reads the output.
bool tn_uses_output(const tn_rewrite *r, size_t output);
// The size of an axis, or -1 if that is not a known number.
int64_t tn_known_size(const tn_operand *facts, int axis);
// With its elements, or NULL if it is not a constant.
const tn_operand *tn_constant_of(tn_rewrite *r, const tn_value *value);
// The least and the greatest element of a constant input. False if it is not one.
bool tn_input_bounds(tn_rewrite *r, size_t input, double *least, double *greatest);

// These refuse the node if they cannot tell, and give something harmless.
int tn_need_rank(tn_rewrite *r, size_t input);
tn_dtype tn_need_type(tn_rewrite *r, size_t input);
// Counted from the front.
int tn_need_axis(tn_rewrite *r, int64_t axis, int rank);
const tn_operand *tn_need_constant(tn_rewrite *r, size_t input);
// The axes in a constant input, counted from the front; all of them if it is left out.
int tn_need_axes(tn_rewrite *r, size_t input, int rank, int64_t axes[TN_MAX_RANK]);
// NULL if the node lacks it. The others fall back on the default.
const tn_attribute *tn_need_attribute(tn_rewrite *r, const char *name);
int64_t tn_need_int(tn_rewrite *r, const char *name);
double tn_need_real(tn_rewrite *r, const char *name);
bool tn_need_choice(tn_rewrite *r, const char *name, const char *choice);
// Entry `index` of a list of integers, or `fallback` if there is none.
int64_t tn_need_entry(tn_rewrite *r, const char *name, size_t index, int64_t fallback);

// Gives the node exactly this many outputs, each with a name. Those that go must be unused.
void tn_set_output_count(tn_rewrite *r, size_t count);
// The schemas must have the same meaning for the attributes and inputs that the node has.
void tn_rename_operator(tn_rewrite *r, const char *op_type);

#endif
