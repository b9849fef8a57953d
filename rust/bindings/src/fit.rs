//! One function per kind of fit.

use eikg_core::{Regressor, RegressorSearch, Rows, Scoring, Search};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::Arrays;
use crate::call::{Context, exception};
use crate::model::Model;

type Positions<'py> = PyReadonlyArray1<'py, usize>;
/// The model, and its out-of-fold values where it has any.
type Fitted<'py> = PyResult<(Model, Option<Bound<'py, PyArray1<f64>>>)>;

#[pyclass(frozen, module = "eikg._core")]
pub struct Folds(eikg_core::Folds);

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
    fn from_splits(rows: usize, splits: Vec<(Positions<'_>, Positions<'_>)>) -> PyResult<Self> {
        let splits = splits.iter().map(|(train, test)| Ok((train.as_slice()?, test.as_slice()?)));
        eikg_core::Folds::from_splits(rows, &splits.collect::<PyResult<Vec<_>>>()?)
            .map(Self)
            .map_err(exception)
    }
}

/// The fields of [`eikg_core::Settings`], in order.
#[derive(FromPyObject)]
pub struct Settings(f64, bool, bool, bool, bool, Option<f64>, bool);

impl From<&Settings> for eikg_core::Settings {
    fn from(
        &Settings(ridge, fit_intercept, scale, scale_y, normalize_latent, rcond, bounded): &Settings,
    ) -> Self {
        Self { ridge, fit_intercept, scale, scale_y, normalize_latent, rcond, bounded }
    }
}

/// `(max_degree, scoring, folds, settings)`.
#[derive(FromPyObject)]
pub struct SearchPlan(usize, String, Py<Folds>, Settings);

impl SearchPlan {
    fn search(&self) -> PyResult<Search<'_>> {
        let scoring: Scoring = serde_json::from_value(self.1.as_str().into())
            .map_err(|error| PyValueError::new_err(error.to_string()))?;
        Ok(Search { max_degree: self.0, scoring, folds: &self.2.get().0, settings: (&self.3).into() })
    }
}

fn fit<'py>(
    py: Python<'py>,
    data: Arrays<'py>,
    context: Context,
    work: impl FnOnce(&Rows) -> eikg_core::Result<(eikg_core::Model, Option<Vec<f64>>)> + Send,
) -> Fitted<'py> {
    let rows = data.rows()?;
    let (model, held_out) = context.run(py, || work(&rows))?;
    Ok((Model(model), held_out.map(|values| values.into_pyarray(py))))
}

#[pyfunction]
pub fn fit_regressor<'py>(
    py: Python<'py>,
    data: Arrays<'py>,
    context: Context,
    degree: usize,
    settings: Settings,
) -> Fitted<'py> {
    fit(py, data, context, |rows| {
        Ok((eikg_core::Model::Regressor(Regressor::fit(rows, degree, &(&settings).into())?), None))
    })
}

#[pyfunction]
pub fn fit_regressor_search<'py>(
    py: Python<'py>,
    data: Arrays<'py>,
    context: Context,
    plan: SearchPlan,
) -> Fitted<'py> {
    let search = plan.search()?;
    fit(py, data, context, |rows| {
        let (model, held_out) = RegressorSearch::fit(rows, &search)?;
        Ok((eikg_core::Model::RegressorSearch(model), held_out))
    })
}
