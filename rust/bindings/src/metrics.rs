//! Errors of predictions.

use eikg_core::{Errors, PooledErrors};
use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::arrays::Arrays;
use crate::call::{Context, exception};

type Values<'py> = PyReadonlyArray1<'py, f64>;

#[pyfunction]
pub fn check_weights(weights: Values<'_>) -> PyResult<()> {
    eikg_core::check_weights(weights.as_slice()?).map_err(exception)
}

/// `(mse, mae, weight)`.
#[pyfunction]
pub fn errors(
    py: Python<'_>,
    targets: Values<'_>,
    predictions: Values<'_>,
    weights: Values<'_>,
) -> PyResult<(f64, f64, f64)> {
    let (targets, predictions, weights) = (targets.as_slice()?, predictions.as_slice()?, weights.as_slice()?);
    let errors = Context::default().run(py, || Ok(Errors::new(targets, predictions, weights)))?;
    Ok((errors.mse, errors.mae, errors.weight))
}

/// `(mean_mse, std_mse, pooled_mse)` from each fold's `(mse, weight)`.
#[pyfunction]
pub fn pooled_errors(folds: Vec<(f64, f64)>) -> (f64, f64, f64) {
    let pooled = PooledErrors::new(&folds);
    (pooled.mean_mse, pooled.std_mse, pooled.pooled_mse)
}

#[pyclass(frozen, module = "eikg._core")]
pub struct Agreement(eikg_core::Agreement);

#[pymethods]
impl Agreement {
    /// From `(predictions, targets, weights)`. `None` where no row has any weight.
    #[staticmethod]
    fn measure(py: Python<'_>, data: Arrays<'_>, context: Context) -> PyResult<Option<Self>> {
        let rows = data.rows()?;
        Ok(context.run(py, || eikg_core::Agreement::measure(&rows))?.map(Self))
    }

    #[staticmethod]
    fn merged(parts: Vec<PyBackedBytes>) -> PyResult<Self> {
        let parts = parts.iter().map(|part| eikg_core::Agreement::from_bytes(part).map_err(exception));
        let merged = parts.collect::<PyResult<Vec<_>>>()?.into_iter().reduce(eikg_core::Agreement::merge);
        merged.map(Self).ok_or_else(|| PyValueError::new_err("there is nothing to merge"))
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.0.to_bytes()
    }

    fn r2(&self) -> f64 {
        self.0.r2()
    }
}
