//! Exact counts that may be far too large for a machine word.

use num_bigint::BigUint;

/// Counting stops at 2 to this power, so that refusing is quick however large the request.
pub const COUNTED_BITS: u64 = 1024;

/// The number of ways to choose `size` of `total`, unless it is beyond counting.
pub fn binomial(total: usize, size: usize) -> Option<BigUint> {
    let step = |product: BigUint, i: usize| {
        Some(product * (total - i) / (i + 1)).filter(|next| next.bits() <= COUNTED_BITS)
    };
    (0..size.min(total - size)).try_fold(BigUint::from(1u8), step)
}
