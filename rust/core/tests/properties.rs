//! Seeded properties of the public interface.

use std::ops::Range;

use eikg_core::{
    Accumulator, Cascade, CascadeSearch, Combinations, Driver, Error, Folds, Options, Predict, Pursuit,
    PursuitSettings, Regressor, RegressorSearch, Remote, Rows, Scoring, SearchSettings, Settings, Stack, run,
};
use ndarray::{Array1, Array2, Axis, ShapeBuilder, s};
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
            let search = SearchSettings { max_degree: 3, scoring: Scoring::R2, folds: &folds, settings };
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

fn wavy_table(rows: usize) -> (Array2<f64>, Array1<f64>) {
    let x = Array2::from_shape_fn((rows, 4), |(i, j)| ((i * i * (j + 1)) as f64).sin());
    let y = x.sum_axis(Axis(1)).mapv(|z: f64| z + 0.3 * z * z) + x.column(0).mapv(|v| (40.0 * v).cos());
    (x, y)
}

/// A driver that takes `x` and `y` in batches of 70 rows.
fn in_batches<'a>(x: &'a Array2<f64>, y: &'a Array1<f64>) -> impl Driver + 'a {
    let send = move |request: &[u8], _| {
        let mut accumulator = Accumulator::new(request)?;
        for (index, (x, y)) in
            x.axis_chunks_iter(Axis(0), 70).zip(y.axis_chunks_iter(Axis(0), 70)).enumerate()
        {
            accumulator.add(&Rows::new(x, y)?, 70 * index)?;
        }
        Ok(accumulator.summary())
    };
    Remote { width: x.ncols(), targets: 1, send }
}

fn search(folds: &Folds) -> SearchSettings<'_> {
    SearchSettings {
        max_degree: 3,
        scoring: Scoring::NegMeanSquaredError,
        folds,
        settings: Settings::default(),
    }
}

const PAIRS: Combinations = Combinations { min_size: 2, max_size: 2, max_candidates: 10, top_k: 2 };

#[test]
fn batches_follow_shuffled_and_listed_folds() {
    let (x, y) = wavy_table(300);
    let order: Vec<_> = (0..300).map(|row| row * 7 % 300).collect();
    let listed =
        Folds::from_splits(300, &[(&order[..200], &order[220..]), (&order[90..], &order[..50])]).unwrap();
    let (rows, batches) = (Rows::new(x.view(), y.view()).unwrap(), in_batches(&x, &y));
    for folds in [Folds::shuffled(&order, 3).unwrap(), Folds::shuffled(&order, 150).unwrap(), listed.clone()]
    {
        let here = RegressorSearch::fit(&rows, &search(&folds)).unwrap().0.scores.fold_scores(2);
        let there = RegressorSearch::fit(&batches, &search(&folds)).unwrap().0.scores.fold_scores(2);
        assert!(largest(Array1::from(here) - Array1::from(there)) < 1e-10);
    }
    let folds = Folds::shuffled(&order, 150).unwrap();
    let here = Stack::fit(&rows, &PAIRS, &search(&folds)).unwrap().0.predict(&x.view().into()).unwrap();
    let there = Stack::fit(&batches, &PAIRS, &search(&folds)).unwrap().0.predict(&x.view().into()).unwrap();
    assert!(largest(Array1::from(here) - Array1::from(there)) < 1e-10);
    assert!(Stack::fit(&batches, &PAIRS, &search(&listed)).is_err());
}

#[test]
fn a_second_target_is_refused_and_not_read_as_a_feature() {
    let (x, y) = wavy_table(60);
    let (rows, folds) =
        (Rows::new(x.view(), x.slice(s![.., ..2])).unwrap(), Folds::contiguous(60, 3).unwrap());
    let errors = [
        Regressor::fit(&rows, 2, &Settings::default()).err(),
        RegressorSearch::fit(&rows, &search(&folds)).err(),
        Cascade::fit(&rows, &[1, 2], &Settings::default()).err(),
        CascadeSearch::fit(&rows, 2, &search(&folds)).err(),
        Stack::fit(&rows, &PAIRS, &search(&folds)).err(),
        Pursuit::fit(&rows, &PursuitSettings::default()).err(),
    ];
    assert!(errors.iter().all(|error| error.as_ref().unwrap().to_string().contains("exactly one column")));

    let send = |request: &[u8], _| Accumulator::new(request)?.add(&rows, 0).map(|_| Vec::new());
    let error = Regressor::fit(&Remote { width: 4, targets: 1, send }, 2, &Settings::default()).unwrap_err();
    assert!(error.to_string().contains("y has 2 columns"));
    let (rows, folds) = (Rows::new(x.view(), y.view()).unwrap(), Folds::contiguous(70, 3).unwrap());
    assert!(RegressorSearch::fit(&rows, &search(&folds)).is_err());
}
