// An allocator that counts, and fails when told to.
#include <stdlib.h>

#include "support.h"

void *counted_allocate(void *state, size_t size, size_t alignment) {
  ledger *book = state;
  if (++book->made == book->failing) return NULL;
  book->live++;
  return aligned_alloc(alignment, tn_round_up(size, alignment));
}

void counted_release(void *state, void *memory) {
  ((ledger *)state)->live--;
  free(memory);
}

void refuse_each_allocation(tn_status (*task)(tn_context *owner, const float *pixels),
                            const float *pixels) {
  long refusals = 0;
  for (long failing = 1;; failing++) {
    ledger book = {.failing = failing};
    tn_context *owner;
    tn_status status = tn_context_create(
        &(tn_context_options){{counted_allocate, counted_release, &book}}, &owner);
    if (!status) status = task(owner, pixels);
    tn_context_free(owner);
    assert_int_equal(book.live, 0);
    refusals += status != NULL;
    if (status) assert_fails(status, TN_OUT_OF_MEMORY, NULL);
    if (book.made < failing) break;
  }
  assert_true(refusals > 20);
}
