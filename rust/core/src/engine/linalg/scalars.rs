//! Small helpers on single numbers and short slices.

pub(crate) const EPS: f64 = f64::EPSILON;

pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    // Four running sums, since one would wait on each addition in turn.
    let len = a.len().min(b.len());
    let ((a, a_rest), (b, b_rest), mut sums) =
        (a[..len].as_chunks::<4>(), b[..len].as_chunks::<4>(), [0.0; 4]);
    for (a, b) in a.iter().zip(b) {
        (0..4).for_each(|i| sums[i] += a[i] * b[i]);
    }
    a_rest.iter().zip(b_rest).fold((sums[0] + sums[1]) + (sums[2] + sums[3]), |sum, (a, b)| sum + a * b)
}

/// The power of two that brings `magnitude` into [1, 2); 1 for 0. Multiplying by it never rounds.
pub(crate) fn unit_scale(magnitude: f64) -> f64 {
    let exponent = if magnitude == 0.0 { 1023 } else { (magnitude.to_bits() >> 52 & 0x7ff).clamp(1, 2045) };
    f64::from_bits((2046 - exponent) << 52)
}
