//! How well predictions match their targets, for values of any size that float64 holds.

mod agreement;
mod errors;

pub use agreement::Agreement;
pub(crate) use agreement::r2;
pub use errors::{Errors, PooledErrors};
