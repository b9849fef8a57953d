//! An expression in forms that run without this library. A printer knows no model.

mod code;
mod formula;
mod latex;
pub mod onnx;
mod python;
mod spellings;
mod sql;

pub use formula::Style;
pub use sql::{Dialect, Query};
