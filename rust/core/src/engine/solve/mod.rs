//! The one least-squares solver: ridge by the SVD of a small factor, with rounding noise left out.

mod directions;
mod least_squares;
mod units;

pub use directions::Directions;
pub use least_squares::{LeastSquares, Solver};
pub use units::Units;

#[cfg(test)]
mod tests;
