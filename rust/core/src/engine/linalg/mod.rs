//! Dense linear algebra on blocks and on the small factors that summarise them.

mod cholesky;
mod factor;
#[cfg(unix)]
mod fork_gate;
mod householder;
mod lapack;
mod products;
mod scalars;
#[cfg(test)]
mod tests;

pub use factor::Factor;
pub use lapack::{Svd, load_lapack, set_lapack_folder, singular_values};
pub use products::CrossProducts;
pub(crate) use scalars::{EPS, dot, unit_scale};
