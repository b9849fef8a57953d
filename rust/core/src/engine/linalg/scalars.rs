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

/// The value at `at` of the broken line through `(positions[i], value(i))`, flat beyond its ends.
pub(crate) fn interpolate(positions: &[f64], value: impl Fn(usize) -> f64, at: f64) -> f64 {
    match positions.partition_point(|&position| position <= at) {
        0 => value(0),
        i if i == positions.len() => value(i - 1),
        i => {
            let share = (at - positions[i - 1]) / (positions[i] - positions[i - 1]);
            (1.0 - share) * value(i - 1) + share * value(i)
        }
    }
}
