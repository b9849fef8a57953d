//! Rows, passes, summaries, linear algebra, the solver, threads and vectors. Nothing here knows a model.

pub mod checked;
pub mod counting;
pub mod descent;
pub mod linalg;
pub mod message;
pub mod pass;
pub mod predict;
pub mod rows;
pub mod runtime;
pub mod simd;
pub mod solve;
pub mod summary;
