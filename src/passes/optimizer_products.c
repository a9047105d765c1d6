// Scales and shifts that become part of a layer's weights, and products that become a Gemm.
#include <math.h>

#include "graph/weight.h"
#include "ops/normalization.h"
#include "passes/optimizer.h"

enum { BLOCK = 1024 };

// A node with weights that gives a result with channels.
typedef struct layer {
  tn_node *node;
  const tn_operand *weights;
  int rank, axis;  // Of its result, and the channels' axis there.
  size_t channels;
  // Element i of the weights belongs to channel i / run % width + i / group_size * width.
  size_t run, width, group_size;
} layer;

// A number for each channel. NULL stands for ones, or for zeros.
typedef struct affine {
  double *scales, *shifts;
} affine;

static bool is_real(tn_dtype type) {
  return type == TN_FLOAT32 || type == TN_FLOAT64 || type == TN_FLOAT16;
}

static bool is_inferring_batch_norm(const tn_optimizer *o, const tn_node *node) {
  if (!tn_node_is(node, "BatchNormalization") || node->outputs.count != 1) return false;
  const tn_normalization_params *params = tn_known_operation(&o->inference, node)->params;
  return !params->training && !params->per_activation;
}

static bool read_layer(const tn_optimizer *o, tn_node *node, layer *l) {
  const tn_value *weights = node ? tn_node_input(node, 1) : NULL;
  if (!weights || !weights->weight) return false;
  const tn_operand *w = tn_facts(o, weights);
  size_t count = tn_operand_count(w);
  if (!is_real(w->type) || !count || w->rank < 1) return false;
  *l = (layer){
      node, w, w->rank, 1, (size_t)w->dims[0], count / (size_t)w->dims[0], .group_size = count};
  l->width = l->channels;
  if (tn_node_is(node, "Conv")) return w->rank > 2;
  if (is_inferring_batch_norm(o, node)) {
    l->rank = tn_result_facts(o, node)->rank;
    return l->rank > 1;
  }
  if (w->rank < 2) return false;
  if (tn_node_is(node, "Gemm") && tn_int_attribute(node, "transB", 0))
    return w->rank == 2 && tn_result_facts(o, node)->rank <= 2;
  l->channels = l->width = (size_t)w->dims[1];
  l->run = tn_operand_span(w, 2, w->rank);
  if (tn_node_is(node, "Gemm")) return w->rank == 2 && tn_result_facts(o, node)->rank <= 2;
  if (tn_node_is(node, "MatMul")) {
    l->rank = tn_result_facts(o, node)->rank;
    l->axis = l->rank - 1;
    return w->rank == 2 && l->rank > 0;
  }
  int64_t groups = tn_int_attribute(node, "group", 1);
  if (!tn_node_is(node, "ConvTranspose") || groups < 1 || w->dims[0] % groups) return false;
  l->channels *= (size_t)groups;
  l->group_size /= (size_t)groups;
  return w->rank > 2;
}

// A weight of one element, or of one per channel, as a number for each channel.
static tn_status spread(tn_optimizer *o, const tn_value *value, size_t channels, double **numbers) {
  tn_tensor *tensor;
  TN_TRY(tn_weight_load(o->model, value->weight, &tensor));
  TN_TRY(TN_NEW(&o->scratch, *numbers, channels));
  tn_convert(tensor->type, tensor->data, TN_FLOAT64, *numbers, tensor->count);
  for (size_t c = tensor->count; c < channels; c++) (*numbers)[c] = (*numbers)[0];
  return NULL;
}

// Whether a weight whose first axis meets `first_axis` varies along the channels alone.
static bool is_per_channel(const tn_value *value, const layer *l, int64_t first_axis) {
  if (!value->weight || first_axis < 0) return false;
  for (size_t i = 0; i < value->weight->dims.count; i++) {
    int64_t size = value->weight->dims.items[i];
    int64_t axis = first_axis + (int64_t)i;
    if (axis >= l->rank || (size != 1 && (axis != l->axis || size != (int64_t)l->channels)))
      return false;
  }
  return true;
}

static tn_status read_batch_norm(tn_optimizer *o, const tn_node *node, const layer *l, affine *a) {
  if (!is_inferring_batch_norm(o, node) || l->axis != 1) return NULL;
  for (size_t i = 1; i < node->inputs.count; i++)
    if (!node->inputs.items[i]->weight ||
        tn_operand_count(tn_input_facts(o, node, i)) != l->channels)
      return NULL;
  tn_call call;
  TN_TRY(tn_inference_call(&o->inference, node, true, &call));
  call.scratch = &o->scratch;
  return tn_batch_norm_factors(&call, &a->scales, &a->shifts);
}

// What the node does to its input `index`. Both lists stay NULL if that is not per channel.
static tn_status read_affine(tn_optimizer *o, const tn_node *node, size_t index, const layer *l,
                             affine *a) {
  *a = (affine){0};
  if (tn_node_is(node, "BatchNormalization")) return index ? NULL : read_batch_norm(o, node, l, a);
  bool divides = tn_node_is(node, "Div");
  bool subtracts = tn_node_is(node, "Sub");
  bool scales = divides || tn_node_is(node, "Mul");
  if ((!scales && !subtracts && !tn_node_is(node, "Add")) || (divides && index)) return NULL;
  const tn_value *constant = node->inputs.items[1 - index];
  int64_t first_axis = tn_int_attribute(node, "axis", l->rank - tn_facts(o, constant)->rank);
  if (!is_per_channel(constant, l, first_axis) || (index && node->attributes.count)) return NULL;
  double **numbers = scales ? &a->scales : &a->shifts;
  TN_TRY(spread(o, constant, l->channels, numbers));
  if (subtracts && index) TN_TRY(TN_NEW(&o->scratch, a->scales, l->channels));
  for (size_t c = 0; c < l->channels; c++) {
    if (divides) a->scales[c] = 1 / a->scales[c];
    if (subtracts && index) a->scales[c] = -1;
    if (subtracts && !index) a->shifts[c] = -a->shifts[c];
  }
  return NULL;
}

static bool fits(tn_dtype type, double number) {
  return fabs(number) <= (type == TN_FLOAT16 ? 65504 : type == TN_FLOAT32 ? 3.4e38 : 1e308);
}

// The largest magnitude in the result goes to `peak`; NaN if an element is that.
static void scale_elements(const layer *l, const tn_tensor *from, const double *scales,
                           tn_tensor *to, double *peak) {
  size_t size = tn_dtype_size(from->type);
  double aligned[BLOCK];
  double wide[BLOCK];
  bool has_nan = false;
  *peak = 0;
  for (size_t first = 0; first < from->count; first += BLOCK) {
    size_t count = TN_MIN((size_t)BLOCK, from->count - first);
    memcpy(aligned, (const char *)from->data + first * size, count * size);
    tn_convert(from->type, aligned, TN_FLOAT64, wide, count);
    for (size_t i = 0; i < count;) {
      size_t at = first + i;
      double scale = scales[at / l->run % l->width + at / l->group_size * l->width];
      double largest = *peak;
      for (size_t end = TN_MIN(count, i + l->run - at % l->run); i < end; i++) {
        wide[i] *= scale;
        has_nan |= isnan(wide[i]);
        largest = fabs(wide[i]) > largest ? fabs(wide[i]) : largest;
      }
      *peak = largest;
    }
    tn_convert(TN_FLOAT64, wide, to->type, (char *)to->data + first * size, count);
  }
  if (has_nan) *peak = NAN;
}

// Leaves `scaled` NULL if the weights' type cannot hold the products well.
static tn_status scale_weights(tn_optimizer *o, const layer *l, const double *scales,
                               tn_value **scaled) {
  *scaled = NULL;
  // One channel could fade to nothing while the peak stays.
  for (size_t c = 0; l->weights->type == TN_FLOAT16 && c < l->channels; c++)
    if (scales[c] != 0 && fabs(scales[c]) < 0x1p-10) return NULL;
  const tn_value *old = l->node->inputs.items[1];
  tn_tensor *from;
  tn_tensor *to;
  TN_TRY(tn_weight_borrow(o->model, old->weight, &from));
  TN_TRY(
      tn_tensor_create((tn_context *)o->scratch.context, from->type, from->rank, from->dims, &to));
  TN_TRY(tn_arena_adopt_tensor(&o->scratch, to));
  double peak;
  scale_elements(l, from, scales, to, &peak);
  tn_buffer_evict(from->storage, from->data, tn_tensor_bytes(from));
  if (!fits(to->type, peak) || (peak != 0 && peak < (to->type == TN_FLOAT16 ? 0x1p-11 : 1e-30)))
    return NULL;
  TN_TRY(tn_graph_add_value(l->node->graph, old->uses->next ? "c" : old->name, scaled));
  return tn_value_set_tensor(*scaled, to);
}

// The bytes that a changed copy of the weight adds.
static int64_t copy_cost(const tn_optimizer *o, const tn_value *value) {
  return value->uses->next ? tn_stored_size(tn_facts(o, value)) : 0;
}

// Leaves `bias` NULL if its type cannot hold it.
static tn_status shift_bias(tn_optimizer *o, tn_builder *b, const layer *l, const affine *a,
                            tn_value **bias) {
  *bias = NULL;
  const tn_value *old = tn_node_input(l->node, 2);
  const tn_attribute *beta = tn_node_attribute(l->node, "beta");
  double *numbers;
  TN_TRY(old ? spread(o, old, l->channels, &numbers) : TN_NEW(&o->scratch, numbers, l->channels));
  bool is_epsilon = a->shifts && !a->scales;
  for (size_t c = 0; a->shifts && c < l->channels; c++) {
    // Adding a large number and taking it away again is a way to round.
    if (fabs(a->shifts[c]) >= 0x1p22) return NULL;
    is_epsilon &= a->shifts[c] == a->shifts[0];
  }
  for (size_t c = 0; c < l->channels; c++) {
    if (is_epsilon && tn_sum_swallows(a->shifts[c], numbers[c])) return NULL;
    numbers[c] = numbers[c] * (beta ? beta->real : 1) * (a->scales ? a->scales[c] : 1) +
                 (a->shifts ? a->shifts[c] : 0);
    if (!fits(l->weights->type, numbers[c])) return NULL;
  }
  *bias = tn_build_constant(b, l->weights->type, 1, &(int64_t){(int64_t)l->channels}, TN_FLOAT64,
                            numbers);
  return b->error;
}

static tn_status fold_affine(tn_optimizer *o, tn_node *node, const layer *l, const affine *a) {
  tn_value *inputs[5];
  for (size_t i = 0; i < TN_COUNT_OF(inputs); i++) inputs[i] = tn_node_input(l->node, i);
  bool is_gemm = tn_node_is(l->node, "Gemm");
  const tn_operand *bias = tn_facts(o, inputs[2]);
  if (inputs[2] && !is_per_channel(inputs[2], l, is_gemm ? l->rank - bias->rank : 1)) return NULL;
  // MatMul has no place for a shift, and an old Gemm would not broadcast one.
  if ((a->shifts && tn_node_is(l->node, "MatMul")) || (is_gemm && o->opset < TN_BROADCASTING_OPSET))
    return NULL;
  int64_t growth = a->scales ? copy_cost(o, inputs[1]) : 0;
  if (!tn_afford(o, growth)) return NULL;
  tn_builder b = tn_start_rewrite(node);
  if (inputs[2] || a->shifts) {
    TN_TRY(shift_bias(o, &b, l, a, &inputs[2]));
    if (!inputs[2]) return NULL;
  }
  if (a->scales) TN_TRY(scale_weights(o, l, a->scales, &inputs[1]));
  if (!inputs[1]) return NULL;
  TN_TRY(tn_reissue(&b, node, l->node, inputs, TN_COUNT_OF(inputs)));
  tn_node_remove_attribute(b.last, "beta");
  return NULL;
}

tn_status tn_fold_into_layer(tn_optimizer *o, tn_node *node) {
  for (size_t i = 0; o->may_regroup && i < 2 && !node->removed; i++) {
    layer l;
    affine a;
    if (!read_layer(o, tn_own_source(o, node, i, NULL), &l)) continue;
    TN_TRY(read_affine(o, node, i, &l, &a));
    if (a.scales || a.shifts) TN_TRY(fold_affine(o, node, &l, &a));
  }
  return NULL;
}

// A scale before a Conv leaves its padding at zero, so it can go into the weights. A shift cannot.
tn_status tn_fold_input_scale(tn_optimizer *o, tn_node *node) {
  const tn_node *source = tn_own_source(o, node, 0, NULL);
  layer l;
  if (!o->may_regroup || (!tn_node_is(source, "Mul") && !tn_node_is(source, "Div")) ||
      !read_layer(o, node, &l))
    return NULL;
  int64_t groups = tn_int_attribute(node, "group", 1);
  if (groups < 1 || l.weights->dims[0] % groups) return NULL;
  l.width = (size_t)l.weights->dims[1];
  l.channels = l.width * (size_t)groups;
  l.run /= l.width;
  l.group_size /= (size_t)groups;
  size_t index = source->inputs.items[0]->weight != NULL;
  if (!tn_same_shape(tn_input_facts(o, source, index), tn_result_facts(o, source))) return NULL;
  affine a;
  TN_TRY(read_affine(o, source, index, &l, &a));
  if (!a.scales || !tn_afford(o, copy_cost(o, node->inputs.items[1]))) return NULL;
  tn_value *inputs[] = {source->inputs.items[index], NULL, tn_node_input(node, 2)};
  TN_TRY(scale_weights(o, &l, a.scales, &inputs[1]));
  tn_builder b = tn_start_rewrite(node);
  return inputs[1] ? tn_reissue(&b, node, node, inputs, TN_COUNT_OF(inputs)) : NULL;
}

bool tn_suits_gemm(const tn_optimizer *o, const tn_node *product) {
  // Runtimes have integer kernels for a MatMul between Q and DQ nodes, and look for that name.
  return o->opset >= TN_BROADCASTING_OPSET && is_real(tn_result_facts(o, product)->type) &&
         !tn_source(o, product, 0, "DequantizeLinear") &&
         !tn_source(o, product, 1, "DequantizeLinear");
}

tn_status tn_make_gemm(tn_optimizer *o, tn_node *node) {
  for (size_t i = 0; o->may_regroup && i < 2; i++) {
    const tn_node *product = tn_own_source(o, node, i, "MatMul");
    if (!product || !tn_suits_gemm(o, product) || tn_input_facts(o, product, 0)->rank != 2 ||
        tn_input_facts(o, product, 1)->rank != 2 ||
        !tn_same_shape(tn_result_facts(o, product), tn_result_facts(o, node)))
      continue;
    tn_builder b = tn_start_rewrite(node);
    TN_BUILD(&b, "Gemm", product->inputs.items[0], product->inputs.items[1],
             node->inputs.items[1 - i]);
    return tn_finish_rewrite(&b, node);
  }
  return NULL;
}

tn_status tn_absorb_transposes(tn_optimizer *o, tn_node *node) {
  for (size_t i = 0; i < 2; i++) {
    const tn_node *source = tn_source(o, node, i, "Transpose");
    tn_short_list order;
    if (!source || tn_input_facts(o, source, 0)->rank != 2 ||
        !tn_read_list(o, source, "perm", 1, &order) || (order.count && order.items[0] == 0))
      continue;
    const char *name = i ? "transB" : "transA";
    tn_builder b = tn_start_rewrite(node);
    TN_TRY(tn_reissue_with(o, &b, node, i, source->inputs.items[0]));
    tn_build_int(&b, name, !tn_int_attribute(b.last, name, 0));
    return b.error;
  }
  return NULL;
}
