//! Dense linear algebra on blocks and on the small factors that summarise them.

mod blas;
mod cholesky;
mod factor;
#[cfg(unix)]
mod fork_gate;
mod householder;
mod lapack;
mod products;
mod scalars;
mod symmetric;
#[cfg(test)]
mod tests;
mod wide;

pub use blas::{Division, add_product, add_square, as_column, divide, factorise_lower, invert_factorised};
pub use factor::Factor;
pub use lapack::{Svd, load_lapack, set_lapack_folder, singular_values};
pub use products::CrossProducts;
pub(crate) use scalars::{EPS, dot, interpolate, unit_scale};
pub use symmetric::{STRIP_PADDING, Symmetric, Triangle};
pub use wide::is_wide;
