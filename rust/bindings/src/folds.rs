//! Folds, from counts or from lists of rows.

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::call::exception;

type Positions<'py> = PyReadonlyArray1<'py, usize>;

/// A list of `(train, test)` pairs.
#[derive(FromPyObject)]
pub struct Splits<'py>(Vec<(Positions<'py>, Positions<'py>)>);

impl Splits<'_> {
    pub fn slices(&self) -> PyResult<Vec<(&[usize], &[usize])>> {
        self.0.iter().map(|(train, test)| Ok((train.as_slice()?, test.as_slice()?))).collect()
    }
}

#[pyclass(frozen, module = "eikg._core")]
pub struct Folds(pub eikg_core::Folds);

#[pymethods]
impl Folds {
    #[staticmethod]
    fn contiguous(rows: usize, count: usize) -> PyResult<Self> {
        eikg_core::Folds::contiguous(rows, count).map(Self).map_err(exception)
    }

    #[staticmethod]
    fn shuffled(order: Positions<'_>, count: usize) -> PyResult<Self> {
        eikg_core::Folds::shuffled(order.as_slice()?, count).map(Self).map_err(exception)
    }

    #[staticmethod]
    fn hashed(count: usize, seed: u64) -> PyResult<Self> {
        eikg_core::Folds::hashed(count, seed).map(Self).map_err(exception)
    }

    /// The start and end of each consecutive fold.
    #[staticmethod]
    fn runs(rows: usize, count: usize) -> PyResult<Vec<(usize, usize)>> {
        Self::contiguous(rows, count)?;
        Ok(eikg_core::Folds::runs(rows, count).map(|run| (run.start, run.end)).collect())
    }

    #[staticmethod]
    fn training_weights(splits: Splits<'_>, weights: PyReadonlyArray1<'_, f64>) -> PyResult<Vec<f64>> {
        eikg_core::Folds::training_weights(&splits.slices()?, weights.as_slice()?).map_err(exception)
    }
}

#[pyclass(module = "eikg._core")]
pub struct SplitCollector(eikg_core::SplitCollector);

#[pymethods]
impl SplitCollector {
    #[new]
    fn new(rows: usize) -> Self {
        Self(eikg_core::SplitCollector::new(rows))
    }

    fn push(&mut self, train: Positions<'_>, test: Positions<'_>) -> PyResult<()> {
        self.0.push(train.as_slice()?, test.as_slice()?).map_err(exception)
    }

    fn finish(&mut self) -> PyResult<Folds> {
        std::mem::replace(&mut self.0, eikg_core::SplitCollector::new(0))
            .finish()
            .map(Folds)
            .map_err(exception)
    }
}
