//! A model's fitted attributes, under the names that the estimators give them.

use eikg_core::{Regressor, Scores};
use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::model::Model;

/// A `dict` with these keys and values.
macro_rules! dict {
    ($py:expr, $($key:ident: $value:expr),* $(,)?) => {{
        let dict = PyDict::new($py);
        $(dict.set_item(stringify!($key), $value)?;)*
        dict
    }};
}

pub fn kind(model: &eikg_core::Model) -> &'static str {
    match model {
        eikg_core::Model::Regressor(_) => "regressor",
        eikg_core::Model::RegressorSearch(_) => "regressor_search",
    }
}

fn regressor(regressor: &Regressor) -> Model {
    Model(eikg_core::Model::Regressor(regressor.clone()))
}

fn mean_scores(scores: &Scores) -> Vec<f64> {
    (1..=scores.max_degree()).map(|degree| scores.mean_score(degree)).collect()
}

fn fold_scores(scores: &Scores) -> Vec<Vec<f64>> {
    (1..=scores.max_degree()).map(|degree| scores.fold_scores(degree)).collect()
}

fn best_score(scores: &Scores) -> Option<f64> {
    scores.selected_degree().map(|degree| scores.mean_score(degree))
}

fn search<'py>(py: Python<'py>, scores: &Scores, estimator: Model) -> PyResult<Bound<'py, PyDict>> {
    Ok(dict!(py,
        selected_degree_: scores.selected_degree(),
        best_score_: best_score(scores),
        cv_scores_: mean_scores(scores),
        cv_fold_scores_: fold_scores(scores),
        estimator_: estimator,
    ))
}

pub fn attributes<'py>(py: Python<'py>, model: &eikg_core::Model) -> PyResult<Bound<'py, PyDict>> {
    Ok(match model {
        eikg_core::Model::Regressor(model) => {
            let report = model.report();
            dict!(py,
                degree_: model.degree(),
                beta_: PyArray1::from_slice(py, &report.beta),
                intercept_1_: report.intercept_1,
                latent_mean_: report.latent_mean,
                latent_scale_: report.latent_scale,
                alpha_: PyArray1::from_slice(py, &report.alpha),
                intercept_2_: report.intercept_2,
                rank_: report.rank,
                rank_latent_: report.rank_latent,
            )
        }
        eikg_core::Model::RegressorSearch(model) => search(py, &model.scores, regressor(&model.regressor))?,
    })
}

/// The attributes that cost an SVD.
pub fn spectra<'py>(py: Python<'py>, model: &eikg_core::Model) -> PyResult<Bound<'py, PyDict>> {
    let eikg_core::Model::Regressor(model) = model else { return Ok(PyDict::new(py)) };
    let report = model.report();
    let (linear, latent) =
        py.detach(|| (report.singular_values.values(), report.singular_values_latent.values()));
    Ok(dict!(py,
        singular_values_: PyArray1::from_slice(py, linear),
        singular_values_latent_: PyArray1::from_slice(py, latent),
        condition_number_: report.singular_values.condition_number(),
    ))
}
