//! An expression as text that runs without this library. A printer knows no model.

mod python;
