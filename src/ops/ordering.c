#include "ops/ordering.h"

static bool comes_before(const tn_heap *heap, size_t a, size_t b) {
  int order = heap->compare(heap->subject, a, b);
  return order ? order < 0 : a < b;
}

static void sink(tn_heap *heap, size_t place) {
  size_t *items = heap->items;
  size_t item = items[place];
  for (size_t child; (child = 2 * place + 1) < heap->count; place = child) {
    if (child + 1 < heap->count && comes_before(heap, items[child + 1], items[child])) child++;
    if (!comes_before(heap, items[child], item)) break;
    items[place] = items[child];
  }
  items[place] = item;
}

void tn_heap_arrange(tn_heap *heap) {
  for (size_t place = heap->count / 2; place--;) sink(heap, place);
}

size_t tn_heap_pop(tn_heap *heap) {
  size_t first = heap->items[0];
  heap->items[0] = heap->items[--heap->count];
  sink(heap, 0);
  return first;
}
