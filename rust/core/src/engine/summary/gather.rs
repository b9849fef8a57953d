//! From blocks to a summary. Each chunk first tries cross-products, which are about twice as fast,
//! and keeps them only where a condition estimate shows that they lost nothing. Otherwise it is
//! read again, from cache, by Householder QR. The choice rests on the summarised rows alone.

use pulp::Simd;

use super::column_stats::ColumnStats;
use super::merge::Summary;
use crate::engine::linalg::{CrossProducts, Factor, dot, unit_scale};
use crate::engine::rows::{Block, Chunk, Columns, Registers, RowSets, Sink, Store, TrainingPiece};
use crate::engine::simd::{LANES, sum, vectorised, vectors, vectors_mut};
use crate::errors::Result;

/// The largest sum of variance inflation factors at which cross-products are kept.
const TRUSTED_INFLATION: f64 = 1e4;
/// The largest error of the fit, in roundings and per root of the columns, at which they are.
const TRUSTED_ERROR: f64 = 100.0;
/// How far scaled values may stray from 1 before their squares risk leaving float64's range.
const SAFE_MAGNITUDES: std::ops::Range<f64> = 1e-30..1e30;
/// Rows from which the first guess at a column's origin and scale is made.
const ROWS_TO_GUESS: usize = 16;
/// Each column adds this to [`TRUSTED_INFLATION`], since even an uncorrelated one adds 1 to the sum.
const INFLATION_PER_COLUMN: f64 = 10.0;
/// A column this small is zero or nearly subnormal, and another scale would not help it.
const NEGLIGIBLE_MAGNITUDE: f64 = 1e-300;
/// Cross-products are tried only from this many rows per column, plus [`PRODUCT_EXTRA_ROWS`]. With fewer
/// they are seldom accurate, and save little.
const PRODUCT_ROWS_PER_COLUMN: usize = 2;
/// The margin that keeps very small tables on Householder QR.
const PRODUCT_EXTRA_ROWS: usize = 8;

/// How a chunk's rows become a factor.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Route {
    /// Cross-products where they are accurate, else Householder QR.
    Fastest,
    Householder,
}

enum Sums {
    Products(CrossProducts),
    Factor(Factor),
}

/// One job's summary in the making.
struct SummaryBuilder {
    route: Route,
    rows: usize,
    stats: Vec<ColumnStats>,
    /// Each column's lowest and highest values so far, in every lane of a vector.
    ranges: Vec<[[f64; LANES]; 2]>,
    sums: Option<Sums>,
    targets: usize,
    count: usize,
    weight: f64,
}

enum Outcome {
    Done(Option<Summary>),
    Again(SummaryBuilder),
    NotFinite,
}

fn guess_stats(values: &[f64], weights: &[f64]) -> ColumnStats {
    let (low, high) =
        values.iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), &v| (low.min(v), high.max(v)));
    let scale = unit_scale(low.abs().max(high.abs()));
    let mean = dot(values, weights) / weights[..values.len()].iter().sum::<f64>();
    // Clamping makes a constant column exactly zero, and turns a NaN mean into a row's value.
    ColumnStats { low, high, scale, origin: mean.max(low).min(high) * scale, tail: 0.0 }
}

/// Writes `(values * scale - origin) * roots`, and widens the ranges.
struct Measure<'a> {
    stats: &'a [ColumnStats],
    ranges: &'a mut [[[f64; LANES]; 2]],
    roots: &'a [f64],
    out: Store<'a>,
}

impl Sink for Measure<'_> {
    #[inline(always)]
    fn open<S: Simd>(&self, simd: S, column: usize) -> Registers<S> {
        let (stats, [low, high]) = (&self.stats[column], &self.ranges[column]);
        [
            simd.splat_f64s(stats.scale),
            simd.splat_f64s(-stats.origin),
            vectors(simd, low)[0],
            vectors(simd, high)[0],
        ]
    }

    #[inline(always)]
    fn take<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        first: usize,
        at: usize,
        registers: &mut [Registers<S>; N],
        values: [S::f64s; N],
    ) {
        let root = vectors(simd, self.roots)[at];
        for k in 0..N {
            let [scale, origin, low, high] = &mut registers[k];
            (*low, *high) = (simd.min_f64s(values[k], *low), simd.max_f64s(values[k], *high));
            let centred = simd.mul_add_e_f64s(values[k], *scale, *origin);
            self.out.put(simd, first + k, at, simd.mul_f64s(centred, root));
        }
    }

    #[inline(always)]
    fn close<S: Simd>(&mut self, simd: S, column: usize, [.., lowest, highest]: Registers<S>) {
        let [low, high] = &mut self.ranges[column];
        (vectors_mut(simd, low)[0], vectors_mut(simd, high)[0]) = (lowest, highest);
    }
}

impl SummaryBuilder {
    fn new(route: Route, rows: usize, stats: Vec<ColumnStats>) -> Self {
        Self { route, rows, stats, ranges: Vec::new(), sums: None, targets: 0, count: 0, weight: 0.0 }
    }

    fn add(&mut self, features: Columns, piece: &TrainingPiece, work: &mut Block) {
        let (weights, width) = (piece.weights(), features.width() + piece.y.width());
        let parts = [(0, features), (features.width(), (&piece.y).into())];
        if self.stats.is_empty() {
            self.stats.reserve_exact(width);
            for (_, columns) in parts {
                columns.copy_first(ROWS_TO_GUESS, work);
                self.stats.extend((0..work.width()).map(|j| guess_stats(work.column(j), weights)));
            }
        }
        if self.ranges.is_empty() {
            self.ranges.extend(self.stats.iter().map(|stats| [[stats.low; LANES], [stats.high; LANES]]));
        }
        work.reshape(weights.len(), 1 + width);
        let (storage, stride) = work.storage();
        let (roots, out) = storage.split_at_mut(stride);
        match piece.weighted {
            true => vectorised!(|_simd| roots.iter_mut().zip(weights).for_each(|(root, w)| *root = w.sqrt())),
            false => roots[..weights.len()].copy_from_slice(weights),
        }
        for (first, columns) in parts {
            let (stats, ranges) = (&self.stats[first..], &mut self.ranges[first..]);
            let out = Store { storage: &mut out[first * stride..], stride };
            columns.read_into(Measure { stats, ranges, roots, out });
        }
        let sums = self.sums.get_or_insert_with(|| match self.route {
            Route::Fastest if self.rows >= PRODUCT_ROWS_PER_COLUMN * width + PRODUCT_EXTRA_ROWS => {
                Sums::Products(CrossProducts::zeros(1 + width))
            }
            _ => Sums::Factor(Factor::empty(1 + width)),
        });
        match sums {
            Sums::Products(products) => products.absorb(work, || piece.x.upcoming()),
            Sums::Factor(factor) => factor.absorb(work),
        }
        self.targets = piece.y.width();
        self.count += piece.count;
        self.weight += if piece.weighted { sum(weights) } else { piece.count as f64 };
    }

    fn finish(mut self) -> Outcome {
        let Some(sums) = self.sums else { return Outcome::Done(None) };
        for (stats, [low, high]) in self.stats.iter_mut().zip(&self.ranges) {
            stats.low = low.iter().copied().fold(stats.low, f64::min);
            stats.high = high.iter().copied().fold(stats.high, f64::max);
        }
        if !self.weight.is_finite()
            || !self.stats.iter().all(|stats| stats.low.is_finite() && stats.high.is_finite())
        {
            return Outcome::NotFinite;
        }
        let is_safe = |stats: &ColumnStats| {
            stats.magnitude() < NEGLIGIBLE_MAGNITUDE
                || SAFE_MAGNITUDES.contains(&(stats.magnitude() * stats.scale))
        };
        if !self.stats.iter().all(is_safe) {
            self.stats.iter_mut().for_each(|stats| _ = stats.rescale());
            return Outcome::Again(Self::new(self.route, self.rows, self.stats));
        }
        let factor = match sums {
            Sums::Factor(factor) => factor,
            Sums::Products(products) => {
                let means: Vec<_> =
                    (1..=self.stats.len()).map(|j| products.get(0, j) / self.weight).collect();
                if !means.iter().all(|mean| mean.is_finite()) {
                    return Outcome::NotFinite;
                }
                let independent = 1 + self.stats.len() - self.targets;
                let is_accurate = |factor: &Factor| {
                    let (errors, columns) = (factor.sensitivity(independent), independent as f64);
                    errors.inflation <= TRUSTED_INFLATION + INFLATION_PER_COLUMN * columns
                        && errors.fit <= TRUSTED_ERROR * columns.sqrt()
                };
                let Some(factor) = products.cholesky(independent).filter(is_accurate) else {
                    self.stats.iter_mut().zip(means).for_each(|(stats, mean)| stats.origin += mean);
                    return Outcome::Again(Self::new(Route::Householder, self.rows, self.stats));
                };
                factor
            }
        };
        if !factor.is_finite() {
            return Outcome::NotFinite;
        }
        Outcome::Done(Some(Summary::new(self.count, self.weight, self.stats, factor)))
    }
}

/// One summary of a chunk for each job in `sets`. For each block of a job's rows, `build(job,
/// piece, add)` passes that job's feature columns to `add`; the piece's targets follow them.
pub fn summarise(
    chunk: &Chunk,
    sets: &[RowSets],
    route: Route,
    mut build: impl FnMut(usize, &TrainingPiece, &mut dyn FnMut(Columns)),
) -> Result<Vec<Option<Summary>>> {
    let start = |sets: &RowSets| SummaryBuilder::new(route, chunk.count(*sets), Vec::new());
    let mut pending: Vec<_> = sets.iter().map(start).enumerate().collect();
    let mut summaries = vec![None; sets.len()];
    let mut work = Block::default();
    // At most three rounds: one to find the scales, one to reject cross-products, one to succeed.
    while !pending.is_empty() {
        let wanted: Vec<_> = pending.iter().map(|(job, _)| sets[*job]).collect();
        chunk.sweep(&wanted, |index, piece| {
            let (job, builder) = &mut pending[index];
            build(*job, piece, &mut |features| builder.add(features, piece, &mut work));
        })?;
        for (job, builder) in std::mem::take(&mut pending) {
            match builder.finish() {
                Outcome::Done(summary) => summaries[job] = summary,
                Outcome::Again(builder) => pending.push((job, builder)),
                Outcome::NotFinite => return Err(chunk.fault()),
            }
        }
    }
    Ok(summaries)
}
