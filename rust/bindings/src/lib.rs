//! The extension module `eikg._core`: it borrows arrays, releases the GIL, calls the core and turns
//! its errors into exceptions.
//!
//! Every value that crosses has named fields. Python passes dicts, which `_core.pyi` types, because
//! a dict with interned keys is quicker to build and read than a call with keywords.

mod allocator;
mod arrays;
mod bezier;
mod call;
mod describe;
mod explain;
mod export;
mod fit;
mod folds;
mod groups;
mod metrics;
mod model;
mod source;

#[pyo3::pymodule]
mod _core {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::bezier::{BezierFold, Space, barycentric, cross_validate_bezier};
    #[pymodule_export]
    use crate::explain::{contributions, effects, sobol_indices};
    #[pymodule_export]
    use crate::export::{formula, onnx, onnx_gap_texts, rounding_move, sql};
    #[pymodule_export]
    use crate::fit::{
        FitOutcome, fit_bezier, fit_cascade, fit_cascade_search, fit_kolmogorov_gabor, fit_pursuit,
        fit_regressor, fit_regressor_search, fit_stack,
    };
    #[pymodule_export]
    use crate::folds::{Folds, SplitCollector};
    #[pymodule_export]
    use crate::groups::{Partition, factorise};
    #[pymodule_export]
    use crate::metrics::{Errors, PooledErrors, R2Summary, check_weights, errors, pooled_errors};
    #[pymodule_export]
    use crate::model::{Model, Prediction, SavedModel, TermCurve, Unexpected};
    #[pymodule_export]
    use crate::source::Accumulator;

    #[pyfunction]
    fn set_lapack_folder(folder: std::path::PathBuf) {
        eikg_core::set_lapack_folder(folder);
    }

    /// A failure is left for the first call that needs LAPACK to report.
    #[pyfunction]
    fn load_lapack(py: Python<'_>) {
        _ = py.detach(eikg_core::load_lapack);
    }

    #[pyfunction]
    fn check_finite(table: &Bound<'_, PyAny>, what: &str, context: crate::call::Context) -> PyResult<()> {
        let (py, table) = (table.py(), crate::arrays::table(table)?);
        context.run(py, || table.require_finite(what))
    }

    #[pyfunction]
    fn encode_rows(
        py: Python<'_>,
        data: crate::arrays::Arrays<'_>,
        context: crate::call::Context,
    ) -> PyResult<usize> {
        let rows = data.rows()?;
        context.run(py, || eikg_core::encode_rows(&rows))
    }

    #[pyfunction]
    fn instruction_set() -> &'static str {
        eikg_core::instruction_set()
    }

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        module.add("MAX_DEGREE", eikg_core::MAX_DEGREE)?;
        module.add("MAX_LAYERS", eikg_core::MAX_LAYERS)?;
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
