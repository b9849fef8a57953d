//! From the structs of the newest file version to a live model. `None` means that the parts disagree.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::parts::each;
use super::{v1, v2};
use crate::inputs::Encoding;
use crate::models::bezier::{Bezier, Domain, Space, TargetBand};
use crate::models::grouped::{Group, Grouped, KeyColumn};
use crate::models::kolmogorov_gabor::{
    Basis, ColumnKernel, KeptRows, Kernel, KolmogorovGabor, Line, MainEffect, NumberBasis, Response,
};
use crate::models::model::Model;
use crate::models::networks::{Cascade, CascadeSearch, Stack, StackPredictor};
use crate::models::pursuit::{InputMap, Pursuit, PursuitPredictor};
use crate::models::regressor::{Layers, Regressor};
use crate::models::search::RegressorSearch;

/// The pairs of two lists, if they have one length.
fn paired<A, B>(left: Vec<A>, right: Vec<B>) -> Option<impl Iterator<Item = (A, B)>> {
    (left.len() == right.len()).then(|| left.into_iter().zip(right))
}

fn search(predictor: v1::Predictor, evidence: v2::Search, intervals: v2::Intervals) -> RegressorSearch {
    RegressorSearch {
        regressor: (predictor, evidence.report).into(),
        scores: evidence.scores.into(),
        residuals: intervals.into(),
    }
}

fn cascade(
    multipliers: Vec<f64>,
    layers: Vec<v1::Predictor>,
    evidence: v2::CascadeEvidence,
    intervals: Option<v2::Intervals>,
) -> Option<Model> {
    let v2::CascadeEvidence { base_scale, prediction_scales, reports, scores } = evidence;
    let (layers, reports) = paired(layers, reports)?
        .map(Regressor::from)
        .map(|layer| (Arc::new(layer.predictor), layer.report))
        .unzip();
    let predictor = Layers { multipliers: multipliers.into(), layers };
    let cascade = Cascade { base_scale, prediction_scales, predictor, reports, underflowed: BTreeSet::new() };
    Some(match scores {
        Some(scores) => Model::CascadeSearch(CascadeSearch {
            cascade,
            scores: each(scores),
            residuals: intervals?.into(),
        }),
        None => Model::Cascade(cascade),
    })
}

fn stack(
    width: usize,
    members: impl Iterator<Item = (v2::Member, (v2::Search, v2::Intervals))>,
    second_level: RegressorSearch,
    ranking: Vec<v1::Candidate>,
) -> Stack {
    let member = |(member, (evidence, intervals)): (v2::Member, _)| {
        let search = search(member.regressor, evidence, intervals);
        ((member.columns.into(), search.regressor.predictor.clone()), search)
    };
    let (members, selected) = members.map(member).unzip();
    let predictor = StackPredictor { width, members, second_level: second_level.regressor.predictor.clone() };
    Stack { predictor, ranking: each(ranking), selected, second_level }
}

fn bezier(v2::Bezier { space, outputs, members, domain, bands }: v2::Bezier) -> Option<Bezier> {
    let (dimensions, degrees): (Vec<_>, Vec<_>) =
        space.iter().map(|factor| (factor.dimension, factor.degree)).unzip();
    let bands = bands.into_iter().map(|band| band.map(TargetBand::from)).collect();
    Some(Bezier {
        space: Space::new(&dimensions, &degrees).ok()?,
        outputs,
        members,
        domain: domain.map(Domain::from),
        bands,
    })
}

/// The predictor, and its doubts.
fn pursuit_predictor(encoding: Encoding, model: v2::Pursuit) -> (PursuitPredictor, Vec<f64>) {
    let v2::Pursuit {
        warps,
        index,
        linear,
        levels,
        terms,
        centre,
        unit,
        band,
        follows_trend,
        has_log_link,
        doubts,
    } = model;
    let inputs = InputMap { encoding, warps: each(warps), index };
    let predictor = PursuitPredictor {
        inputs,
        linear,
        levels: each(levels),
        terms: each(terms),
        centre,
        unit,
        band,
        follows_trend,
        has_log_link,
    };
    (predictor, doubts)
}

fn pursuit(
    encoding: Encoding,
    model: v2::Pursuit,
    evidence: v2::PursuitEvidence,
    intervals: v2::Intervals,
) -> Pursuit {
    let (predictor, doubts) = pursuit_predictor(encoding, model);
    let v2::PursuitEvidence { members, steps, importances, reaches } = evidence;
    Pursuit { predictor, residuals: intervals.into(), doubts, members, importances, steps, reaches }
}

fn column_kernel(stored: v2::ColumnKernel) -> (ColumnKernel, MainEffect) {
    let v2::ColumnKernel { basis, variances, rough, main, main_rough, coefficients, heights, line } = stored;
    let basis = match basis {
        v2::Basis::Number { warp, range, means, gain, gaps, knots, ranks } => {
            Basis::Number(NumberBasis { warp: warp.into(), range, means, gain, gaps, knots, ranks })
        }
        v2::Basis::Levels { column, shares } => Basis::Levels { column, shares },
    };
    (
        ColumnKernel { basis, variances, rough, main, main_rough },
        MainEffect { coefficients, heights, line: line.map(Line::from) },
    )
}

fn kolmogorov_gabor(
    encoding: &Encoding,
    rows: Arc<KeptRows>,
    responses: Vec<v2::Response>,
) -> KolmogorovGabor {
    let response = |stored: v2::Response| {
        let v2::Response {
            trend,
            columns,
            product,
            linear,
            constant,
            centres,
            duals,
            witnesses,
            noises,
            intervals,
        } = stored;
        let ((trend, doubts), (columns, mains)) =
            (pursuit_predictor(encoding.clone(), trend), columns.into_iter().map(column_kernel).unzip());
        let linear = linear.into_iter().map(|(warp, deviation)| (warp.into(), deviation)).collect();
        let (kernel, residuals) = (Kernel { columns, product, linear, constant }, intervals.into());
        Response {
            trend,
            kernel,
            mains,
            centres,
            duals,
            witnesses,
            noises,
            doubts,
            residuals,
            rows: rows.clone(),
            cache: Arc::default(),
        }
    };
    KolmogorovGabor { responses: responses.into_iter().map(response).collect() }
}

fn grouped(
    width: usize,
    keys: Vec<v2::KeyColumn>,
    groups: Vec<v2::Group>,
    pooled: Option<Box<v2::Part>>,
) -> Option<Grouped<Model>> {
    let features = width.checked_sub(keys.len())?;
    let group = |v2::Group { key, size, score, model, failure }| {
        let model = match model {
            Some(part) => Ok(read_model(features, part)?),
            None => Err(failure?),
        };
        Some(Group { key, size, score, model })
    };
    Some(Grouped {
        width,
        places: Default::default(),
        keys: keys
            .into_iter()
            .map(|v2::KeyColumn { position, value_type }| KeyColumn { position, value_type })
            .collect(),
        groups: groups.into_iter().map(group).collect::<Option<_>>()?,
        pooled: match pooled {
            Some(part) => Some(Box::new(read_model(features, *part)?)),
            None => None,
        },
    })
}

/// The live model, if it is whole and has this width, so that using it cannot panic.
pub fn read_model(width: usize, v2::Part { columns, predictor, evidence }: v2::Part) -> Option<Model> {
    let (v2::Predictor { model, intervals }, encoding) =
        (predictor, columns.map(|columns| Encoding { columns: each(&columns) }));
    let model = match (model, evidence) {
        (v2::Model::Regressor(predictor), v2::Evidence::Regressor { report, scores }) => match scores {
            Some(scores) => {
                Model::RegressorSearch(search(predictor, v2::Search { report, scores }, intervals?))
            }
            None => Model::Regressor((predictor, report).into()),
        },
        (v2::Model::Cascade { multipliers, layers }, v2::Evidence::Cascade(evidence)) => {
            cascade(multipliers, layers, evidence, intervals)?
        }
        (
            v2::Model::Stack { members, second_level: last },
            v2::Evidence::Stack { ranking, members: searches, second_level },
        ) => Model::Stack(stack(
            width,
            paired(members, searches)?,
            search(last, second_level, intervals?),
            ranking,
        )),
        (v2::Model::Bezier(model), v2::Evidence::None) => Model::Bezier(bezier(model)?),
        (v2::Model::Pursuit(model), v2::Evidence::Pursuit(evidence)) => {
            Model::Pursuit(pursuit(encoding?, model, evidence, intervals?))
        }
        (v2::Model::KolmogorovGabor { rows, responses }, v2::Evidence::None) => {
            Model::KolmogorovGabor(kolmogorov_gabor(&encoding?, rows.into(), responses))
        }
        (v2::Model::Grouped { keys, groups, pooled }, v2::Evidence::None) => {
            Model::Grouped(grouped(width, keys, groups, pooled)?)
        }
        _ => return None,
    };
    (model.is_consistent() && model.predictor().width() == width).then_some(model)
}
