//! Dense linear algebra on blocks and on the small factors that summarise them.

mod cholesky;
mod factor;
mod householder;
mod lapack;
mod products;

pub(crate) use factor::Factor;
pub use lapack::set_lapack_folder;
pub(crate) use lapack::{Svd, singular_values};
pub(crate) use products::CrossProducts;

pub(crate) const EPS: f64 = f64::EPSILON;

pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The power of two that brings `magnitude` into [1, 2); 1 for 0. Multiplying by it never rounds.
pub(crate) fn unit_scale(magnitude: f64) -> f64 {
    let exponent = if magnitude == 0.0 { 1023 } else { (magnitude.to_bits() >> 52 & 0x7ff).clamp(1, 2045) };
    f64::from_bits((2046 - exponent) << 52)
}
