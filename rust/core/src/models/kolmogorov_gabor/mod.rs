//! The whole Kolmogorov-Gabor polynomial, summed as a kernel under a product prior on its coefficients.

mod basis;
mod centre_pass;
mod centres;
mod choice;
mod evidence;
mod exact;
mod fit;
mod hyperprior;
mod kernel;
mod lower;
mod mains;
mod model;
mod observations;
mod pairs;
mod points;
mod posterior;
mod response;
mod search;
mod shapley;
mod stages;
mod start;
mod summing_up;
#[cfg(test)]
mod tests;
mod tile;
mod tuning;

pub use basis::{Basis, NumberBasis};
pub use centre_pass::CentrePass;
pub use fit::KolmogorovGaborSettings;
pub use kernel::{ColumnKernel, Kernel};
pub use mains::{Line, MainEffect};
pub use model::KolmogorovGabor;
pub use response::{KeptRows, Response};
