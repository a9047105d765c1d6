// Part of vector.h: partial loads and stores for sets without masks.

INLINE vec vec_load_part(const void *from, size_t count) {
  const tn_unaligned_float *lanes = from;
  return (vec){lanes[0], count > 1 ? lanes[1] : 0, count > 2 ? lanes[2] : 0, 0};
}

INLINE void vec_store_part(float *to, vec x, size_t count) {
  to[0] = x[0];
  if (count > 1) to[1] = x[1];
  if (count > 2) to[2] = x[2];
}
