//! One function per kind of fit.

use eikg_core::bezier::{Bezier, BezierSettings};
use eikg_core::{
    Cascade, CascadeSearch, Combinations, Driver, KolmogorovGabor, KolmogorovGaborSettings, Pursuit,
    PursuitSettings, Regressor, RegressorSearch, Rows, Scoring, SearchSettings, Stack,
};
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use crate::bezier::Space;
use crate::call::{Context, named};
use crate::folds::FoldPlan;
use crate::model::Model;
use crate::source::{Data, Outcome, Source};

/// What a fit gives back.
#[pyclass(frozen, get_all, module = "eikg._core")]
pub struct FitOutcome {
    model: Py<Model>,
    /// The out-of-fold predictions of each level of a search, where the rows were in memory.
    out_of_fold: Vec<Py<PyArray1<f64>>>,
    /// The columns whose scaled powers underflowed.
    underflowed: Vec<usize>,
}

/// The fields of [`eikg_core::Settings`].
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Settings {
    ridge: f64,
    fit_intercept: bool,
    scale: bool,
    scale_y: bool,
    normalize_latent: bool,
    rcond: Option<f64>,
    bounded: bool,
}

impl From<&Settings> for eikg_core::Settings {
    fn from(settings: &Settings) -> Self {
        let Settings { ridge, fit_intercept, scale, scale_y, normalize_latent, rcond, bounded } = *settings;
        Self { ridge, fit_intercept, scale, scale_y, normalize_latent, rcond, bounded }
    }
}

/// The fields of [`SearchSettings`].
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct SearchPlan {
    max_degree: usize,
    #[pyo3(from_py_with = scoring)]
    scoring: Scoring,
    folds: FoldPlan,
    settings: Settings,
}

fn scoring(name: &Bound<'_, PyAny>) -> PyResult<Scoring> {
    named(name.extract()?)
}

impl SearchPlan {
    fn search(&self, rows: &Source) -> eikg_core::Result<SearchSettings<'_>> {
        let folds = self.folds.of(rows.in_memory().map_or(0, Rows::count))?;
        Ok(SearchSettings {
            max_degree: self.max_degree,
            scoring: self.scoring,
            folds,
            settings: (&self.settings).into(),
        })
    }
}

fn fit<'py>(
    py: Python<'py>,
    data: Data<'py>,
    context: Context,
    work: impl Fn(&Source) -> eikg_core::Result<Outcome> + Sync,
) -> PyResult<FitOutcome> {
    let (model, out_of_fold) = data.fit(py, context, work)?;
    let underflowed = match &model {
        eikg_core::Model::Cascade(cascade)
        | eikg_core::Model::CascadeSearch(CascadeSearch { cascade, .. }) => {
            cascade.underflowed.iter().copied().collect()
        }
        _ => Vec::new(),
    };
    let out_of_fold = out_of_fold.into_iter().map(|values| values.into_pyarray(py).unbind()).collect();
    Ok(FitOutcome { model: Py::new(py, Model(model))?, out_of_fold, underflowed })
}

#[pyfunction]
pub fn fit_regressor<'py>(
    py: Python<'py>,
    data: Data<'py>,
    context: Context,
    degree: usize,
    settings: Settings,
) -> PyResult<FitOutcome> {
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
) -> PyResult<FitOutcome> {
    fit(py, data, context, |rows| {
        let (model, out_of_fold) = RegressorSearch::fit(rows, &plan.search(rows)?)?;
        Ok((eikg_core::Model::RegressorSearch(model), Vec::from_iter(out_of_fold)))
    })
}

#[pyfunction]
pub fn fit_cascade<'py>(
    py: Python<'py>,
    data: Data<'py>,
    context: Context,
    degrees: Vec<usize>,
    settings: Settings,
) -> PyResult<FitOutcome> {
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
) -> PyResult<FitOutcome> {
    fit(py, data, context, |rows| {
        Ok((eikg_core::Model::CascadeSearch(CascadeSearch::fit(rows, layers, &plan.search(rows)?)?), vec![]))
    })
}

/// The fields of [`Combinations`].
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct CombinationPlan {
    min_size: usize,
    max_size: usize,
    max_candidates: usize,
    top_k: usize,
}

#[pyfunction]
pub fn fit_stack<'py>(
    py: Python<'py>,
    data: Data<'py>,
    context: Context,
    combinations: CombinationPlan,
    plan: SearchPlan,
) -> PyResult<FitOutcome> {
    let CombinationPlan { min_size, max_size, max_candidates, top_k } = combinations;
    fit(py, data, context, |rows| {
        let (model, out_of_fold) = Stack::fit(
            rows,
            &Combinations { min_size, max_size, max_candidates, top_k },
            &plan.search(rows)?,
        )?;
        Ok((
            eikg_core::Model::Stack(model),
            out_of_fold.map_or(vec![], |values| vec![values.first_level, values.second_level]),
        ))
    })
}

/// The fields of [`PursuitSettings`].
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct PursuitPlan {
    terms: Option<usize>,
    degree: usize,
    members: usize,
    max_steps: usize,
    tolerance: f64,
    loss: String,
    seed: u64,
    bounded: bool,
}

#[pyfunction]
pub fn fit_pursuit<'py>(
    py: Python<'py>,
    data: Data<'py>,
    context: Context,
    plan: PursuitPlan,
) -> PyResult<FitOutcome> {
    let PursuitPlan { terms, degree, members, max_steps, tolerance, loss, seed, bounded } = plan;
    let loss = named(&loss)?;
    let settings = PursuitSettings { terms, degree, members, max_steps, tolerance, loss, seed, bounded };
    fit(py, data, context, |rows| Ok((eikg_core::Model::Pursuit(Pursuit::fit(rows, &settings)?), vec![])))
}

#[pyfunction]
pub fn fit_kolmogorov_gabor<'py>(
    py: Python<'py>,
    data: Data<'py>,
    context: Context,
    seed: u64,
    bounded: bool,
) -> PyResult<FitOutcome> {
    let settings = KolmogorovGaborSettings { seed, bounded };
    fit(py, data, context, |rows| {
        Ok((eikg_core::Model::KolmogorovGabor(KolmogorovGabor::fit(rows, &settings)?), vec![]))
    })
}

/// The fields of [`BezierSettings`].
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
) -> PyResult<FitOutcome> {
    let BezierPlan { bounds, in_simplex, ridge, smoothness, bounded } = plan;
    let settings = BezierSettings { bounds, in_simplex, ridge, smoothness, bounded };
    fit(py, data, context, |rows| {
        Ok((eikg_core::Model::Bezier(Bezier::fit(rows, &space.0, &settings)?), vec![]))
    })
}
