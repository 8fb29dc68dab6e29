/* For a row whose squares overflow, or are too small to keep their digits. A norm stays the same when x and the
 * root of eps are scaled alike, here by the power of two that brings the largest of them near 1. */

/* `spread` is the mean square plus eps. Those of halves always are in range. */
INLINE bool is_in_range(float spread) { return X_CODE == FLOAT16 || (spread >= 0x1p-100f && spread <= FLT_MAX); }

INLINE float scale_for(float top) { return as_float((254 - clamp(as_int(top) >> 23, 1, 253)) << 23); }

/* However small, eps keeps a row of equal values from 0 / 0. */
INLINE float scaled_eps(float eps, float scale) { return eps > 0.0f ? fmax(eps * scale * scale, FLT_MIN) : 0.0f; }
