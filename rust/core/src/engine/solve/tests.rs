//! The solver, against the SVD of all the rows in the user's own columns.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, array, s};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::engine::linalg::{Factor, Svd};
use crate::engine::rows::scramble;

/// Seeded values between -1 and 1.
fn random(rows: usize, width: usize, seed: u64) -> Array2<f64> {
    let value = |(i, j)| scramble(seed.wrapping_add((i * width + j) as u64)) as i64 as f64;
    Array2::from_shape_fn((rows, width), value) / i64::MAX as f64
}

/// The problem whose target is the last column of `table`.
fn problem(table: &Array2<f64>, ridge: f64, units: Units) -> LeastSquares {
    let (count, width) = table.dim();
    let factor = Factor::of_rows(width, table.iter().copied().collect());
    LeastSquares { factor, noise: vec![1e-13; width - 1], count, ridge, rcond: None, units }
}

/// The textbook solution and rank, without singular values below `cutoff` times the largest.
fn reference(a: Array2<f64>, b: ArrayView1<f64>, ridge: f64, cutoff: f64) -> (Array1<f64>, usize) {
    let (mut solution, svd) = (Array1::zeros(a.ncols()), Svd::new(a).unwrap());
    let rank = svd.values.iter().filter(|&&value| value > cutoff * svd.values[0]).count();
    for (i, value) in svd.values.iter().enumerate().take(rank) {
        solution.scaled_add(svd.u.column(i).dot(&b) * value / (value * value + ridge), &svd.vt.row(i));
    }
    (solution, rank)
}

/// Each kind of units, with its `N⁻¹`.
fn all_units(size: usize, seed: u64) -> [(Units, Array2<f64>); 3] {
    let diagonal = random(1, size, seed).row(0).mapv(|value| 10f64.powf(value));
    // The inverse of a matrix with 1 on its diagonal and -1/2 just above holds the powers of 1/2.
    let upper = |entry: &dyn Fn(i32, i32) -> f64| {
        Array2::from_shape_fn(
            (size, size),
            |(i, k)| if i <= k { entry((k - i) as i32, k as i32) } else { 0.0 },
        )
    };
    let triangle = |matrix: Array2<f64>| Factor::triangle(size, matrix.into_iter().collect());
    let triangular = Units::Triangular {
        to_user: triangle(upper(&|gap, _| [1.0, -0.5, 0.0][gap.min(2) as usize])),
        to_scaled: triangle(upper(&|gap, k| 0.5f64.powi(gap) / 3f64.powi(k + 1))),
        growth: 3.0,
    };
    [
        (Units::Same, Array2::eye(size)),
        (Units::Diagonal(diagonal.to_vec()), Array2::from_diag(&diagonal.recip())),
        (triangular, upper(&|gap, _| 0.5f64.powi(gap))),
    ]
}

#[track_caller]
fn assert_close(found: &[f64], expected: &Array1<f64>) {
    let error = &ArrayView1::from(found) - expected;
    assert!(error.dot(&error) <= 1e-16 * (1.0 + expected.dot(expected)), "{found:?} is not {expected}");
}

/// Compares the solution on each number of leading columns with the reference.
fn check(table: &Array2<f64>, problem: &LeastSquares, inverse: ArrayView2<f64>) {
    let (solver, last) = (problem.solver(), table.ncols() - 1);
    for size in 1..=last {
        let inverse = inverse.slice(s![..size, ..size]);
        let (columns, cutoff) = (table.slice(s![.., ..size]).dot(&inverse), problem.rcond.unwrap_or(1e-11));
        let (user, rank) = reference(columns, table.column(last), problem.ridge, cutoff);
        let solution = solver.solve(size).unwrap();
        assert_eq!(solution.rank, rank);
        let is_plain = problem.ridge == 0.0 && problem.rcond.is_none();
        if is_plain && rank < size && matches!(problem.units, Units::Triangular { .. }) {
            // Here only the fit is promised, and not the least norm.
            let columns = table.slice(s![.., ..size]);
            let fitted = columns.dot(&Array1::from(solution.coefficients));
            assert_close(&fitted.to_vec(), &columns.dot(&inverse.dot(&user)));
        } else {
            assert_close(&solution.coefficients, &inverse.dot(&user));
        }
    }
}

fn shapes() -> impl Strategy<Value = (usize, usize)> {
    (prop_oneof![1usize..12, 255usize..258], 1usize..11)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// The middle column is as drawn, zero, or a multiple of the first.
    #[test]
    fn ridge_and_least_norm_match_the_svd_in_any_units((rows, size) in shapes(), seed: u64) {
        for (multiple, ridge) in itertools::iproduct!([None, Some(0.0), Some(2.0)], [0.0, 1e-3, 50.0]) {
            let mut table = random(rows, size + 1, seed);
            if let Some(multiple) = multiple {
                let column = &table.column(0) * multiple;
                table.column_mut(size / 2).assign(&column);
            }
            for (units, inverse) in all_units(size, !seed) {
                check(&table, &problem(&table, ridge, units), inverse.view());
            }
        }
    }

    #[test]
    fn rcond_cuts_the_directions_of_the_users_columns((rows, size) in shapes(), rcond in 0.01..0.9, seed: u64) {
        let table = random(rows, size + 1, seed);
        for (ridge, (units, inverse)) in itertools::iproduct!([0.0, 0.5], all_units(size, !seed)) {
            let problem = LeastSquares { rcond: Some(rcond), ..problem(&table, ridge, units) };
            check(&table, &problem, inverse.view());
        }
    }

    /// Any `rcond` forces the SVD, and one of 0 drops nothing more.
    #[test]
    fn back_substitution_equals_the_svd_route(rows in 20usize..300, size in 1usize..11, seed: u64) {
        let table = random(rows, size + 1, seed);
        for (ridge, (units, _)) in itertools::iproduct!([0.0, 0.5], all_units(size, !seed)) {
            let direct = problem(&table, ridge, units.clone());
            let by_svd = LeastSquares { rcond: Some(0.0), ..problem(&table, ridge, units) };
            let expected = Array1::from(by_svd.solver().solve(size).unwrap().coefficients);
            assert_close(&direct.solver().solve(size).unwrap().coefficients, &expected);
            if ridge == 0.0 {
                assert_close(&direct.factor.back_substitute(size, size), &expected);
            }
        }
    }
}

#[test]
fn a_direction_is_dropped_below_its_noise_or_the_relative_cutoff() {
    let cases = [(1e-6, 0.9e-6, 3, 2), (1e-6, 1.1e-6, 3, 1), (1e-13, 0.0, 400, 2), (1e-13, 0.0, 500, 1)];
    for (small, noise, count, rank) in cases {
        let table = array![[1.0, 0.0, 3.0], [0.0, small, small], [0.0, 0.0, 1.0]];
        let problem = LeastSquares { noise: vec![0.0, noise], count, ..problem(&table, 0.0, Units::Same) };
        let solution = problem.solver().solve(2).unwrap();
        assert_eq!(solution.rank, rank);
        assert_close(&solution.coefficients, &array![3.0, (rank - 1) as f64]);
    }
}
