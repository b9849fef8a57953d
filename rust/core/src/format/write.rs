//! From a live model to the structs of the newest file version.

use super::parts::each;
use super::{v1, v2};
use crate::models::bezier::Bezier;
use crate::models::model::Model;
use crate::models::networks::{Cascade, Stack, StackPredictor};
use crate::models::pursuit::{Pursuit, PursuitPredictor};
use crate::models::regressor::{Layers, Regressor};
use crate::models::search::RegressorSearch;
use crate::validation::Scores;

type Parts = (v2::Model, v2::Evidence);

fn regressor(model: &Regressor, scores: Option<&Scores>) -> Parts {
    let evidence =
        v2::Evidence::Regressor { report: model.report().into(), scores: scores.map(v1::Scores::from) };
    (v2::Model::Regressor((&model.predictor).into()), evidence)
}

fn cascade(model: &Cascade, scores: Option<&[Scores]>) -> Parts {
    let Layers { multipliers, layers } = &model.predictor;
    let evidence = v2::CascadeEvidence {
        base_scale: model.base_scale.clone(),
        prediction_scales: model.prediction_scales.clone(),
        reports: each(&model.reports),
        scores: scores.map(each),
    };
    let layers = each(layers.iter().map(|layer| &**layer));
    (v2::Model::Cascade { multipliers: multipliers.to_vec(), layers }, v2::Evidence::Cascade(evidence))
}

fn stack(model: &Stack) -> Parts {
    let search = |search: &RegressorSearch| v2::Search {
        report: search.regressor.report().into(),
        scores: (&search.scores).into(),
    };
    let evidence = v2::Evidence::Stack {
        ranking: each(&model.ranking),
        members: model.selected.iter().map(|member| (search(member), (&member.residuals).into())).collect(),
        second_level: search(&model.second_level),
    };
    let StackPredictor { members, second_level, .. } = &model.predictor;
    let members = members
        .iter()
        .map(|(columns, member)| v2::Member { columns: columns.to_vec(), regressor: member.into() });
    (v2::Model::Stack { members: members.collect(), second_level: second_level.into() }, evidence)
}

fn bezier(model: &Bezier) -> Parts {
    let factors = model.space.dimensions().into_iter().zip(model.space.degrees());
    let stored = v2::Bezier {
        space: factors.map(|(dimension, degree)| v1::Simplex { dimension, degree }).collect(),
        outputs: model.outputs,
        members: model.members.clone(),
        domain: model.domain.as_ref().map(v1::Domain::from),
        bands: model.bands.iter().map(|band| band.as_ref().map(v2::Band::from)).collect(),
    };
    (v2::Model::Bezier(stored), v2::Evidence::None)
}

fn pursuit(model: &Pursuit) -> Parts {
    let PursuitPredictor {
        ref inputs,
        ref linear,
        ref levels,
        ref terms,
        centre,
        unit,
        band,
        follows_trend,
        has_log_link,
    } = model.predictor;
    let stored = v2::Pursuit {
        warps: each(&inputs.warps),
        index: inputs.index.clone(),
        linear: linear.clone(),
        levels: each(levels),
        terms: each(terms),
        centre,
        unit,
        band,
        follows_trend,
        has_log_link,
        doubts: model.doubts.clone(),
    };
    let evidence = v2::PursuitEvidence {
        members: model.members,
        steps: model.steps,
        importances: model.importances.clone(),
        reaches: model.reaches.clone(),
    };
    (v2::Model::Pursuit(stored), v2::Evidence::Pursuit(evidence))
}

pub fn write_model(live: &Model) -> (v2::Predictor, v2::Evidence) {
    let (model, evidence) = match live {
        Model::Regressor(model) => regressor(model, None),
        Model::RegressorSearch(search) => regressor(&search.regressor, Some(&search.scores)),
        Model::Cascade(model) => cascade(model, None),
        Model::CascadeSearch(search) => cascade(&search.cascade, Some(&search.scores)),
        Model::Stack(model) => stack(model),
        Model::Bezier(model) => bezier(model),
        Model::Pursuit(model) => pursuit(model),
    };
    (v2::Predictor { model, intervals: live.residuals().map(v2::Intervals::from) }, evidence)
}
