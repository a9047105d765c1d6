// Part of vector.h: what sets without masks do lane by lane.

#define vec_any(mask) vec_has_bits((vec)(mask))
INLINE bool vec_has_bits(vec x) {
  uint64_t halves[2];
  memcpy(halves, &x, sizeof halves);
  return halves[0] | halves[1];
}

INLINE vec vec_load_part(const void *from, size_t count) {
  const tn_unaligned_float *lanes = from;
  return (vec){lanes[0], count > 1 ? lanes[1] : 0, count > 2 ? lanes[2] : 0, 0};
}

INLINE void vec_store_part(float *to, vec x, size_t count) {
  to[0] = x[0];
  if (count > 1) to[1] = x[1];
  if (count > 2) to[2] = x[2];
}
