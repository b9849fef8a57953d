//! Bézier models on simplices and their products, fitted through the regressors' summaries and SVD.

mod basis;
mod basis_pass;
mod domain;
mod fit;
mod model;
mod points;
mod regressor;
mod simplex;
mod space;
mod validate;

pub use domain::Domain;
pub use fit::{BezierFit, FitOptions, MatrixReport, Status};
pub use model::Bezier;
pub(crate) use model::TargetBand;
pub use regressor::{BezierSettings, DomainPass};
pub use space::Space;
pub use validate::{FoldFit, cross_validate};
