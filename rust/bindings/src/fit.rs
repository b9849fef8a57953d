//! One function per kind of fit.

use eikg_core::bezier::{Bezier, BezierSettings};
use eikg_core::{
    Cascade, CascadeSearch, Combinations, Pursuit, PursuitSettings, Regressor, RegressorSearch, Scoring,
    Search, Stack,
};
use numpy::{IntoPyArray, PyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::bezier::Space;
use crate::call::Context;
use crate::folds::Folds;
use crate::model::Model;
use crate::source::{Data, Source};

/// The model, its arrays of out-of-fold values, and the columns that underflowed.
type Fitted<'py> = PyResult<(Model, Vec<Bound<'py, PyArray1<f64>>>, Vec<usize>)>;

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
    data: Data<'py>,
    context: Context,
    work: impl FnOnce(&Source) -> eikg_core::Result<(eikg_core::Model, Vec<Vec<f64>>)> + Send,
) -> Fitted<'py> {
    let (model, held_out) = data.drive(py, context, work)?;
    let underflowed = match &model {
        eikg_core::Model::Cascade(cascade)
        | eikg_core::Model::CascadeSearch(CascadeSearch { cascade, .. }) => {
            cascade.underflowed.iter().copied().collect()
        }
        _ => Vec::new(),
    };
    Ok((Model(model), held_out.into_iter().map(|values| values.into_pyarray(py)).collect(), underflowed))
}

#[pyfunction]
pub fn fit_regressor<'py>(
    py: Python<'py>,
    data: Data<'py>,
    context: Context,
    degree: usize,
    settings: Settings,
) -> Fitted<'py> {
    fit(py, data, context, |rows| {
        Ok((eikg_core::Model::Regressor(Regressor::fit(rows, degree, &(&settings).into())?), vec![]))
    })
}

#[pyfunction]
pub fn fit_regressor_search<'py>(
    py: Python<'py>,
    data: Data<'py>,
    context: Context,
    plan: SearchPlan,
) -> Fitted<'py> {
    let search = plan.search()?;
    fit(py, data, context, |rows| {
        let (model, held_out) = RegressorSearch::fit(rows, &search)?;
        Ok((eikg_core::Model::RegressorSearch(model), Vec::from_iter(held_out)))
    })
}

#[pyfunction]
pub fn fit_cascade<'py>(
    py: Python<'py>,
    data: Data<'py>,
    context: Context,
    degrees: Vec<usize>,
    settings: Settings,
) -> Fitted<'py> {
    fit(py, data, context, |rows| {
        Ok((eikg_core::Model::Cascade(Cascade::fit(rows, &degrees, &(&settings).into())?), vec![]))
    })
}

#[pyfunction]
pub fn fit_cascade_search<'py>(
    py: Python<'py>,
    data: Data<'py>,
    context: Context,
    layers: usize,
    plan: SearchPlan,
) -> Fitted<'py> {
    let search = plan.search()?;
    fit(py, data, context, |rows| {
        Ok((eikg_core::Model::CascadeSearch(CascadeSearch::fit(rows, layers, &search)?), vec![]))
    })
}

#[pyfunction]
pub fn fit_stack<'py>(
    py: Python<'py>,
    data: Data<'py>,
    context: Context,
    combinations: [usize; 4],
    plan: SearchPlan,
) -> Fitted<'py> {
    let ([min_size, max_size, max_candidates, top_k], search) = (combinations, plan.search()?);
    fit(py, data, context, |rows| {
        let (model, held_out) =
            Stack::fit(rows, &Combinations { min_size, max_size, max_candidates, top_k }, &search)?;
        Ok((
            eikg_core::Model::Stack(model),
            held_out.map_or(vec![], |values| vec![values.first_level, values.second_level]),
        ))
    })
}

/// The fields of [`PursuitSettings`], in order.
#[derive(FromPyObject)]
pub struct PursuitPlan(Option<usize>, usize, usize, usize, f64, u64, bool);

#[pyfunction]
pub fn fit_pursuit<'py>(
    py: Python<'py>,
    data: Data<'py>,
    context: Context,
    plan: PursuitPlan,
) -> Fitted<'py> {
    let PursuitPlan(terms, degree, members, max_steps, tolerance, seed, bounded) = plan;
    let settings = PursuitSettings { terms, degree, members, max_steps, tolerance, seed, bounded };
    fit(py, data, context, |rows| Ok((eikg_core::Model::Pursuit(Pursuit::fit(rows, &settings)?), vec![])))
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct BezierPlan {
    bounds: Option<Vec<[f64; 2]>>,
    in_simplex: bool,
    ridge: f64,
    smoothness: f64,
    bounded: bool,
}

#[pyfunction]
pub fn fit_bezier<'py>(
    py: Python<'py>,
    data: Data<'py>,
    context: Context,
    space: &Space,
    plan: BezierPlan,
) -> Fitted<'py> {
    let BezierPlan { bounds, in_simplex, ridge, smoothness, bounded } = plan;
    let settings = BezierSettings { bounds, in_simplex, ridge, smoothness, bounded };
    fit(py, data, context, |rows| {
        Ok((eikg_core::Model::Bezier(Bezier::fit(rows, &space.0, &settings)?), vec![]))
    })
}
