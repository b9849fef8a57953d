//! Fits the factors of the noise to the sizes of held-out errors, one input at a time.
//!
//! The loss is that of a Laplace distribution, under which the best size is a mean of absolute errors. The
//! rows are split into folds once more, so that each factor is judged on errors that it did not fit.

use std::f64::consts::PI;

use super::noise::{Noise, NoiseFactor, ramp};
use crate::engine::rows::{sample_rows, scramble};
use crate::engine::runtime;

const FOLDS: usize = 5;
/// With fewer observations, the size is constant.
const LEAST_OBSERVATIONS: f64 = 30.0;
/// A line has one knot for this much of the root of the observations, within these limits.
const ROOT_PER_KNOT: f64 = 5.0;
const KNOTS: [usize; 2] = [3, 12];
/// The share of the rows beyond each outer knot.
const OUTER_SHARE: f64 = 0.005;
/// Knots are placed among at most this many rows.
const KNOT_ROWS: usize = 512;
/// Knots closer than this share of their range differ only by rounding.
const LEAST_KNOT_GAP: f64 = 1e-9;
/// Levels of fewer rows share one value, which unseen levels get too.
const LEAST_LEVEL_ROWS: usize = 4;
/// No error counts for more than this many of its row's sizes, so that a wild target earns no factor.
const LARGEST_RATIO: f64 = 6.0;
/// The share of the errors below the first guess at their size.
const FIRST_GUESS: f64 = 0.9;
/// No size is further from the usual one than this factor.
const WIDEST_RATIO: f64 = 100.0;
/// Errors that all have one size must not make every gain look certain.
const LEAST_DISPERSION: f64 = 0.25;
/// Roughly, the multiply-adds that placing a row and trying a factor on it cost.
const ROW_COST: usize = 100;
/// The times that each factor is fitted, given the others.
const SWEEPS: usize = 3;
const MOST_FACTORS: usize = 24;
/// A factor must gain this much log-likelihood, and this much more for each e-fold of the inputs tried.
const LEAST_GAIN: [f64; 2] = [1.0, 0.5];
/// The smoothings tried: the share of a knot's rows that its neighbour borrows, and the observations of
/// the usual size that each knot is given.
const LINE_SMOOTHINGS: [[f64; 2]; 6] =
    [[0.0, 0.5], [0.0, 10.0], [0.25, 2.0], [0.25, 40.0], [0.5, 10.0], [0.5, 200.0]];
const LEVEL_SMOOTHINGS: [[f64; 2]; 4] = [[0.0, 2.0], [0.0, 8.0], [0.0, 30.0], [0.0, 120.0]];

/// A row, and its prediction by a model that did not train on it.
#[derive(Debug, Clone, Copy)]
pub struct HeldOutRow {
    pub prediction: f64,
    /// The target less the prediction.
    pub error: f64,
    /// The weights add up to the number of independent observations.
    pub weight: f64,
    /// Rows of one site share their noise, so they are held out together.
    pub site: usize,
    /// Its place in each [`NoiseInput`].
    pub row: usize,
}

/// A column on which the noise may depend.
pub struct NoiseInput<'a> {
    pub column: usize,
    pub values: &'a [f64],
    /// The number of levels, where the values are their indices.
    pub levels: Option<usize>,
}

/// An input's rows, each of which lies a share of the way from one cell to the next.
struct Candidate {
    column: Option<usize>,
    knots: Vec<f64>,
    /// For a column of levels, the cell of each.
    cell_of_level: Vec<u32>,
    places: Vec<(u32, f32)>,
    /// By fold, the values fitted without it; then those fitted to all rows.
    lines: [Vec<f64>; FOLDS + 1],
}

impl Candidate {
    fn of_numbers(column: Option<usize>, values: &[f64], count: usize) -> Option<Self> {
        let mut sorted: Vec<_> =
            sample_rows(values.len().div_ceil(KNOT_ROWS), 0, 0..values.len()).map(|i| values[i]).collect();
        sorted.sort_unstable_by(f64::total_cmp);
        let knot = |k: usize| {
            let level = 0.5 - (0.5 - OUTER_SHARE) * (PI * k as f64 / (count - 1) as f64).cos();
            sorted[(level * sorted.len() as f64) as usize]
        };
        let mut knots: Vec<_> = (0..count).map(knot).collect();
        let gap = (LEAST_KNOT_GAP * knots[count - 1] - LEAST_KNOT_GAP * knots[0]).max(f64::MIN_POSITIVE);
        knots.dedup_by(|later, earlier| *later - *earlier <= gap);
        let inner = knots.get(1..knots.len() - 1)?;
        let place = |&value: &f64| {
            let cell = inner.iter().filter(|&&knot| knot <= value).count();
            (cell as u32, ramp(value, knots[cell], knots[cell + 1]) as f32)
        };
        let (places, lines) = (values.iter().map(place).collect(), Self::flat(knots.len()));
        Some(Self { column, knots, cell_of_level: Vec::new(), places, lines })
    }

    fn of_levels(column: usize, indices: &[f64], levels: usize) -> Option<Self> {
        let (mut counts, mut last) = (vec![0; levels], 0);
        indices.iter().for_each(|&index| counts[index as usize] += 1);
        let cell = |count: usize| {
            last += u32::from(count >= LEAST_LEVEL_ROWS);
            if count >= LEAST_LEVEL_ROWS { last } else { 0 }
        };
        let cell_of_level: Vec<_> = counts.into_iter().map(cell).collect();
        let places = indices.iter().map(|&index| (cell_of_level[index as usize], 0.0)).collect();
        // The spare cell is the last level's next one.
        let lines = Self::flat(last as usize + 2);
        (last > 0).then_some(Self { column: Some(column), knots: Vec::new(), cell_of_level, places, lines })
    }

    fn flat(cells: usize) -> [Vec<f64>; FOLDS + 1] {
        std::array::from_fn(|_| vec![1.0; cells])
    }

    fn into_factor(self) -> NoiseFactor {
        let Self { column, knots, cell_of_level, lines: [.., line], .. } = self;
        let values = if knots.is_empty() {
            cell_of_level.iter().map(|&cell| line[cell as usize]).collect()
        } else {
            line
        };
        NoiseFactor { column, knots, values }
    }
}

fn along(line: &[f64], (cell, share): (u32, f32)) -> f64 {
    let cell = cell as usize;
    line[cell] + f64::from(share) * (line[cell + 1] - line[cell])
}

/// For each cell, its weight and its weighted errors, in multiples of the sizes that the other factors give.
type Cells = Vec<[f64; 2]>;

/// Each cell's mean error, with its neighbours' rows borrowed and shrunk towards 1.
fn smoothed(cells: &Cells, [borrowed, prior]: [f64; 2]) -> Vec<f64> {
    let (mut sums, mut carried) = (cells.clone(), [0.0; 2]);
    let mut lend = |k: usize, is_end: bool| {
        for i in 0..2 {
            sums[k][i] += carried[i];
            carried[i] = if is_end { 0.0 } else { borrowed * (carried[i] + cells[k][i]) };
        }
    };
    (0..cells.len()).for_each(|k| lend(k, k + 1 == cells.len()));
    (0..cells.len()).rev().for_each(|k| lend(k, k == 0));
    sums.iter().map(|[weight, errors]| (errors + prior) / (weight + prior)).collect()
}

struct Fit<'a> {
    rows: &'a [HeldOutRow],
    folds: Vec<u8>,
    /// Each row's size, from factors that were fitted without its fold.
    sizes: Vec<f64>,
    /// The usual size, in the target's units.
    unit: f64,
    /// Each row's error in multiples of its size. Their mean is 1.
    ratios: Vec<f64>,
    /// The variance of the ratios, which turns the loss into a log-likelihood.
    dispersion: f64,
}

impl Fit<'_> {
    fn rescale(&mut self) {
        let (mut total, mut sum, mut squares) = (0.0, 0.0, 0.0);
        for ((ratio, row), size) in self.ratios.iter_mut().zip(self.rows).zip(&self.sizes) {
            *ratio = (row.error.abs() / (self.unit * size)).min(LARGEST_RATIO);
            total += row.weight;
            sum += row.weight * *ratio;
            squares += row.weight * *ratio * *ratio;
        }
        let inverse = total / sum;
        self.ratios.iter_mut().for_each(|ratio| *ratio *= inverse);
        self.unit /= inverse;
        self.dispersion = (squares * inverse / sum - 1.0).max(LEAST_DISPERSION);
    }

    /// The candidate's best lines given the other factors, and what they gain over none on held-out folds.
    fn trial(&self, candidate: &Candidate) -> (f64, [Vec<f64>; FOLDS + 1]) {
        let count = candidate.lines[0].len();
        let mut by_fold: [Cells; FOLDS] = std::array::from_fn(|_| vec![[0.0; 2]; count]);
        for (((row, &fold), &(cell, share)), ratio) in
            self.rows.iter().zip(&self.folds).zip(&candidate.places).zip(&self.ratios)
        {
            let next = row.weight * f64::from(share);
            for (sums, weight) in
                by_fold[fold as usize][cell as usize..].iter_mut().zip([row.weight - next, next])
            {
                *sums = [sums[0] + weight, sums[1] + weight * ratio];
            }
        }
        for (cells, line) in by_fold.iter_mut().zip(&candidate.lines) {
            cells.iter_mut().zip(line).for_each(|(sums, value)| sums[1] *= value);
        }
        let without = |fold: usize| -> Cells {
            let others = || by_fold.iter().enumerate().filter(move |(other, _)| *other != fold);
            (0..count).map(|k| [0, 1].map(|i| others().map(|(_, cells)| cells[k][i]).sum())).collect()
        };
        let mut training: [Cells; FOLDS + 1] = std::array::from_fn(without);
        // The overall size belongs to the unit, so it is no gain of this factor's.
        let [weight, errors] = [0, 1].map(|i| training[FOLDS].iter().map(|sums| sums[i]).sum::<f64>());
        training.iter_mut().chain(&mut by_fold).flatten().for_each(|sums| sums[1] *= weight / errors);
        let gain = |smoothing: [f64; 2]| -> f64 {
            let cells = training
                .iter()
                .zip(&by_fold)
                .flat_map(|(cells, tested)| smoothed(cells, smoothing).into_iter().zip(tested));
            cells.map(|(value, [weight, errors])| errors - errors / value - weight * value.ln()).sum()
        };
        let smoothings = if candidate.knots.is_empty() { &LEVEL_SMOOTHINGS[..] } else { &LINE_SMOOTHINGS };
        let (gain, best) = smoothings
            .iter()
            .map(|&smoothing| (gain(smoothing), smoothing))
            .fold((f64::NEG_INFINITY, smoothings[0]), |best, next| if next.0 > best.0 { next } else { best });
        (gain / self.dispersion, training.map(|cells| smoothed(&cells, best)))
    }

    fn replace(&mut self, candidate: &mut Candidate, lines: [Vec<f64>; FOLDS + 1]) {
        for ((size, &fold), &place) in self.sizes.iter_mut().zip(&self.folds).zip(&candidate.places) {
            *size *= along(&lines[fold as usize], place) / along(&candidate.lines[fold as usize], place);
        }
        candidate.lines = lines;
        self.rescale();
    }
}

/// A first guess at the size of the errors, which a few wild ones do not move.
fn first_unit(rows: &[HeldOutRow]) -> f64 {
    let mut sizes: Vec<_> = rows.iter().map(|row| row.error.abs()).filter(|&size| size > 0.0).collect();
    let rank = (FIRST_GUESS * sizes.len() as f64) as usize;
    if sizes.is_empty() { 0.0 } else { *sizes.select_nth_unstable_by(rank, f64::total_cmp).1 }
}

/// The mean size of the errors, in which no wild one counts for much.
pub fn usual_error(rows: &[HeldOutRow], observations: f64) -> f64 {
    let largest = LARGEST_RATIO * first_unit(rows);
    rows.iter().map(|row| row.weight / observations * row.error.abs().min(largest)).sum::<f64>().min(f64::MAX)
}

/// The noise, and each row's size as factors that were fitted without that row give it.
pub fn fit_noise(rows: &[HeldOutRow], inputs: &[NoiseInput]) -> (Noise, Vec<f64>) {
    let (observations, unit) = (rows.iter().map(|row| row.weight).sum::<f64>(), first_unit(rows));
    let sizes = vec![1.0; rows.len()];
    if observations < LEAST_OBSERVATIONS || !unit.is_normal() {
        return (Noise::CONSTANT, sizes);
    }
    let folds = rows.iter().map(|row| (scramble(row.site as u64) % FOLDS as u64) as u8).collect();
    let mut fit = Fit { rows, folds, ratios: sizes.clone(), sizes, unit, dispersion: 1.0 };
    fit.rescale();

    let knots = ((observations.sqrt() / ROOT_PER_KNOT) as usize).clamp(KNOTS[0], KNOTS[1]);
    let predictions: Vec<_> = rows.iter().map(|row| row.prediction).collect();
    let screened = |j: usize| {
        let NoiseInput { column, values, levels } = inputs[j];
        let values: Vec<_> = rows.iter().map(|row| values[row.row]).collect();
        let candidate = match levels {
            Some(levels) => Candidate::of_levels(column, &values, levels),
            None => Candidate::of_numbers(Some(column), &values, knots),
        }?;
        Some((fit.trial(&candidate).0, candidate))
    };
    let mut ranked: Vec<_> =
        runtime::map(inputs.len(), ROW_COST * rows.len(), screened).into_iter().flatten().collect();
    let least_gain = LEAST_GAIN[0] + LEAST_GAIN[1] * (ranked.len().max(1) as f64).ln();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    // The prediction goes first, since one factor of it often says what many columns would.
    let mut candidates: Vec<_> = Candidate::of_numbers(None, &predictions, knots)
        .into_iter()
        .chain(ranked.into_iter().map(|(_, candidate)| candidate))
        .take(MOST_FACTORS)
        .map(|candidate| (false, candidate))
        .collect();
    for sweep in 0..SWEEPS {
        for (is_kept, candidate) in
            candidates.iter_mut().filter(|(is_kept, _)| *is_kept || sweep + 1 < SWEEPS)
        {
            let (gain, lines) = fit.trial(candidate);
            let helps = gain > if candidate.column.is_some() { least_gain } else { LEAST_GAIN[0] };
            if helps || *is_kept {
                let lines = if helps { lines } else { Candidate::flat(lines[0].len()) };
                fit.replace(candidate, lines);
            }
            *is_kept = helps;
        }
    }

    let kept = candidates.into_iter().filter(|(is_kept, _)| *is_kept);
    let factors: Vec<_> = kept.map(|(_, candidate)| candidate.into_factor()).collect();
    if factors.is_empty() {
        return (Noise::CONSTANT, vec![1.0; rows.len()]);
    }
    // A new row may combine factors that no training row did, so it is held to the sizes that were seen.
    let mut sizes = fit.sizes;
    sizes.iter_mut().for_each(|size| *size = size.clamp(1.0 / WIDEST_RATIO, WIDEST_RATIO));
    let limits = sizes.iter().fold([1.0f64; 2], |[low, high], &size| [low.min(size), high.max(size)]);
    (Noise { factors, limits }, sizes)
}
