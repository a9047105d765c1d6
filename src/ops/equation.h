// Einsum's equations.
#ifndef TN_OPS_EQUATION_H
#define TN_OPS_EQUATION_H

#include "ops/helpers.h"

// Labels 0 to 51 are the letters in ASCII order. The rest stand for the axes of an ellipsis, with
// its last axis last.
enum { TN_LETTER_COUNT = 52, TN_LABEL_COUNT = TN_LETTER_COUNT + TN_MAX_RANK };

typedef struct tn_labels {
  int count;
  uint8_t items[TN_LABEL_COUNT];
} tn_labels;

typedef struct tn_term {
  int letter_count;
  int ellipsis;  // How many letters come before it; -1 if there is none.
  uint8_t letters[TN_MAX_RANK];
} tn_term;

typedef struct tn_equation {
  tn_term *inputs;  // One for each of the node's.
  tn_term output;   // Spelled out even if the equation leaves it implicit.
} tn_equation;

tn_status tn_decode_equation(const tn_decoder *decoder, void *params);
// A label for each axis of an operand of `rank`, which fits the term.
tn_labels tn_term_labels(const tn_term *term, int rank);

#endif
