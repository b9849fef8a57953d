//! Folds, from counts or from lists of rows.

use std::collections::HashMap;

use eikg_core::{FoldError, Split};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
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

#[derive(FromPyObject)]
pub enum FoldPlan {
    Made(Py<Folds>),
    /// Why there are none.
    Refused(String),
    /// For groups, by their numbers of rows.
    BySize(HashMap<usize, FoldPlan>),
}

impl FoldPlan {
    pub fn of(&self, rows: usize) -> eikg_core::Result<&eikg_core::Folds> {
        match self {
            Self::Made(folds) => Ok(&folds.get().0),
            Self::Refused(reason) => Err(FoldError::Refused(reason.clone()).into()),
            Self::BySize(plans) => plans.get(&rows).ok_or(FoldError::NoSplits)?.of(rows),
        }
    }
}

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

    /// The training rows and test rows of `count` consecutive folds of `order`.
    #[staticmethod]
    fn k_fold<'py>(order: Positions<'py>, count: usize) -> PyResult<Vec<[Bound<'py, PyArray1<usize>>; 2]>> {
        let splits = Split::k_fold(order.as_slice()?, count).map_err(exception)?;
        Ok(splits
            .into_iter()
            .map(|split| [split.train, split.test].map(|rows| rows.into_pyarray(order.py())))
            .collect())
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
