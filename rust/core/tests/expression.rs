//! Every tuned `predict` agrees with the interpreter of its model's expression.

use eikg_core::bezier::{Bezier, BezierSettings, Space};
use eikg_core::{
    Cascade, CascadeSearch, ColumnKind, Combinations, Dictionary, Folds, KolmogorovGabor,
    KolmogorovGaborSettings, Loss, Model, Pursuit, PursuitSettings, Regressor, RegressorSearch, Rows, Saved,
    Scoring, SearchSettings, Settings, Stack, Table,
};
use ndarray::{Array1, Array2, Axis};

fn models(x: &Array2<f64>, y: &Array1<f64>, bounded: bool) -> Vec<Model> {
    let (rows, folds) = (Rows::new(x.view(), y.view()).unwrap(), Folds::contiguous(y.len(), 4).unwrap());
    let settings = Settings { bounded, ..Settings::default() };
    let search = SearchSettings { max_degree: 4, scoring: Scoring::R2, folds: &folds, settings };
    let pairs = Combinations { min_size: 2, max_size: 2, max_candidates: 9, top_k: 2 };
    let two_targets = ndarray::stack![Axis(1), *y, y.mapv(f64::sin)];
    let bezier = |in_simplex, space: Space| {
        let settings = BezierSettings {
            bounds: Some(vec![[-9.0, 40.0]; 3]),
            in_simplex,
            ridge: 0.0,
            smoothness: 0.0,
            bounded,
        };
        Model::Bezier(
            Bezier::fit(&Rows::new(x.view(), two_targets.view()).unwrap(), &space, &settings).unwrap(),
        )
    };
    vec![
        Model::Regressor(Regressor::fit(&rows, 5, &settings).unwrap()),
        Model::RegressorSearch(RegressorSearch::fit(&rows, &search).unwrap().0),
        Model::Cascade(Cascade::fit(&rows, &[2, 1, 2], &settings).unwrap()),
        Model::CascadeSearch(CascadeSearch::fit(&rows, 2, &search).unwrap()),
        Model::Stack(Stack::fit(&rows, &pairs, &search).unwrap().0),
        Model::Pursuit(
            Pursuit::fit(&rows, &PursuitSettings { members: 2, bounded, ..Default::default() }).unwrap(),
        ),
        bezier(true, Space::new(&[3], &[2]).unwrap()),
        bezier(false, Space::new(&[1, 1, 1], &[2, 0, 1]).unwrap()),
    ]
}

/// Unoptimised, this fit takes seconds, so it gets only the first rows.
fn kolmogorov_gabor(x: &Array2<f64>, y: &Array1<f64>) -> Model {
    let two_targets = ndarray::stack![Axis(1), *y, y.mapv(f64::sin)];
    let rows = Rows::new(x.slice(ndarray::s![..70, ..]), two_targets.slice(ndarray::s![..70, ..])).unwrap();
    let model = KolmogorovGabor::fit(&rows, &KolmogorovGaborSettings::default()).unwrap();
    assert!(model.centre_count() > 0);
    Model::KolmogorovGabor(model)
}

fn assert_agree(model: &Model, x: &Array2<f64>) {
    let (expression, predicted) =
        (model.expression().unwrap(), model.predictor().predict(&x.view().into()).unwrap());
    let interpreted: Vec<_> =
        x.rows().into_iter().flat_map(|row| expression.evaluate(&row.to_vec())).collect();
    assert_eq!(predicted.len(), interpreted.len());
    for (tuned, plain) in predicted.iter().zip(interpreted) {
        assert!((tuned - plain).abs() <= 1e-9 * (1.0 + plain.abs()), "{tuned} against {plain} in {model:?}");
    }
}

fn assert_intervals_agree(model: &Model, x: &Array2<f64>) {
    let Ok(expression) = model.interval_expression(0.8) else { return assert!(model.residuals().is_none()) };
    let outputs = model.predictor().outputs();
    let mut ends = vec![0.0; 2 * outputs * x.nrows()];
    model.intervals_into(&x.view().into(), 0.8, ends.as_mut_slice().into()).unwrap();
    let interpreted =
        x.rows().into_iter().flat_map(|row| expression.evaluate(&row.to_vec()).split_off(outputs));
    for (tuned, plain) in ends.iter().zip(interpreted) {
        assert!((tuned - plain).abs() <= 1e-7 * (1.0 + plain.abs()), "{tuned} against {plain}");
    }
}

#[test]
fn fitted_models_agree_near_and_far_from_their_data() {
    for seed in 1..4 {
        let wave = |i: usize, j: usize| ((i * i * (j + seed)) as f64).sin();
        let x = Array2::from_shape_fn(
            (203, 3),
            |(i, j)| if j == 0 { (3.0 * wave(i, j)).exp() } else { wave(i, j) },
        );
        let y = Array1::from_shape_fn(203, |i| {
            (wave(i, 0) + wave(i, 1)).exp() + wave(i, 2).powi(2) + 0.3 * wave(i, 9)
        });
        let others = [true, false].into_iter().flat_map(|bounded| models(&x, &y, bounded));
        for model in others.chain([kolmogorov_gabor(&x, &y)]) {
            for distance in [1.0, -3.0, 30.0] {
                assert_agree(&model, &(&x * distance));
                assert_intervals_agree(&model, &(&x.slice(ndarray::s![..20, ..]) * distance));
            }
            if matches!(model, Model::Pursuit(_) | Model::Bezier(_)) {
                assert_agree(&model, &(&x * 1e200));
            }
        }
    }
}

#[test]
fn raw_tables_and_log_links_agree() {
    let texts = ["oak", "elm", "ash", "never seen"];
    let raw = |x: &Array2<f64>, work: &mut dyn FnMut(Table)| {
        let levels = Dictionary::new(texts.map(String::from).to_vec(), false);
        let kinds = [ColumnKind::Number, ColumnKind::Levels(levels), ColumnKind::Number];
        work(Table::from(x.view()).with_kinds(kinds.into()).unwrap());
    };
    // The first column has gaps and a code for them. Only the new rows have the last level, and other gaps.
    let cell = |(i, j): (usize, usize)| match (j, i % 11) {
        (0, 0) => f64::NAN,
        (0, 1) => -999.0,
        (_, 2) if i >= 300 => f64::NAN,
        (1, _) => (i % if i < 300 { 3 } else { 4 }) as f64,
        _ => ((i * i * (j + 1)) as f64).sin(),
    };
    let (x, new) = (Array2::from_shape_fn((300, 3), cell), Array2::from_shape_fn((400, 3), cell));
    let y =
        Array1::from_shape_fn(300, |i| (x[[i, 1]] * x[[i, 2]]).exp() + x[[i, 0]].clamp(-1.0, 1.0).max(0.0));
    for loss in [Loss::SquaredError, Loss::Poisson, Loss::Gamma] {
        raw(&x, &mut |table| {
            let settings = PursuitSettings { terms: Some(3), loss, ..Default::default() };
            let model =
                Model::Pursuit(Pursuit::fit(&Rows::new(table, y.view()).unwrap(), &settings).unwrap());
            let expression = model.expression().unwrap();
            raw(&new, &mut |table| {
                for (row, tuned) in new.rows().into_iter().zip(model.predictor().predict(&table).unwrap()) {
                    let level = (row[1] >= 0.0).then(|| texts[row[1] as usize]);
                    let plain = expression.evaluate_raw(&row.to_vec(), &[None, level, None])[0];
                    assert!((tuned - plain).abs() <= 1e-9 * (1.0 + plain.abs()), "{loss:?} at {row}");
                }
            });
        });
    }
}

#[test]
fn saved_models_of_every_version_agree() {
    let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures");
    let read = |name: &str| std::fs::read_to_string(format!("{fixtures}/{name}.json")).unwrap();
    let cases: serde_json::Map<_, _> = serde_json::from_str(&read("predictions")).unwrap();
    for (name, case) in cases {
        let rows: Vec<Vec<f64>> = serde_json::from_value(case["rows"].clone()).unwrap();
        let x = Array2::from_shape_vec((rows.len(), rows[0].len()), rows.concat()).unwrap();
        assert_agree(&Saved::from_json(&read(&name)).unwrap().model, &x);
    }
}
