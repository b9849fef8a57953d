//! Seeded properties of the public interface.

use std::ops::Range;

use eikg_core::{
    Error, Folds, Options, Predict, Regressor, RegressorSearch, Rows, Scoring, Search, Settings, run,
};
use ndarray::{Array1, Array2, Axis, ShapeBuilder};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn tables() -> impl Strategy<Value = (Array2<f64>, Array1<f64>)> {
    (60usize..700, 1usize..12).prop_flat_map(|(rows, width)| {
        prop::collection::vec(-2.0..2.0, rows * (width + 1)).prop_map(move |mut values| {
            let noise = Array1::from(values.split_off(rows * width));
            let x = Array2::from_shape_vec((rows, width), values).unwrap();
            let y = x.sum_axis(Axis(1)).mapv(|z: f64| z + 0.2 * z * z) + 0.1 * noise;
            (x, y)
        })
    })
}

fn fitted_values(x: &Array2<f64>, y: &Array1<f64>, degree: usize) -> Array1<f64> {
    let model = Regressor::fit(
        &Rows::new(x.view(), y.view()).unwrap(),
        degree,
        &Settings { bounded: false, ..Settings::default() },
    );
    model.unwrap().predict(&x.view().into()).unwrap().into()
}

fn largest(values: Array1<f64>) -> f64 {
    values.fold(0.0, |largest, value| if value.abs() <= largest { largest } else { value.abs() })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn linear_residuals_are_orthogonal_to_the_columns((x, y) in tables()) {
        let residuals = &y - &fitted_values(&x, &y, 1);
        prop_assert!(largest(x.t().dot(&residuals)) < 1e-9 && residuals.sum().abs() < 1e-9);
    }

    #[test]
    fn memory_order_changes_no_bit((x, y) in tables(), degree in 1usize..10) {
        let mut by_columns = Array2::zeros(x.dim().f());
        by_columns.assign(&x);
        prop_assert_eq!(fitted_values(&x, &y, degree), fitted_values(&by_columns, &y, degree));
    }

    /// The copy also forces the Householder route and the SVD, so this compares the two routes.
    #[test]
    fn a_repeated_column_changes_nothing((x, y) in tables(), degree in 1usize..6) {
        let repeated = ndarray::concatenate![Axis(1), x, x.column(0).insert_axis(Axis(1))];
        prop_assert!(largest(fitted_values(&x, &y, degree) - fitted_values(&repeated, &y, degree)) < 1e-10);
    }

    #[test]
    fn listed_folds_equal_contiguous_ones((x, y) in tables(), count in 2usize..7) {
        let rows = Rows::new(x.view(), y.view()).unwrap();
        let split = |test: Range<usize>| (0..y.len()).partition::<Vec<_>, _>(|row| !test.contains(row));
        // Giving every split twice makes the folds overlap, which takes the general route.
        let splits: Vec<_> = Folds::runs(y.len(), count).map(split).collect();
        let twice: Vec<_> = splits.iter().chain(&splits).map(|(train, test)| (&train[..], &test[..])).collect();
        let held_out = |folds: Folds| {
            let settings = Settings::default();
            let search = Search { max_degree: 3, scoring: Scoring::R2, folds: &folds, settings };
            Array1::from(RegressorSearch::fit(&rows, &search).unwrap().1.unwrap())
        };
        let difference = held_out(Folds::contiguous(y.len(), count).unwrap())
            - held_out(Folds::from_splits(y.len(), &twice).unwrap());
        prop_assert!(largest(difference) < 1e-10);
    }
}

#[test]
fn an_observer_cancels_the_work() {
    let x = Array2::from_shape_fn((5000, 3), |(i, j)| ((i * (j + 2)) % 17) as f64);
    let rows = Rows::new(x.view(), x.column(0)).unwrap();
    let options = Options { threads: None, observer: Some(Box::new(|_| std::ops::ControlFlow::Break(()))) };
    let outcome = run(options, || {
        (0..1_000_000).try_for_each(|_| Regressor::fit(&rows, 2, &Settings::default()).map(drop))
    });
    assert_eq!(outcome, Err(Error::Cancelled));
}
