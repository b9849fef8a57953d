//! Cross-validation of several degrees on the same folds.

use super::basis_pass::{BasisFactor, Samples, are_extreme};
use super::fit::{BezierFit, ControlProblem, FitOptions, errors_on};
use super::space::Space;
use crate::engine::linalg::EPS;
use crate::engine::rows::{Folds, Rows};
use crate::engine::runtime;
use crate::errors::{Result, SpaceError, ensure};
use crate::validation::{Errors, weights_within};

/// With fewer rows per control, lowering a common factor's degree costs more than the passes that it saves.
const LEAST_ROWS_PER_CONTROL: f64 = 50.0;
/// Degree elevation is exact only if each simplex's coordinates sum to 1 within this rounding.
const EXACT_DRIFT: f64 = 4.0 * EPS;

/// One fold's fit, and its errors on the rows that it did not see.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub struct FoldFit {
    pub fit: BezierFit,
    pub errors: Errors,
}

/// A space that contains all of `spaces`, where one pass in it is cheaper than a pass in each and
/// degree elevation is exact.
fn common_space(spaces: &[Space], samples: &Samples) -> Option<Space> {
    let highest = |a: Vec<usize>, b: Vec<usize>| a.into_iter().zip(b).map(|(a, b)| a.max(b)).collect();
    let common =
        Space::new(&spaces[0].dimensions(), &spaces.iter().map(Space::degrees).reduce(highest)?).ok()?;
    // The cost of one row, as the basis pass counts it.
    let cost = |space: &Space| (space.size() + 6.0).powi(2);
    let repays = cost(&common) < spaces.iter().map(cost).sum()
        && samples.weights.len() as f64 > LEAST_ROWS_PER_CONTROL * common.size();
    (repays && samples.drift <= EXACT_DRIFT).then_some(common)
}

/// Fits each space to each split's training rows, and scores it on the split's test rows. The result
/// is by space, then by split. A fit that fails numerically is returned like any other.
pub fn cross_validate(
    spaces: &[Space],
    rows: &Rows,
    splits: &[(&[usize], &[usize])],
    options: &FitOptions,
) -> Result<Vec<Vec<FoldFit>>> {
    ensure!(!spaces.is_empty(), SpaceError::NoDegrees);
    for space in spaces {
        ensure!(space.dimensions() == spaces[0].dimensions(), SpaceError::OtherDimensions);
        ControlProblem::check(space, options, rows.count(), rows.y.width(), splits.len())?;
    }
    let samples = Samples::new(&spaces[0], rows)?;
    let (folds, weights) = (Folds::from_splits(rows.count(), splits)?, &samples.weights[..]);
    let train_weights = Folds::training_weights(splits, weights)?;
    let one_by_one = are_extreme(weights);
    let common = common_space(spaces, &samples).filter(|common| {
        !one_by_one
            && ControlProblem::check(common, options, rows.count(), rows.y.width(), splits.len()).is_ok()
    });
    let shared = match &common {
        Some(common) => {
            Some((common.basis()?, BasisFactor::gather(common.basis()?, samples.rows, weights, &folds)?))
        }
        None => None,
    };

    let validate = |space: &Space| {
        let (problem, basis) = (ControlProblem::new(space, options)?, space.basis()?);
        let factors = match &shared {
            Some((common, factors)) => {
                let elevation = common.elevation_from(basis);
                // A rough count of multiply-adds: one matrix product and one QR.
                runtime::map(factors.len(), 3 * common.size().pow(2) * basis.size(), |i| {
                    factors[i].lowered(&elevation)
                })
            }
            None if one_by_one => Vec::new(),
            None => BasisFactor::gather(basis, rows, weights, &folds)?,
        };
        // A rough count of multiply-adds per fold: the SVD of its factor, then each test row's prediction.
        let cost =
            200 * basis.size().pow(2) * basis.size().min(200) + splits[0].1.len() * (200 + 8 * basis.size());
        let fold = |i: usize| {
            let (train, test) = splits[i];
            let fit = match factors.get(i) {
                Some(factor) => problem.solve(factor, train.len(), train_weights[i])?,
                None => problem.fit(rows, &weights_within(train, weights), train.len())?,
            };
            Ok(FoldFit { errors: errors_on(basis, &fit.controls, rows, weights, test), fit })
        };
        runtime::map(splits.len(), cost, fold).into_iter().collect()
    };
    spaces.iter().map(validate).collect()
}
