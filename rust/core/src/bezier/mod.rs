//! Bézier models on simplices and their products, fitted through the regressors' summaries and SVD.

mod basis;
mod design;
mod domain;
mod fit;
mod model;
mod regressor;
mod space;
mod validate;

pub use domain::Domain;
pub use fit::{BezierFit, FitOptions, MatrixReport, Status};
pub use model::Bezier;
pub use regressor::BezierSettings;
pub(crate) use regressor::DomainPass;
pub use space::Space;
pub use validate::{FoldFit, cross_validate};
