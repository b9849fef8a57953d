//! From blocks to a summary. Each chunk first tries cross-products, which are about twice as fast,
//! and keeps them only where a condition estimate shows that they lost nothing. Otherwise it is
//! read again, from cache, by Householder QR. The choice rests on the summarised rows alone.

use pulp::Simd;

use super::{Frame, Summary};
use crate::error::Result;
use crate::linalg::{CrossProducts, Factor, dot, unit_scale};
use crate::rows::{Batch, Block, Cells, Chunk, Columns};
use crate::simd::{sum, vectorised, vectors, vectors_mut};

/// The largest sum of variance inflation factors at which cross-products are kept.
const TRUSTED_INFLATION: f64 = 1e4;
/// How far scaled values may stray from 1 before their squares risk leaving float64's range.
const SAFE_MAGNITUDES: std::ops::Range<f64> = 1e-30..1e30;
/// Rows from which the first guess at a column's origin and scale is made.
const ROWS_TO_GUESS: usize = 16;

/// Bytes that memory can deliver during one tile of products.
const LOOK_AHEAD: usize = 1536;

/// How a chunk's rows become a factor.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Route {
    /// Cross-products where they are accurate, else Householder QR.
    Fastest,
    Householder,
}

enum Sink {
    Products(CrossProducts),
    Factor(Factor),
}

/// One job's summary in the making.
struct Gatherer {
    route: Route,
    rows: usize,
    frames: Vec<Frame>,
    sink: Option<Sink>,
    targets: usize,
    count: usize,
    weight: f64,
}

enum Outcome {
    Done(Option<Summary>),
    Again(Gatherer),
    NotFinite,
}

fn guess_frame(values: &[f64], weights: &[f64]) -> Frame {
    let values = &values[..values.len().min(ROWS_TO_GUESS)];
    let (low, high) =
        values.iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), &v| (low.min(v), high.max(v)));
    let scale = unit_scale(low.abs().max(high.abs()));
    let mean = dot(values, weights) / weights[..values.len()].iter().sum::<f64>();
    // Clamping makes a constant column exactly zero, and turns a NaN mean into a row's value.
    Frame { low, high, scale, origin: mean.max(low).min(high) * scale, tail: 0.0 }
}

/// Writes `(values * scale - origin) * roots`, and widens the frame's range.
#[inline(always)]
fn measure<S: Simd>(simd: S, frame: &mut Frame, values: &[f64], roots: &[f64], out: &mut [f64]) {
    let (scale, origin) = (simd.splat_f64s(frame.scale), simd.splat_f64s(-frame.origin));
    let (mut low, mut high) = (simd.splat_f64s(frame.low), simd.splat_f64s(frame.high));
    for ((&value, &root), out) in
        vectors(simd, values).iter().zip(vectors(simd, roots)).zip(vectors_mut(simd, out))
    {
        (low, high) = (simd.min_f64s(value, low), simd.max_f64s(value, high));
        *out = simd.mul_f64s(simd.mul_add_e_f64s(value, scale, origin), root);
    }
    (frame.low, frame.high) = (simd.reduce_min_f64s(low), simd.reduce_max_f64s(high));
}

impl Gatherer {
    fn new(route: Route, rows: usize, frames: Vec<Frame>) -> Self {
        Self { route, rows, frames, sink: None, targets: 0, count: 0, weight: 0.0 }
    }

    fn add(&mut self, features: Columns, batch: &Batch, work: &mut Block) {
        let (weights, width) = (batch.weights(), features.width() + batch.y.width());
        let column = |j: usize| {
            if j < features.width() { features.get(j) } else { batch.y.column(j - features.width()) }
        };
        if self.frames.is_empty() {
            self.frames = (0..width).map(|j| guess_frame(column(j), weights)).collect();
        }
        work.reshape(weights.len(), 1 + width);
        vectorised!(|simd| {
            let roots = work.column_mut(0);
            roots.copy_from_slice(weights);
            if batch.weighted {
                roots.iter_mut().for_each(|root| *root = root.sqrt());
            }
            for j in 0..width {
                batch.look_ahead(LOOK_AHEAD / 2);
                let ([roots], [out]) = work.split(0, 1 + j);
                measure(simd, &mut self.frames[j], column(j), roots, out);
            }
        });
        let sink = self.sink.get_or_insert_with(|| match self.route {
            Route::Fastest if self.rows >= 2 * width + 8 => Sink::Products(CrossProducts::zeros(1 + width)),
            _ => Sink::Factor(Factor::empty(1 + width)),
        });
        match sink {
            Sink::Products(products) => products.absorb(work, || batch.look_ahead(LOOK_AHEAD)),
            Sink::Factor(factor) => factor.absorb(work),
        }
        self.targets = batch.y.width();
        self.count += batch.count;
        self.weight += sum(weights);
    }

    fn finish(mut self) -> Outcome {
        let Some(sink) = self.sink else { return Outcome::Done(None) };
        if !self.weight.is_finite()
            || !self.frames.iter().all(|frame| frame.low.is_finite() && frame.high.is_finite())
        {
            return Outcome::NotFinite;
        }
        let is_safe = |frame: &Frame| {
            frame.magnitude() < 1e-300 || SAFE_MAGNITUDES.contains(&(frame.magnitude() * frame.scale))
        };
        if !self.frames.iter().all(is_safe) {
            self.frames.iter_mut().for_each(|frame| _ = frame.rescale());
            return Outcome::Again(Self::new(self.route, self.rows, self.frames));
        }
        let factor = match sink {
            Sink::Factor(factor) => factor,
            Sink::Products(products) => {
                let means: Vec<_> =
                    (1..=self.frames.len()).map(|j| products.get(0, j) / self.weight).collect();
                if !means.iter().all(|mean| mean.is_finite()) {
                    return Outcome::NotFinite;
                }
                let independent = 1 + self.frames.len() - self.targets;
                let limit = TRUSTED_INFLATION + 10.0 * independent as f64;
                let Some(factor) =
                    products.cholesky(independent).filter(|factor| factor.inflation(independent) <= limit)
                else {
                    self.frames.iter_mut().zip(means).for_each(|(frame, mean)| frame.origin += mean);
                    return Outcome::Again(Self::new(Route::Householder, self.rows, self.frames));
                };
                factor
            }
        };
        if !factor.is_finite() {
            return Outcome::NotFinite;
        }
        Outcome::Done(Some(Summary::new(self.count, self.weight, self.frames, factor)))
    }
}

/// One summary of a chunk for each set of `cells`. For each block of a job's cells, `build(job,
/// batch, add)` passes that job's feature columns to `add`; the batch's targets follow them.
pub fn summarise(
    chunk: &Chunk,
    cells: &[Cells],
    route: Route,
    mut build: impl FnMut(usize, &Batch, &mut dyn FnMut(Columns)),
) -> Result<Vec<Option<Summary>>> {
    let start = |cells: &Cells| Gatherer::new(route, chunk.count(|cell| cells.contains(cell)), Vec::new());
    let mut pending: Vec<_> = cells.iter().map(start).enumerate().collect();
    let mut summaries = vec![None; cells.len()];
    let mut work = Block::default();
    // At most three rounds: one to find the scales, one to reject cross-products, one to succeed.
    while !pending.is_empty() {
        let wanted: Vec<_> = pending.iter().map(|(job, _)| cells[*job]).collect();
        chunk.sweep(&wanted, |index, batch| {
            let (job, gatherer) = &mut pending[index];
            build(*job, batch, &mut |features| gatherer.add(features, batch, &mut work));
        })?;
        for (job, gatherer) in std::mem::take(&mut pending) {
            match gatherer.finish() {
                Outcome::Done(summary) => summaries[job] = summary,
                Outcome::Again(gatherer) => pending.push((job, gatherer)),
                Outcome::NotFinite => return Err(chunk.fault()),
            }
        }
    }
    Ok(summaries)
}
