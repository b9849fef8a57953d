//! Cross-validation of several degrees on the same folds.

use super::basis::Basis;
use super::design::{Design, Samples, are_extreme};
use super::fit::Problem;
use super::model::Evaluator;
use super::{BezierFit, FitOptions, Space};
use crate::error::{Result, ensure};
use crate::linalg::EPS;
use crate::metrics::Errors;
use crate::rows::{BLOCK_ROWS, Block, Folds, Picks, Rows};
use crate::runtime;

/// One fold's fit, and its errors on the rows that it did not see.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub struct FoldFit {
    pub fit: BezierFit,
    pub errors: Errors,
}

/// The errors of a model on some of the rows.
pub(super) fn errors_on(
    basis: &Basis,
    controls: &[f64],
    rows: &Rows,
    weights: &[f64],
    picked: &[usize],
) -> Errors {
    let outputs = rows.y.width();
    let (mut targets, mut predictions) =
        (vec![0.0; picked.len() * outputs], vec![0.0; picked.len() * outputs]);
    let (mut evaluator, mut block) = (Evaluator::default(), Block::default());
    let pieces = targets.chunks_mut(BLOCK_ROWS * outputs).zip(predictions.chunks_mut(BLOCK_ROWS * outputs));
    for (picks, (targets, predictions)) in picked.chunks(BLOCK_ROWS).map(Picks::list).zip(pieces) {
        runtime::checkpoint();
        rows.x.load(picks, &mut block);
        evaluator.evaluate(basis, controls, &block, predictions);
        rows.y.load(picks, &mut block);
        block.write_rows(targets);
    }
    Errors::new(&targets, &predictions, &picked.iter().map(|&row| weights[row]).collect::<Vec<_>>())
}

/// A space that contains all of `spaces`, where one pass in it is cheaper than a pass in each and
/// degree elevation is exact.
fn common_space(spaces: &[Space], samples: &Samples) -> Option<Space> {
    let highest = |a: Vec<usize>, b: Vec<usize>| a.into_iter().zip(b).map(|(a, b)| a.max(b)).collect();
    let common =
        Space::new(&spaces[0].dimensions(), &spaces.iter().map(Space::degrees).reduce(highest)?).ok()?;
    let cost = |space: &Space| (space.size() + 6.0).powi(2);
    let repays =
        cost(&common) < spaces.iter().map(cost).sum() && samples.weights.len() as f64 > 50.0 * common.size();
    (repays && samples.drift <= 4.0 * EPS).then_some(common)
}

/// Fits each space to each split's training rows, and scores it on the split's test rows. The result
/// is by space, then by split. A fit that fails numerically is returned like any other.
pub fn cross_validate(
    spaces: &[Space],
    rows: &Rows,
    splits: &[(&[usize], &[usize])],
    options: &FitOptions,
) -> Result<Vec<Vec<FoldFit>>> {
    ensure!(!spaces.is_empty(), "degrees must name at least one degree.");
    for space in spaces {
        ensure!(space.dimensions() == spaces[0].dimensions(), "All spaces must have the same dimensions.");
        Problem::check(space, options, rows.count(), rows.y.width(), splits.len())?;
    }
    let samples = Samples::new(&spaces[0], rows)?;
    let (folds, weights) = (Folds::from_splits(rows.count(), splits)?, &samples.weights[..]);
    let train_weights = Folds::training_weights(splits, weights)?;
    let one_by_one = are_extreme(weights);
    let common = common_space(spaces, &samples).filter(|common| {
        !one_by_one && Problem::check(common, options, rows.count(), rows.y.width(), splits.len()).is_ok()
    });
    let shared = match &common {
        Some(common) => {
            Some((common.basis()?, Design::gather(common.basis()?, samples.rows, weights, &folds)?))
        }
        None => None,
    };

    let validate = |space: &Space| {
        let (problem, basis) = (Problem::new(space, options)?, space.basis()?);
        let designs = match &shared {
            Some((common, designs)) => {
                let elevation = common.elevation_from(basis);
                runtime::map(designs.len(), 3 * common.size().pow(2) * basis.size(), |i| {
                    designs[i].lowered(&elevation)
                })
            }
            None if one_by_one => Vec::new(),
            None => Design::gather(basis, rows, weights, &folds)?,
        };
        let cost =
            200 * basis.size().pow(2) * basis.size().min(200) + splits[0].1.len() * (200 + 8 * basis.size());
        let fold = |i: usize| {
            let (train, test) = splits[i];
            let fit = match designs.get(i) {
                Some(design) => problem.solve(design, train.len(), train_weights[i])?,
                None => {
                    let mut own = vec![0.0; weights.len()];
                    train.iter().for_each(|&row| own[row] += weights[row]);
                    problem.fit(rows, &own, train.len())?
                }
            };
            Ok(FoldFit { errors: errors_on(basis, &fit.controls, rows, weights, test), fit })
        };
        runtime::map(splits.len(), cost, fold).into_iter().collect()
    };
    spaces.iter().map(validate).collect()
}
