//! From a live model to the structs of the newest file version.

use super::parts::each;
use super::{v1, v2};
use crate::engine::runtime;
use crate::models::bezier::Bezier;
use crate::models::grouped::{Group, Grouped, KeyColumn};
use crate::models::kolmogorov_gabor::{
    Basis, ColumnKernel, KolmogorovGabor, MainEffect, NumberBasis, Response,
};
use crate::models::model::Model;
use crate::models::networks::{Cascade, Stack, StackPredictor};
use crate::models::pursuit::{Pursuit, PursuitPredictor};
use crate::models::regressor::{Layers, Regressor};
use crate::models::search::RegressorSearch;
use crate::validation::Scores;

/// Roughly, the multiply-adds of what a small model works out only when it is saved.
const MODEL_COST: usize = 100_000;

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

fn pursuit_predictor(predictor: &PursuitPredictor, doubts: &[f64]) -> v2::Pursuit {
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
    } = *predictor;
    v2::Pursuit {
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
        doubts: doubts.to_vec(),
    }
}

fn pursuit(model: &Pursuit) -> Parts {
    let evidence = v2::PursuitEvidence {
        members: model.members,
        steps: model.steps,
        importances: model.importances.clone(),
        reaches: model.reaches.clone(),
    };
    (v2::Model::Pursuit(pursuit_predictor(&model.predictor, &model.doubts)), v2::Evidence::Pursuit(evidence))
}

fn column_kernel((column, effect): (&ColumnKernel, &MainEffect)) -> v2::ColumnKernel {
    let (
        ColumnKernel { basis, variances, rough, main, main_rough },
        MainEffect { coefficients, heights, line },
    ) = (column.clone(), effect.clone());
    let basis = match basis {
        Basis::Number(NumberBasis { warp, range, means, gain, gaps, knots, ranks }) => {
            v2::Basis::Number { warp: (&warp).into(), range, means, gain, gaps, knots, ranks }
        }
        Basis::Levels { column, shares } => v2::Basis::Levels { column, shares },
    };
    v2::ColumnKernel {
        basis,
        variances,
        rough,
        main,
        main_rough,
        coefficients,
        heights,
        line: line.as_ref().map(v2::Line::from),
    }
}

fn kolmogorov_gabor(KolmogorovGabor { responses }: &KolmogorovGabor) -> v2::Model {
    let response = |live: &Response| v2::Response {
        trend: pursuit_predictor(&live.trend, &live.doubts),
        columns: live.kernel.columns.iter().zip(&live.mains).map(column_kernel).collect(),
        product: live.kernel.product,
        linear: live.kernel.linear.iter().map(|(warp, deviation)| (warp.into(), *deviation)).collect(),
        constant: live.kernel.constant,
        centres: live.centres.clone(),
        duals: live.duals.clone(),
        witnesses: live.witnesses.clone(),
        noises: live.noises.clone(),
        intervals: (&live.residuals).into(),
    };
    v2::Model::KolmogorovGabor {
        rows: responses[0].rows.to_vec(),
        responses: responses.iter().map(response).collect(),
    }
}

fn grouped(Grouped { keys, groups, pooled, .. }: &Grouped<Model>) -> Parts {
    let key = |KeyColumn { position, value_type }| v2::KeyColumn { position, value_type };
    let group = |index: usize| {
        let Group { ref key, size, score, ref model } = groups[index];
        v2::Group {
            key: key.clone(),
            size,
            score,
            model: model.as_ref().ok().map(write_model),
            failure: model.as_ref().err().cloned(),
        }
    };
    let (keys, groups) =
        (keys.iter().cloned().map(key).collect(), runtime::map(groups.len(), MODEL_COST, group));
    (
        v2::Model::Grouped { keys, groups, pooled: pooled.as_deref().map(write_model).map(Box::new) },
        v2::Evidence::None,
    )
}

pub fn write_model(live: &Model) -> v2::Part {
    let (model, evidence) = match live {
        Model::Regressor(model) => regressor(model, None),
        Model::RegressorSearch(search) => regressor(&search.regressor, Some(&search.scores)),
        Model::Cascade(model) => cascade(model, None),
        Model::CascadeSearch(search) => cascade(&search.cascade, Some(&search.scores)),
        Model::Stack(model) => stack(model),
        Model::Bezier(model) => bezier(model),
        Model::Pursuit(model) => pursuit(model),
        Model::KolmogorovGabor(model) => (kolmogorov_gabor(model), v2::Evidence::None),
        Model::Grouped(model) => grouped(model),
    };
    // Each target of the one, and each group of the other, has intervals of its own.
    let residuals =
        live.residuals().filter(|_| !matches!(live, Model::KolmogorovGabor(_) | Model::Grouped(_)));
    let predictor = v2::Predictor { model, intervals: residuals.map(v2::Intervals::from) };
    v2::Part { columns: live.encoding().map(|encoding| each(&encoding.columns)), predictor, evidence }
}
