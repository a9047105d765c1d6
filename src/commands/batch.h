// Joining samples along their first axis, and parting the outputs again.
#ifndef TN_COMMANDS_BATCH_H
#define TN_COMMANDS_BATCH_H

#include "commands/samples.h"

// Start one with its reader and its arena's context.
typedef struct tn_batch {
  const tn_samples *reader;
  tn_arena arena;  // Owns the samples, and whatever is made from them.
  TN_LIST(tn_sample) samples;
} tn_batch;

// Keeps a copy of the sample.
tn_status tn_batch_add(tn_batch *batch, const tn_sample *sample);
void tn_batch_clear(tn_batch *batch);

// Fails if the model's inputs rule out a batch of `size` samples like this one.
tn_status tn_batch_check(const tn_batch *batch, const tn_sample *sample, size_t size);
// Whether the sample has the types and shapes of those that the batch holds.
bool tn_batch_accepts(const tn_batch *batch, const tn_sample *sample);

tn_status tn_batch_join(tn_batch *batch, tn_tensor ***inputs);
// One sample's part of each of the first `count` outputs of the joined inputs.
tn_status tn_batch_part(tn_batch *batch, tn_tensor *const *outputs, size_t count, size_t sample,
                        tn_tensor ***parts);

#endif
