//! From version 1 of the file format to version 2.

use super::{v1, v2};

/// A model's width, predictor, intervals and evidence.
type Parts = (usize, v2::Model, Option<v1::Residuals>, v2::Evidence);

/// Version 1 had one width for all rows, and no tails.
fn intervals(residuals: v1::Residuals) -> v2::Intervals {
    let constant = || v2::Noise { factors: Vec::new(), limits: [1.0; 2] };
    v2::Intervals {
        quantiles: residuals.quantiles,
        observations: None,
        tail: 0.0,
        noise: constant(),
        sides: [constant(), constant()],
        stops_at_zero: false,
    }
}

fn regressor(model: v1::Regressor, search: Option<(v1::Scores, v1::Residuals)>) -> Parts {
    let (v1::Regressor { predictor, report }, (scores, residuals)) = (model, search.unzip());
    (
        predictor.latent.terms.len(),
        v2::Model::Regressor(predictor),
        residuals,
        v2::Evidence::Regressor { report, scores },
    )
}

fn cascade(model: v1::Cascade, search: Option<(Vec<v1::Scores>, v1::Residuals)>) -> Parts {
    let (v1::Cascade { base_scale, prediction_scales, multipliers, layers }, (scores, residuals)) =
        (model, search.unzip());
    let (layers, reports) = layers.into_iter().map(|layer| (layer.predictor, layer.report)).unzip();
    let evidence = v2::CascadeEvidence { base_scale, prediction_scales, reports, scores };
    (
        multipliers.len(),
        v2::Model::Cascade { multipliers, layers },
        residuals,
        v2::Evidence::Cascade(evidence),
    )
}

/// Version 1 kept the columns of the network's members only in its ranking.
fn stack(v1::Stack { width, ranking, selected, second_level }: v1::Stack) -> Parts {
    let member = |(rank, search): (usize, v1::RegressorSearch)| {
        let columns = ranking.get(rank).map(|candidate| candidate.combination.clone()).unwrap_or_default();
        let evidence = v2::Search { report: search.regressor.report, scores: search.scores };
        (
            v2::Member { columns, regressor: search.regressor.predictor },
            (evidence, intervals(search.residuals)),
        )
    };
    let (members, searches) = selected.into_iter().enumerate().map(member).unzip();
    let v1::RegressorSearch { regressor: v1::Regressor { predictor, report }, scores, residuals } =
        second_level;
    let evidence =
        v2::Evidence::Stack { ranking, members: searches, second_level: v2::Search { report, scores } };
    (width, v2::Model::Stack { members, second_level: predictor }, Some(residuals), evidence)
}

fn bezier(v1::Bezier { space, outputs, members, domain }: v1::Bezier) -> Parts {
    let coordinates =
        space.iter().fold(0usize, |sum, factor| sum.saturating_add(factor.dimension).saturating_add(1));
    let width = domain.as_ref().map_or(coordinates, |domain| domain.bounds.len());
    (
        width,
        v2::Model::Bezier(v2::Bezier { space, outputs, members, domain, bands: Vec::new() }),
        None,
        v2::Evidence::None,
    )
}

/// Version 1 refused gaps. A gap now stands at the centre of its column's warp.
fn numeric_columns(model: &v1::Pursuit) -> Vec<v2::Column> {
    // The importances bound the width by the size of the file.
    let mut fills = vec![0.0; model.importances.len()];
    for warp in &model.warps {
        let centre = warp.centre + warp.bend.map_or(0.0, |[shift, _]| shift.sinh() / warp.slope);
        fills
            .get_mut(warp.column)
            .into_iter()
            .for_each(|fill| *fill = if centre.is_finite() { centre } else { 0.0 });
    }
    let column = |fill| v2::Column::Number {
        is_time: false,
        has_gaps: false,
        codes: Vec::new(),
        fill,
        range: [fill; 2],
    };
    fills.into_iter().map(column).collect()
}

/// Version 1 had no trend, and each term read the first inputs.
fn pursuit(model: v1::Pursuit) -> Parts {
    let v1::Pursuit { width, warps, terms, members, centre, unit, band, importances, steps, residuals } =
        model;
    let term = |v1::Term { weights, bias, coefficients, reach }| {
        (v2::Term { inputs: (0..weights.len()).collect(), weights, bias, coefficients }, reach)
    };
    let ((terms, reaches), doubts) =
        (terms.into_iter().map(term).unzip(), importances.iter().map(|share| share * unit).collect());
    let (index, linear, levels) = (Vec::new(), Vec::new(), Vec::new());
    let stored = v2::Pursuit {
        warps,
        index,
        linear,
        levels,
        terms,
        centre,
        unit,
        band,
        follows_trend: false,
        has_log_link: false,
        doubts,
    };
    let evidence = v2::PursuitEvidence { members, steps, importances, reaches };
    (width, v2::Model::Pursuit(stored), Some(residuals), v2::Evidence::Pursuit(evidence))
}

impl From<v1::Content> for v2::Content {
    fn from(v1::Content { estimator, parameters, feature_names, model }: v1::Content) -> Self {
        let columns =
            if let v1::Model::Pursuit(model) = &model { Some(numeric_columns(model)) } else { None };
        let (width, model, residuals, evidence) = match model {
            v1::Model::Regressor(model) => regressor(model, None),
            v1::Model::RegressorSearch(search) => {
                regressor(search.regressor, Some((search.scores, search.residuals)))
            }
            v1::Model::Cascade(model) => cascade(model, None),
            v1::Model::CascadeSearch(search) => {
                cascade(search.cascade, Some((search.scores, search.residuals)))
            }
            v1::Model::Stack(model) => stack(model),
            v1::Model::Bezier(model) => bezier(model),
            v1::Model::Pursuit(model) => pursuit(model),
        };
        let predictor = v2::Predictor { model, intervals: residuals.map(intervals) };
        Self {
            estimator,
            parameters,
            inputs: v2::Inputs { width, names: feature_names, columns },
            predictor,
            evidence,
        }
    }
}
