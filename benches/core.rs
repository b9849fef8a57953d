//! Criterion benches of the core, with no Python. Run `cargo bench` after `make setup`.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use eikg_core::{
    Cascade, CascadeSearch, Combinations, Folds, Loss, Predict, Pursuit, PursuitSettings, Regressor,
    RegressorSearch, Rows, Scoring, SearchSettings, Settings, Stack,
};
use ndarray::{Array1, Array2, Axis, s};

/// Roughly normal features, and a noisy quadratic of their sum.
fn data(rows: usize, width: usize) -> (Array2<f64>, Array1<f64>) {
    let mut state = 1u64;
    let mut uniform = move || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 11) as f64 / (1u64 << 53) as f64 - 0.5
    };
    let x = Array2::from_shape_simple_fn((rows, width), || 2.0 * (uniform() + uniform() + uniform()));
    let y = x.sum_axis(Axis(1)).mapv(|z| z + 0.1 * z * z + uniform());
    (x, y)
}

/// Times `work` on a table of each shape, as `name/rowsxcolumns`.
fn bench<T>(
    c: &mut Criterion,
    name: &str,
    shapes: &[(usize, usize)],
    collinear: bool,
    work: impl Fn(&Rows) -> T,
) {
    let mut group = c.benchmark_group(name);
    for &(rows, width) in shapes {
        let (mut x, y) = data(rows, width);
        if collinear {
            let sum = &x.column(0) + &x.column(1);
            x.column_mut(width - 1).assign(&sum);
        }
        let table = Rows::new(x.view(), y.view()).unwrap();
        group.throughput(Throughput::Elements(rows as u64));
        group.bench_function(format!("{rows}x{width}"), |b| b.iter(|| work(&table)));
    }
}

fn search<T>(rows: &Rows, work: impl Fn(&SearchSettings) -> T) -> T {
    let folds = Folds::contiguous(rows.count(), 5).unwrap();
    work(&SearchSettings {
        max_degree: 6,
        scoring: Scoring::NegMeanSquaredError,
        folds: &folds,
        settings: Settings::default(),
    })
}

fn regressors(c: &mut Criterion) {
    let fit = |degree, ridge| {
        move |rows: &Rows| Regressor::fit(rows, degree, &Settings { ridge, ..Settings::default() }).unwrap()
    };
    bench(c, "fit", &[(1_000, 10), (100_000, 20), (50_000, 200)], false, fit(2, 0.0));
    // With a dependent column, the rows go through Householder QR and the solver through the SVD.
    bench(c, "solver_svd_ridge", &[(100, 20), (400, 100), (100_000, 20)], true, fit(1, 1e-3));
    bench(c, "powers_by_moments", &[(100_000, 1)], false, fit(6, 0.0));
    bench(c, "powers_by_qr", &[(100_000, 1)], false, fit(12, 0.0));
    bench(c, "degree_search", &[(1_000, 10), (100_000, 20)], false, |rows| {
        search(rows, |search| RegressorSearch::fit(rows, search).unwrap())
    });

    let (x, y) = data(100_000, 20);
    let model = fit(2, 0.0)(&Rows::new(x.view(), y.view()).unwrap());
    c.bench_function("predict/100000x20", |b| b.iter(|| model.predict(&x.view().into()).unwrap()));
}

fn networks(c: &mut Criterion) {
    let settings = Settings { ridge: 1e-8, ..Settings::default() };
    bench(c, "cascade_fit", &[(100_000, 20)], false, |rows| {
        Cascade::fit(rows, &[2, 2, 2], &settings).unwrap()
    });
    bench(c, "cascade_search", &[(20_000, 20)], false, |rows| {
        search(rows, |search| CascadeSearch::fit(rows, 3, search).unwrap())
    });
    let pairs = Combinations { min_size: 2, max_size: 2, max_candidates: 1000, top_k: 5 };
    bench(c, "candidate_loop", &[(1_000, 10), (10_000, 20)], false, |rows| {
        search(rows, |search| Stack::fit(rows, &pairs, &SearchSettings { settings, ..*search }).unwrap().0)
    });

    let (x, y) = data(100_000, 20);
    let model = Cascade::fit(&Rows::new(x.view(), y.view()).unwrap(), &[2, 2, 2], &settings).unwrap();
    c.bench_function("cascade_predict/100000x20", |b| b.iter(|| model.predict(&x.view().into()).unwrap()));
}

fn pursuit(c: &mut Criterion) {
    // A fixed number of steps, so that the time is that of the kernels and not of the stopping rule.
    let settings = PursuitSettings { max_steps: 4, tolerance: 0.0, ..PursuitSettings::default() };
    bench(c, "pursuit_fit", &[(300, 5), (5_000, 10), (500, 300)], false, |rows| {
        Pursuit::fit(rows, &settings).unwrap()
    });

    let (x, y) = data(100_000, 20);
    let counts = y.mapv(|value| (value / 10.0).exp().round());
    let first = Rows::new(x.slice(s![..2_000, ..]), counts.slice(s![..2_000])).unwrap();
    let poisson = PursuitSettings { loss: Loss::Poisson, ..settings };
    c.bench_function("pursuit_poisson_fit/2000x20", |b| b.iter(|| Pursuit::fit(&first, &poisson).unwrap()));
    let model = Pursuit::fit(&first, &PursuitSettings { terms: Some(16), ..settings }).unwrap();
    c.bench_function("pursuit_predict/100000x20", |b| b.iter(|| model.predict(&x.view().into()).unwrap()));
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(20)
        .warm_up_time(std::time::Duration::from_millis(300))
        .measurement_time(std::time::Duration::from_secs(1));
    targets = regressors, networks, pursuit
}
criterion_main!(benches);
