//! Errors of predictions.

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

/// The weighted mean errors of some rows, and the sum of their weights.
#[pyclass(frozen, get_all, module = "eikg._core")]
pub struct Errors {
    mse: f64,
    mae: f64,
    weight: f64,
}

#[pymethods]
impl Errors {
    #[new]
    #[pyo3(signature = (*, mse, mae, weight))]
    fn new(mse: f64, mae: f64, weight: f64) -> Self {
        Self { mse, mae, weight }
    }
}

impl From<eikg_core::Errors> for Errors {
    fn from(errors: eikg_core::Errors) -> Self {
        Self { mse: errors.mse, mae: errors.mae, weight: errors.weight }
    }
}

#[pyfunction]
pub fn errors(
    py: Python<'_>,
    targets: Values<'_>,
    predictions: Values<'_>,
    weights: Values<'_>,
) -> PyResult<Errors> {
    let (targets, predictions, weights) = (targets.as_slice()?, predictions.as_slice()?, weights.as_slice()?);
    let errors = Context::default().run(py, || Ok(eikg_core::Errors::new(targets, predictions, weights)))?;
    Ok(errors.into())
}

/// The mean squared errors of several folds, taken together.
#[pyclass(frozen, get_all, module = "eikg._core")]
pub struct PooledErrors {
    mean_mse: f64,
    std_mse: f64,
    pooled_mse: f64,
}

#[pyfunction]
pub fn pooled_errors(folds: Vec<Py<Errors>>) -> PooledErrors {
    let folds: Vec<_> = folds.iter().map(|fold| (fold.get().mse, fold.get().weight)).collect();
    let pooled = eikg_core::PooledErrors::new(&folds);
    PooledErrors { mean_mse: pooled.mean_mse, std_mse: pooled.std_mse, pooled_mse: pooled.pooled_mse }
}

/// The sums that give R², which can be merged over partitions.
#[pyclass(frozen, module = "eikg._core")]
pub struct R2Summary(eikg_core::R2Summary);

#[pymethods]
impl R2Summary {
    /// The predictions are in `x`, and the targets in `y`. Gives `None` where no row has any weight.
    #[staticmethod]
    fn measure(py: Python<'_>, data: Arrays<'_>, context: Context) -> PyResult<Option<Self>> {
        let rows = data.rows()?;
        Ok(context.run(py, || eikg_core::R2Summary::measure(&rows))?.map(Self))
    }

    #[staticmethod]
    fn merged(parts: Vec<PyBackedBytes>) -> PyResult<Self> {
        let parts = parts.iter().map(|part| eikg_core::R2Summary::from_bytes(part).map_err(exception));
        let merged = parts.collect::<PyResult<Vec<_>>>()?.into_iter().reduce(eikg_core::R2Summary::merge);
        merged.map(Self).ok_or_else(|| PyValueError::new_err("there is nothing to merge"))
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.0.to_bytes()
    }

    fn r2(&self) -> f64 {
        self.0.r2()
    }
}
