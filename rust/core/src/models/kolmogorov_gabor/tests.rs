//! The kernel against the polynomial that it sums, and the gradients against finite differences.

use itertools::Itertools;
use ndarray::{Array1, Array2};

use super::basis::Basis;
use super::evidence::{Evidence, EvidenceBlock};
use super::exact::factorise_with_jitter;
use super::hyperprior::Hyperprior;
use super::kernel::Kernel;
use super::observations::{Observation, in_random_order, sample_rows_of};
use super::points::Points;
use super::start::bare_kernel;
use crate::engine::linalg::Symmetric;
use crate::engine::rows::{Rows, scramble};
use crate::inputs::TargetDomain;
use crate::models::pursuit::{LinearFits, Loss, Prepared, Training};

fn uniform(seed: usize) -> f64 {
    scramble(seed as u64) as f64 / u64::MAX as f64
}

/// A weighted table with a skewed column, gaps, an indicator, and two readings at some sites.
fn start(rows: usize) -> (Prepared, Vec<Observation>, Kernel, Hyperprior) {
    let x = Array2::from_shape_fn((rows, 4), |(i, j)| match (j, uniform(4 * (i % (rows - 9)) + j)) {
        (1, value) => (6.0 * value).exp(),
        (2, value) if value < 0.2 => f64::NAN,
        (3, value) => value.round(),
        (_, value) => value,
    });
    let y = Array1::from_shape_fn(rows, |i| (5.0 * x[[i, 0]]).sin() * x[[i, 3]] + 0.3 * uniform(9000 + i));
    let weights = Array1::from_shape_fn(rows, |i| 0.5 + uniform(7000 + i));
    let table = Rows::new(x.view(), y.view()).unwrap().weighted(weights.view()).unwrap();
    let prepared = Prepared::new(&table, TargetDomain::Any).unwrap();
    let mut training = Training::new(&prepared, 0, Loss::SquaredError, 0, 4).unwrap();
    let linear =
        LinearFits::new(&mut training, &prepared.inputs, &prepared.sample, &prepared.levels).unwrap();
    let (kernel, observations) =
        (bare_kernel(&prepared, &training, &linear, None), in_random_order(&training, 0));
    let points = Points::of_sample(&kernel, &prepared.sample, &sample_rows_of(&observations));
    (prepared, observations, kernel.clone(), Hyperprior::new(kernel, &points, 0.5, true, true))
}

fn parameters(prior: &Hyperprior) -> Vec<f64> {
    prior.means.iter().enumerate().map(|(i, mean)| mean + uniform(500 + i) - 0.5).collect()
}

#[test]
fn the_kernel_is_the_sum_over_every_term_of_the_polynomial() {
    let (prepared, observations, _, prior) = start(37);
    let mut kernel = prior.variances(&parameters(&prior), 0.0).kernel;
    for column in &mut kernel.columns {
        column.variances.truncate(4);
        (column.rough, column.main, column.main_rough) = (0.0, 0.0, 0.0);
    }
    kernel.scale_linear(0.0);
    let points = Points::of_sample(&kernel, &prepared.sample, &sample_rows_of(&observations));
    let matrix = kernel.matrix(&points, &points.weighted(&kernel)).unwrap();

    // A term takes from each column the constant, or one function with its variance.
    let choices = kernel
        .with_slots()
        .map(|(column, first)| (first..).zip(column.variances.clone()).map(Some).chain([None]).collect_vec());
    let terms =
        choices.multi_cartesian_product().map(|term| term.into_iter().flatten().collect_vec()).collect_vec();
    assert_eq!(terms.len(), 5 * 5 * 5 * 2);
    for (a, b) in (0..points.count).cartesian_product(0..points.count) {
        let of_term = |term: &Vec<(usize, f64)>| {
            term.iter()
                .map(|&(slot, variance)| variance * points.value(a, slot) * points.value(b, slot))
                .product::<f64>()
        };
        let sum = kernel.product * terms.iter().map(of_term).sum::<f64>();
        assert!((matrix[[a, b]] - sum).abs() < 1e-12 * (1.0 + sum.abs()), "{a} {b}");
    }
}

#[test]
fn the_rough_kernel_is_a_centred_exponential_of_the_ranks() {
    let (prepared, observations, mut kernel, _) = start(30);
    (kernel.columns[0].main_rough, kernel.product) = (1.0, 0.0);
    kernel.scale_linear(0.0);
    let (rows, Basis::Number(number)) = (sample_rows_of(&observations), &kernel.columns[0].basis) else {
        panic!()
    };
    let ranks = rows
        .iter()
        .map(|&row| number.along_knots(&number.ranks, prepared.sample.column(0)[row])[0])
        .collect_vec();
    let points = Points::of_sample(&kernel, &prepared.sample, &rows);
    let (matrix, diagonal) =
        (kernel.matrix(&points, &points.weighted(&kernel)).unwrap(), kernel.diagonal(&points));
    let near = |a: f64, b: f64| (-6.0 * (a - b).abs()).exp();
    let average =
        |of: &dyn Fn(f64) -> f64| (0..500).map(|i| of((f64::from(i) + 0.5) / 500.0) / 500.0).sum::<f64>();
    let mean = |a: f64| average(&|b| near(a, b));
    let overall = average(&mean);
    for (a, b) in (0..rows.len()).cartesian_product(0..rows.len()) {
        assert!(
            (matrix[[a, b]] - near(ranks[a], ranks[b]) + mean(ranks[a]) * mean(ranks[b]) / overall).abs()
                < 1e-4
        );
        assert!((matrix[[a, a]] - diagonal[a]).abs() < 1e-14);
    }
}

#[test]
fn the_gradient_of_the_evidence_matches_finite_differences() {
    let (prepared, observations, kernel, prior) = start(75);
    let block = |rows: &[Observation]| EvidenceBlock::new(&kernel, &prepared.sample, rows.to_vec()).unwrap();
    let mut blocks = observations.chunks(42).map(block).collect_vec();
    for error_share in [0.0, 0.7] {
        let mut at = |position: Vec<f64>| {
            let variances = prior.variances(&position, 0.0);
            prior.objective(
                position,
                &variances,
                Evidence::new(&mut blocks, &variances, error_share).unwrap().as_ref(),
            )
        };
        let centre = at(parameters(&prior));
        for (place, pull) in centre.pull.iter().enumerate() {
            let [below, above] = [-1e-5, 1e-5].map(|step| {
                let mut position = centre.position.clone();
                position[place] += step;
                at(position).value
            });
            assert!(
                ((below - above) / 4e-5 - pull).abs() < 1e-5 * (1.0 + pull.abs()),
                "{place} {error_share}"
            );
        }
    }
}

#[test]
fn a_failed_factorisation_is_never_returned() {
    let matrix = |off_diagonal: f64| {
        move |jitter: f64| {
            let mut matrix = Symmetric::zeros(400);
            (0..400).for_each(|row| *matrix.entry(row, row) = 1.0 + jitter);
            *matrix.entry(399, 3) = off_diagonal;
            Ok(matrix)
        }
    };
    assert!(factorise_with_jitter(1e-12, matrix(1.0 + 1e-7)).is_ok());
    assert!([2.5, f64::NAN].iter().all(|&value| factorise_with_jitter(1e-12, matrix(value)).is_err()));
}
