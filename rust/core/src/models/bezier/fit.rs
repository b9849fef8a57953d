//! The penalised least-squares fit of a Bézier model's controls.

use std::collections::BTreeMap;

use ndarray::{Array1, Array2, ArrayView2, Axis, s};

use super::basis::BernsteinBasis;
use super::basis_pass::{BasisFactor, Samples, are_extreme};
use super::model::Evaluator;
use super::space::Space;
use crate::engine::checked::check_non_negative;
use crate::engine::linalg::{EPS, Svd, singular_values, unit_scale};
use crate::engine::rows::{BLOCK_ROWS, Block, Folds, Picks, Rows};
use crate::engine::runtime;
use crate::engine::solve::Directions;
use crate::errors::{Error, Result, SpaceError, ensure};
use crate::validation::Errors;

/// The penalties, the constraints and the solver's settings.
#[derive(Debug, Clone, Default)]
pub struct FitOptions {
    /// The weight of the controls' sum of squares.
    pub ridge: f64,
    /// The weight of the squared differences between neighbouring controls.
    pub smoothness: f64,
    /// Singular values up to this share of the largest count as zero. `None` is `EPS * max(M, N)`.
    pub rcond: Option<f64>,
    /// Whether to report on the data rows alone even where there are penalty rows.
    pub full_diagnostics: bool,
    /// Controls that are given, by row.
    pub fixed: BTreeMap<usize, Vec<f64>>,
}

/// How a fit ended.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Status {
    /// The least-squares optimum was found.
    Solved,
    /// There was nothing to solve for.
    AllFixed,
    /// The extra SVD of the full diagnostics failed.
    DiagnosticFailure,
    /// A solution or a metric is not finite.
    NumericalFailure,
}

/// What is known of a matrix. `None` is what was not computed.
#[derive(Debug, Clone, Default)]
#[allow(missing_docs)]
pub struct MatrixReport {
    pub shape: (usize, usize),
    pub rank: Option<usize>,
    pub rank_threshold: Option<f64>,
    pub singular_values: Option<Vec<f64>>,
    pub condition_number: Option<f64>,
}

/// A fit's controls, the terms of its objective, and its diagnostics.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub struct BezierFit {
    /// Controls by outputs, row-major.
    pub controls: Vec<f64>,
    pub status: Status,
    pub data_loss: f64,
    pub ridge_penalty: f64,
    pub smoothness_penalty: f64,
    pub weight_sum: f64,
    /// Whether each output's solution is finite. Where it is not, its free controls are 0.
    pub output_success: Vec<bool>,
    /// Each output's root mean square error.
    pub output_errors: Vec<f64>,
    /// Of the free columns with the penalty rows, and without them.
    pub system: MatrixReport,
    pub data: MatrixReport,
}

impl FitOptions {
    fn cutoff(&self, (rows, columns): (usize, usize)) -> f64 {
        match self.rcond {
            None => EPS * rows.max(columns) as f64,
            // As LAPACK's gelsd reads them.
            Some(rcond) if rcond <= 0.0 || rcond >= 1.0 => EPS / 2.0,
            Some(rcond) => rcond,
        }
    }

    fn report(&self, shape: (usize, usize), mut values: Vec<f64>) -> MatrixReport {
        values.resize(shape.0.min(shape.1), 0.0);
        let threshold = values.first().map(|largest| self.cutoff(shape) * largest);
        let rank = values.iter().filter(|&&value| Some(value) > threshold).count();
        let condition =
            |largest: &f64| if rank < shape.1 { f64::INFINITY } else { largest / values[rank - 1] };
        let condition_number = values.first().map(condition);
        MatrixReport {
            shape,
            rank: Some(rank),
            rank_threshold: threshold,
            condition_number,
            singular_values: threshold.map(|_| values),
        }
    }
}

/// The errors of a model on some of the rows.
pub(super) fn errors_on(
    basis: &BernsteinBasis,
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

/// A space and options that suit each other and the machine.
pub(super) struct ControlProblem<'a> {
    pub space: &'a Space,
    options: &'a FitOptions,
    edges: Vec<[usize; 2]>,
}

impl<'a> ControlProblem<'a> {
    pub fn check(
        space: &Space,
        options: &FitOptions,
        rows: usize,
        outputs: usize,
        splits: usize,
    ) -> Result<()> {
        check_non_negative("ridge", options.ridge)?;
        check_non_negative("smoothness", options.smoothness)?;
        check_non_negative("rcond", options.rcond.unwrap_or(0.0))?;
        let size = space.size();
        for (&row, values) in &options.fixed {
            ensure!((row as f64) < size, SpaceError::FixedRow { row, controls: size });
            ensure!(values.len() == outputs, SpaceError::FixedLength { row, found: values.len(), outputs });
            ensure!(
                values.iter().all(|value| value.is_finite()),
                SpaceError::FixedNotFinite { row, values: values.clone() }
            );
        }
        let penalty_rows = [(options.ridge, size), (options.smoothness, space.edge_count())];
        let penalty_rows: f64 =
            penalty_rows.iter().filter(|(weight, _)| *weight > 0.0).map(|(_, rows)| rows).sum();
        let width = size + outputs as f64;
        // A rough count: solving holds about six copies of each factor and of the penalty rows, and two
        // more factors than splits are in use.
        space.require_memory(width * (width.min(rows as f64) * (12 + 6 * splits) as f64 + 6.0 * penalty_rows))
    }

    pub fn new(space: &'a Space, options: &'a FitOptions) -> Result<Self> {
        Ok(Self { space, options, edges: if options.smoothness > 0.0 { space.edges()? } else { Vec::new() } })
    }

    /// The factor's rows over the penalties', in all the controls.
    fn stack(&self, basis: ArrayView2<f64>) -> Array2<f64> {
        let (rows, size) = basis.dim();
        let (smooth, ridge) = (self.options.smoothness.sqrt(), self.options.ridge.sqrt());
        let mut system = Array2::zeros((rows + self.edges.len() + if ridge > 0.0 { size } else { 0 }, size));
        system.slice_mut(s![..rows, ..]).assign(&basis);
        for (i, &[p, q]) in self.edges.iter().enumerate() {
            (system[[rows + i, p]], system[[rows + i, q]]) = (smooth, -smooth);
        }
        system.slice_mut(s![rows + self.edges.len().., ..]).diag_mut().fill(ridge);
        system
    }

    /// Solves a factor that stands for `count` rows of total weight `weight_sum`.
    pub fn solve(&self, factor: &BasisFactor, count: usize, weight_sum: f64) -> Result<BezierFit> {
        let (options, outputs) = (self.options, factor.scales.len());
        let (basis, values) = factor.factor.view().split_at(Axis(1), factor.factor.ncols() - outputs);
        let (rows, size) = basis.dim();
        let free: Vec<_> = (0..size).filter(|k| !options.fixed.contains_key(k)).collect();
        let system = self.stack(basis);
        let shape = (system.nrows() - rows + count, free.len());
        let svd = Svd::new(system.select(Axis(1), &free))?;

        let (mut controls, mut output_errors, mut output_success) =
            (Array2::zeros((size, outputs)), Vec::new(), Vec::new());
        for (j, mut column) in controls.columns_mut().into_iter().enumerate() {
            options.fixed.iter().for_each(|(&k, given)| column[k] = given[j]);
            let largest = column.fold(0.0, |largest: f64, value: &f64| largest.max(value.abs()));
            let scale =
                if largest > 0.0 { factor.scales[j].min(unit_scale(largest)) } else { factor.scales[j] };
            let wanted = &values.column(j) * (scale / factor.scales[j]);
            let mut target: Array1<f64> = -system.dot(&(&column * scale));
            target.slice_mut(s![..rows]).scaled_add(1.0, &wanted);
            let solution = Directions::new(&svd, target.view(), options.cutoff(shape), |_| 0.0).filter(0.0);
            output_success.push(solution.iter().all(|value| (value / scale).is_finite()));
            if output_success[j] {
                free.iter().zip(solution).for_each(|(&k, value)| column[k] = value / scale);
            }
            let residual = basis.dot(&(&column * scale)) - wanted;
            output_errors.push(residual.dot(&residual).sqrt() / scale);
        }

        let mut status = if free.is_empty() { Status::AllFixed } else { Status::Solved };
        let (system, mut data) = (
            options.report(shape, svd.values.to_vec()),
            MatrixReport { shape: (count, free.len()), ..MatrixReport::default() },
        );
        if shape == data.shape {
            data = system.clone();
        } else if options.full_diagnostics || free.is_empty() {
            match singular_values(basis.select(Axis(1), &free)) {
                Ok(values) => data = options.report(data.shape, values),
                Err(Error::Lapack(_)) => status = Status::DiagnosticFailure,
                Err(error) => return Err(error),
            }
        }
        let (smooth, ridge) = (options.smoothness.sqrt(), options.ridge.sqrt());
        let step =
            |&[p, q]: &[usize; 2]| (&controls.row(p) * smooth - &controls.row(q) * smooth).pow2().sum();
        Ok(BezierFit {
            status,
            data_loss: output_errors.iter().fold(0.0, |sum, error| sum + error * error),
            output_errors,
            ridge_penalty: (&controls * ridge).pow2().sum(),
            smoothness_penalty: self.edges.iter().map(step).fold(0.0, |sum, step| sum + step),
            controls: controls.into_raw_vec_and_offset().0,
            weight_sum,
            output_success,
            system,
            data,
        }
        .judged())
    }

    /// Fits to all rows under `weights`, as a problem of `count` rows.
    pub fn fit(&self, rows: &Rows, weights: &[f64], count: usize) -> Result<BezierFit> {
        let basis = self.space.basis()?;
        let factor = BasisFactor::gather(basis, rows, weights, &Folds::WHOLE)?.remove(0);
        let mut fit = self.solve(&factor, count, weights.iter().sum())?;
        if are_extreme(weights) {
            // A row too light to move the fit can still carry most of the loss.
            let all: Vec<_> = (0..weights.len()).collect();
            fit.data_loss = errors_on(basis, &fit.controls, rows, weights, &all).mse * rows.y.width() as f64;
        }
        Ok(fit.judged())
    }
}

impl BezierFit {
    /// Minimises the weighted mean squared distance to the values, plus the penalties.
    pub fn new(space: &Space, rows: &Rows, options: &FitOptions) -> Result<Self> {
        ControlProblem::check(space, options, rows.count(), rows.y.width(), 0)?;
        let samples = Samples::new(space, rows)?;
        runtime::plan(1);
        ControlProblem::new(space, options)?.fit(rows, &samples.weights, rows.count())
    }

    /// The sum of the three terms.
    pub fn objective(&self) -> f64 {
        self.data_loss + self.ridge_penalty + self.smoothness_penalty
    }

    fn judged(mut self) -> Self {
        if !self.objective().is_finite() || self.output_success.contains(&false) {
            self.status = Status::NumericalFailure;
        }
        self
    }
}
