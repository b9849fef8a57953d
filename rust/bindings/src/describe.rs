//! A model's fitted attributes, under the names that the estimators give them.

use eikg_core::{Candidate, Grouped, Predict, Regressor, RegressorSearch, Scores};
use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::model::Model;

/// A `dict` with these keys and values.
macro_rules! dict {
    ($py:expr, $($key:ident: $value:expr),* $(,)?) => {{
        let dict = PyDict::new($py);
        $(dict.set_item(stringify!($key), $value)?;)*
        dict
    }};
}

pub(crate) use dict;

pub fn kind(model: &eikg_core::Model) -> &'static str {
    match model {
        eikg_core::Model::Regressor(_) => "regressor",
        eikg_core::Model::RegressorSearch(_) => "regressor_search",
        eikg_core::Model::Cascade(_) => "cascade",
        eikg_core::Model::CascadeSearch(_) => "cascade_search",
        eikg_core::Model::Stack(_) => "stack",
        eikg_core::Model::Pursuit(_) => "pursuit",
        eikg_core::Model::KolmogorovGabor(_) => "kolmogorov_gabor",
        eikg_core::Model::Bezier(_) => "bezier",
        eikg_core::Model::Grouped(_) => "grouped",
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
        eikg_core::Model::Cascade(model) => {
            let (layers, degrees) = (model.layers(), model.degrees());
            dict!(py,
                layers_: layers.iter().map(regressor).collect::<Vec<_>>(),
                base_scale_: PyArray1::from_slice(py, &model.base_scale),
                layer_prediction_scales_: &model.prediction_scales,
                layer_input_sizes_: layers.iter().map(Predict::width).collect::<Vec<_>>(),
                n_layers_: layers.len(),
                degree_: degrees.iter().all(|&degree| degree == degrees[0]).then_some(degrees[0]),
                degrees_: PyTuple::new(py, degrees)?,
            )
        }
        eikg_core::Model::CascadeSearch(model) => {
            let steps = &model.scores;
            let all = dict!(py,
                n_layers_: steps.len(),
                selected_degrees_: PyTuple::new(py, model.cascade.degrees())?,
                layer_cv_scores_: steps.iter().map(mean_scores).collect::<Vec<_>>(),
                layer_cv_fold_scores_: steps.iter().map(fold_scores).collect::<Vec<_>>(),
                layer_best_scores_: steps.iter().map(best_score).collect::<Vec<_>>(),
            );
            let cascade = Model(eikg_core::Model::Cascade(model.cascade.clone()));
            all.update(search(py, &steps[steps.len() - 1], cascade)?.as_mapping())?;
            all
        }
        eikg_core::Model::Bezier(model) => dict!(py,
            dimensions: model.space.dimensions(),
            degrees: model.space.degrees(),
            members: Vec::from_iter(model.members.iter().map(|controls| PyArray1::from_slice(py, controls))),
            bounds: model.domain.as_ref().map(|domain| &domain.bounds),
        ),
        eikg_core::Model::Pursuit(model) => dict!(py,
            n_terms_: model.terms(),
            n_members_: model.members,
            n_iter_: model.steps,
            feature_importances_: PyArray1::from_slice(py, &model.importances),
        ),
        eikg_core::Model::KolmogorovGabor(model) => dict!(py,
            n_centres_: model.centre_count(),
            feature_importances_: PyArray1::from_vec(py, model.importances()),
        ),
        eikg_core::Model::Grouped(Grouped { groups, .. }) => dict!(py,
            keys: Vec::from_iter(groups.iter().map(|group| &group.key)),
            sizes: PyArray1::from_iter(py, groups.iter().map(|group| group.size as i64)),
            scores: PyArray1::from_iter(py, groups.iter().map(|group| group.score)),
            failures: Vec::from_iter(groups.iter().map(|group| group.model.as_ref().err())),
        ),
        eikg_core::Model::Stack(model) => {
            let inner = |search: &RegressorSearch| Model(eikg_core::Model::RegressorSearch(search.clone()));
            let degrees = model.selected.iter().map(|search| search.regressor.degree());
            let kept = model.ranking[..model.selected.len()].iter();
            let kept = kept.map(|candidate| PyTuple::new(py, candidate.combination.iter()));
            dict!(py,
                n_candidates_: model.ranking.len(),
                top_k_: model.selected.len(),
                selected_combinations_: PyTuple::new(py, kept.collect::<PyResult<Vec<_>>>()?)?,
                selected_models_: model.selected.iter().map(inner).collect::<Vec<_>>(),
                selected_degrees_: PyTuple::new(py, degrees)?,
                final_estimator_: inner(&model.second_level),
                final_degree_: model.second_level.regressor.degree(),
            )
        }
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

/// One record per candidate of a combinatorial network, best first.
pub fn ranking<'py>(
    py: Python<'py>,
    model: &eikg_core::Model,
    names: Option<&Bound<'py, PyTuple>>,
) -> PyResult<Vec<Bound<'py, PyDict>>> {
    let eikg_core::Model::Stack(stack) = model else { return Ok(Vec::new()) };
    let record = |(index, candidate): (usize, &Candidate)| {
        let (folds, mean, deviation) = stack.errors(candidate);
        let pick = |names: &Bound<'py, PyTuple>| {
            PyTuple::new(py, candidate.combination.iter().map(|&j| names.get_item(j).ok()))
        };
        Ok(dict!(py,
            rank: index + 1,
            combination: PyTuple::new(py, candidate.combination.iter())?,
            feature_names: names.map(pick).transpose()?,
            combination_size: candidate.combination.len(),
            selected_degree: candidate.degree,
            cv_mse_fold_scores: PyTuple::new(py, folds)?,
            cv_mse_mean: mean,
            cv_mse_std: deviation,
            selected: index < stack.selected.len(),
        ))
    };
    stack.ranking.iter().enumerate().map(record).collect()
}
