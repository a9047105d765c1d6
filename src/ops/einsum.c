// Einsum, as batched matrix products of two factors at a time.
#include "ops/equation.h"

// The size behind each label, and how many axes the ellipses cover.
static tn_status measure_labels(const tn_call *call, tn_dim *sizes, int *ellipsis_rank) {
  const tn_equation *equation = call->params;
  *ellipsis_rank = 0;
  for (int label = 0; label < TN_LABEL_COUNT; label++) sizes[label] = 1;
  for (size_t i = 0; i < call->input_count; i++) {
    const tn_term *term = &equation->inputs[i];
    const tn_operand *input = call->inputs[i];
    TN_TRY(tn_require_rank(call, i, term->letter_count,
                           term->ellipsis < 0 ? term->letter_count : TN_MAX_RANK));
    *ellipsis_rank = TN_MAX(*ellipsis_rank, input->rank - term->letter_count);
    tn_labels labels = tn_term_labels(term, input->rank);
    for (int axis = 0; axis < input->rank; axis++) {
      tn_dim own = input->dims[axis];
      tn_dim *size = &sizes[labels.items[axis]];
      bool fits = own == 1 || *size == 1 || !tn_dims_differ(own, *size);
      // Sizes broadcast between inputs, but not along a diagonal.
      for (int before = 0; before < axis; before++)
        fits &=
            labels.items[before] != labels.items[axis] || !tn_dims_differ(input->dims[before], own);
      if (!fits)
        return TN_INVALID(
            "axis %d of its input %zu, of the shape %s, has the label of another size", axis, i,
            TN_SHAPE(call, input));
      *size = tn_dim_broadcast(call->symbols, *size, own);
    }
  }
  return NULL;
}

static tn_status infer_einsum(const tn_call *call) {
  const tn_term *term = &((const tn_equation *)call->params)->output;
  tn_operand *output = call->outputs[0];
  for (size_t i = 0; i < call->input_count; i++)
    if (call->inputs[i]->rank < 0)
      return tn_set_unknown_dims(call, output, term->ellipsis < 0 ? term->letter_count : -1);
  tn_dim sizes[TN_LABEL_COUNT];
  int ellipsis_rank;
  TN_TRY(measure_labels(call, sizes, &ellipsis_rank));
  int rank = term->letter_count + (term->ellipsis < 0 ? 0 : ellipsis_rank);
  TN_TRY(tn_check_rank_limit(rank));
  tn_labels labels = tn_term_labels(term, rank);
  output->rank = rank;
  for (int axis = 0; axis < rank; axis++) output->dims[axis] = sizes[labels.items[axis]];
  return NULL;
}

typedef struct factor {
  tn_wide *values;                 // NULL once it has gone into a product.
  size_t strides[TN_LABEL_COUNT];  // 0 where it does not vary with the label.
} factor;

typedef struct contraction {
  tn_arena *arena;
  bool is_real;
  tn_dim sizes[TN_LABEL_COUNT];
  size_t waiting[TN_LABEL_COUNT];  // How many of the output and the unused factors have the label.
} contraction;

static size_t span(const contraction *c, const tn_labels *labels) {
  size_t count = 1;
  for (int i = 0; i < labels->count; i++)
    count = tn_size_mul(count, (size_t)c->sizes[labels->items[i]]);
  return count;
}

static tn_labels join(tn_labels first, const tn_labels *second, const tn_labels *third) {
  for (int i = 0; i < second->count; i++) first.items[first.count++] = second->items[i];
  for (int i = 0; i < third->count; i++) first.items[first.count++] = third->items[i];
  return first;
}

// A factor of zeros, row-major over the labels.
static tn_status new_factor(const contraction *c, const tn_labels *labels, factor *result) {
  *result = (factor){0};
  TN_TRY(TN_NEW(c->arena, result->values, span(c, labels)));
  size_t stride = 1;
  for (int i = labels->count; i--; stride *= (size_t)c->sizes[labels->items[i]])
    if (c->sizes[labels->items[i]] > 1) result->strides[labels->items[i]] = stride;
  return NULL;
}

// Makes the factor row-major over `labels`, summing over its other labels.
static tn_status arrange(const contraction *c, factor *source, const tn_labels *labels) {
  factor target;
  TN_TRY(new_factor(c, labels, &target));
  tn_labels own = {0};
  for (int label = 0; label < TN_LABEL_COUNT; label++)
    if (source->strides[label]) own.items[own.count++] = (uint8_t)label;
  bool sums = span(c, &own) > span(c, labels);
  int64_t position[TN_LABEL_COUNT] = {0};
  size_t from = 0;
  size_t to = 0;
  for (int axis = 0; axis >= 0;) {
    if (sums && c->is_real)
      target.values[to].real += source->values[from].real;
    else
      target.values[to].natural += source->values[from].natural;
    for (axis = own.count - 1; axis >= 0; axis--) {
      int label = own.items[axis];
      from += source->strides[label];
      to += target.strides[label];
      if (++position[axis] < c->sizes[label]) break;
      from -= (size_t)position[axis] * source->strides[label];
      to -= (size_t)position[axis] * target.strides[label];
      position[axis] = 0;
    }
  }
  *source = target;
  return NULL;
}

typedef struct product_job {
  const tn_wide *a, *b;
  tn_wide *product;
  size_t rows, depth, columns;
  bool is_real;
} product_job;

static void multiply_rows(const void *argument, size_t begin, size_t end) {
  const product_job *job = argument;
  size_t columns = job->columns;
  for (size_t row = begin; row < end; row++) {
    tn_wide *restrict sums = job->product + row * columns;
    const tn_wide *b = job->b + row / job->rows * job->depth * columns;
    for (size_t k = 0; k < job->depth; k++, b += columns) {
      tn_wide a = job->a[row * job->depth + k];
      if (job->is_real)
        for (size_t n = 0; n < columns; n++) sums[n].real += a.real * b[n].real;
      else
        for (size_t n = 0; n < columns; n++) sums[n].natural += a.natural * b[n].natural;
    }
  }
}

// Multiplies `b` into `a`, and sums over the labels that nothing else waits for.
static tn_status contract(const contraction *c, tn_team team, factor *a, factor *b) {
  tn_labels batch = {0};
  tn_labels rows = {0};
  tn_labels depth = {0};
  tn_labels columns = {0};
  for (int label = 0; label < TN_LABEL_COUNT; label++) {
    tn_labels *role = NULL;
    if (a->strides[label] && b->strides[label])
      role = c->waiting[label] ? &batch : &depth;
    else if (c->waiting[label] && (a->strides[label] || b->strides[label]))
      role = a->strides[label] ? &rows : &columns;
    if (role) role->items[role->count++] = (uint8_t)label;
  }
  tn_labels orders[] = {join(batch, &rows, &depth), join(batch, &depth, &columns),
                        join(batch, &rows, &columns)};
  factor product;
  TN_TRY(arrange(c, a, &orders[0]));
  TN_TRY(arrange(c, b, &orders[1]));
  TN_TRY(new_factor(c, &orders[2], &product));
  product_job job = {a->values,       b->values,         product.values, span(c, &rows),
                     span(c, &depth), span(c, &columns), c->is_real};
  tn_parallel_ranges(team, span(c, &batch) * job.rows, (double)job.depth * (double)job.columns,
                     multiply_rows, &job);
  *a = product;
  b->values = NULL;
  return NULL;
}

// The unused factor that gives the smallest product with the first.
static factor *choose_partner(const contraction *c, factor *factors, size_t count) {
  factor *best = NULL;
  size_t smallest = SIZE_MAX;
  for (factor *other = factors + 1; other < factors + count; other++) {
    if (!other->values) continue;
    size_t size = 1;
    for (int label = 0; label < TN_LABEL_COUNT; label++) {
      bool has = other->strides[label];
      if ((has || factors->strides[label]) && c->waiting[label] > has)
        size = tn_size_mul(size, (size_t)c->sizes[label]);
    }
    if (best && size >= smallest) continue;
    best = other;
    smallest = size;
  }
  return best;
}

static void stop_waiting(contraction *c, const factor *used) {
  for (int label = 0; label < TN_LABEL_COUNT; label++)
    c->waiting[label] -= used->strides[label] != 0;
}

static tn_status load_factor(const tn_call *call, size_t index, contraction *c, factor *loaded) {
  const tn_operand *input = call->inputs[index];
  tn_labels labels =
      tn_term_labels(&((const tn_equation *)call->params)->inputs[index], input->rank);
  tn_view view = tn_operand_view(input);
  // A repeated label walks the diagonal.
  for (int axis = 0; axis < input->rank; axis++)
    if (view.dims[axis] > 1) loaded->strides[labels.items[axis]] += (size_t)view.strides[axis];
  for (int label = 0; label < TN_LABEL_COUNT; label++)
    c->waiting[label] += loaded->strides[label] != 0;
  return tn_widen_input(call, input, tn_dtype_widest(input->type), &loaded->values);
}

static tn_status run_einsum(const tn_call *call) {
  const tn_operand *output = call->outputs[0];
  tn_dtype wide = tn_dtype_widest(output->type);
  for (size_t i = 0; i < call->input_count; i++) {
    if (tn_operand_count(call->inputs[i])) continue;
    memset(output->data, 0, tn_operand_count(output) * tn_dtype_size(output->type));
    return NULL;
  }
  contraction c = {call->scratch, wide == TN_FLOAT64};
  int ellipsis_rank;
  factor *factors;
  TN_TRY(measure_labels(call, c.sizes, &ellipsis_rank));
  TN_TRY(TN_NEW(call->scratch, factors, call->input_count));
  for (size_t i = 0; i < call->input_count; i++) TN_TRY(load_factor(call, i, &c, &factors[i]));
  tn_labels result = tn_term_labels(&((const tn_equation *)call->params)->output, output->rank);
  for (int i = 0; i < result.count; i++) c.waiting[result.items[i]]++;
  stop_waiting(&c, factors);
  for (factor *partner; (partner = choose_partner(&c, factors, call->input_count));) {
    stop_waiting(&c, partner);
    TN_TRY(contract(&c, call->team, factors, partner));
  }
  TN_TRY(arrange(&c, factors, &result));
  tn_narrow_output(output, wide, factors->values);
  return NULL;
}

static const tn_operator operators[] = {
    {TN_OPERATOR("Einsum", 12), TN_DECODER(tn_decode_equation, tn_equation), .infer = infer_einsum,
     .run = run_einsum, .flags = TN_OPERATOR_ANY_RANK},
};
TN_FAMILY(tn_einsum_family, operators);
