#include "measure/effects.h"

#include <math.h>
#include <stdlib.h>

// A run of causes. Its first is its largest.
typedef struct group {
  tn_cause *causes;
  size_t count;
} group;

typedef struct search {
  tn_arena *scratch;
  tn_experiment experiment;
  void *state;
  TN_LIST(group) open;  // The groups whose effects are estimated.
} search;

static int by_descending_size(const void *left, const void *right) {
  const tn_cause *a = left;
  const tn_cause *b = right;
  if (a->size != b->size) return a->size < b->size ? 1 : -1;
  return (a->id > b->id) - (a->id < b->id);
}

// Independent errors add up in squares.
static tn_status measure(search *s, group g) {
  double effect;
  double squares = 0;
  TN_TRY(s->experiment(s->state, g.causes, g.count, &effect));
  for (size_t i = 0; i < g.count; i++) squares += pow(g.causes[i].size / g.causes[0].size, 2);
  for (size_t i = 0; i < g.count; i++) {
    g.causes[i].effect = effect * (g.causes[i].size / g.causes[0].size) / sqrt(squares);
    g.causes[i].is_estimated = g.count > 1 && effect > 0;
  }
  if (g.causes[0].is_estimated) TN_APPEND(s->scratch, s->open, g);
  return NULL;
}

static group take_most_promising(search *s) {
  group *best = s->open.items;
  for (size_t i = 1; i < s->open.count; i++)
    if (s->open.items[i].causes[0].effect > best->causes[0].effect) best = &s->open.items[i];
  group taken = *best;
  *best = s->open.items[--s->open.count];
  return taken;
}

// How many causes make up half of the group's size. At least one is left on each side.
static size_t first_half(group g) {
  double rest = 0;
  for (size_t i = 0; i < g.count; i++) rest += g.causes[i].size / 2;
  size_t count = 1;
  while (count < g.count - 1 && (rest -= g.causes[count - 1].size) >= g.causes[count].size) count++;
  return count;
}

tn_status tn_measure_effects(tn_arena *scratch, tn_cause *causes, size_t count, size_t budget,
                             tn_experiment experiment, void *state) {
  search s = {scratch, experiment, state};
  if (count <= budget) {
    for (size_t i = 0; i < count; i++) TN_TRY(measure(&s, (group){&causes[i], 1}));
    return NULL;
  }
  qsort(causes, count, sizeof *causes, by_descending_size);
  TN_TRY(measure(&s, (group){causes, count}));
  for (size_t spent = 1; spent + 2 <= budget && s.open.count; spent += 2) {
    group g = take_most_promising(&s);
    // The last experiments go to the top of the ranking, one cause at a time.
    size_t head = spent < budget - budget / 4 ? first_half(g) : 1;
    TN_TRY(measure(&s, (group){g.causes, head}));
    TN_TRY(measure(&s, (group){g.causes + head, g.count - head}));
  }
  return NULL;
}
