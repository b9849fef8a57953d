//! What is read off a fitted predictor on some training rows: importances, and each column's average effect.

use itertools::Itertools;

use super::predictor::{LevelEffects, PursuitPredictor, Workspace};
use super::term::{add_into, project_all};
use super::training::Training;
use crate::engine::rows::{BLOCK_ROWS, Block};
use crate::engine::runtime;
use crate::inputs::{ColumnEncoding, Sample};

/// The rows on which slopes are measured, and the fewer on which columns are replaced.
const MEASURED_ROWS: usize = 4 * BLOCK_ROWS;
const REPLACED_ROWS: usize = 64;
/// The values that are tried as the stand-in for a gap in a column that had none.
const STAND_INS: usize = 5;
/// Only this many of the most important columns get a stand-in of their own. The others keep their median.
const MOST_STAND_INS: usize = 24;
/// The mean distance between two draws of a standard normal variable.
const MEAN_DISTANCE: f64 = std::f64::consts::FRAC_2_SQRT_PI;

/// Some rows of the sample, with weights that add up to 1.
struct Probe<'a> {
    sample: &'a Sample,
    rows: Vec<usize>,
    weights: Vec<f64>,
}

impl<'a> Probe<'a> {
    /// The first `count` entries, which are in a random order.
    fn new(sample: &'a Sample, training: &Training, count: usize) -> Self {
        let entries = &training.entries[..count.min(training.entries.len())];
        let total: f64 = entries.iter().map(|entry| entry.weight).sum();
        let (rows, weights) = entries.iter().map(|entry| (entry.row, entry.weight / total)).unzip();
        Self { sample, rows, weights }
    }

    /// The standardised sums, once `change` has altered each block. `partners` holds other rows.
    fn sums(&self, model: &PursuitPredictor, change: impl Fn(&mut Block, &Block)) -> Vec<f64> {
        let (mut sums, mut encoded, mut partners, mut work) =
            (Vec::new(), Block::default(), Block::default(), Workspace::default());
        for rows in self.rows.chunks(BLOCK_ROWS) {
            self.sample.gather(rows, &mut encoded);
            self.sample.gather(&[&rows[rows.len() / 2..], &rows[..rows.len() / 2]].concat(), &mut partners);
            change(&mut encoded, &partners);
            model.forward::<false>(&encoded, &mut work);
            sums.extend(work.sums[..rows.len()].iter().map(|sum| (sum - model.centre) / model.unit));
        }
        sums
    }

    /// The mean of `term` of each difference between two lists of sums.
    fn mean(&self, a: &[f64], b: &[f64], term: impl Fn(f64) -> f64) -> f64 {
        a.iter().zip(b).zip(&self.weights).map(|((a, b), weight)| weight * term(a - b)).sum()
    }
}

pub struct Measurements {
    pub importances: Vec<f64>,
    pub doubts: Vec<f64>,
    pub reaches: Vec<[f64; 2]>,
}

/// Each column's mean absolute slope per standard deviation, and the range of each term's latent.
fn slopes_and_reaches(model: &PursuitPredictor, probe: &Probe) -> (Vec<f64>, Vec<[f64; 2]>) {
    let (warps, sources, twins) =
        (&model.inputs.warps, model.inputs.encoding.sources(), model.inputs.bent_twins());
    let (mut sizes, mut reaches) = (
        vec![0.0; model.inputs.encoding.width()],
        vec![[f64::INFINITY, f64::NEG_INFINITY]; model.terms.len()],
    );
    let (mut encoded, mut work, mut latents) = (Block::default(), Workspace::default(), Vec::new());
    for (rows, weights) in probe.rows.chunks(BLOCK_ROWS).zip(probe.weights.chunks(BLOCK_ROWS)) {
        probe.sample.gather(rows, &mut encoded);
        model.forward::<true>(&encoded, &mut work);
        for (j, &twin) in
            twins.iter().enumerate().filter(|(j, _)| warps[*j].column < sizes.len()).collect::<Vec<_>>()
        {
            // Slopes are per unit of the bent input, where there is one.
            let size = |(i, (&value, weight)): (usize, (&f64, &f64))| {
                let (plain, bent) = (
                    work.slopes.column(j)[i] + model.linear[j],
                    if twin == j { 0.0 } else { work.slopes.column(twin)[i] },
                );
                weight * (bent + plain * (warps[j].slope / warps[twin].derivative(value))).abs()
            };
            sizes[sources[warps[j].column]] +=
                encoded.column(warps[j].column).iter().zip(weights).enumerate().map(size).sum::<f64>();
        }
        latents.resize(encoded.len(), 0.0);
        for (k, (term, reach)) in model.terms.iter().zip(&mut reaches).enumerate() {
            project_all(&term.inputs, &term.weights, term.bias, &work.inputs, &mut latents);
            if model.has_shifts() {
                add_into(&mut latents, work.shifts.column(k));
            }
            *reach = latents.iter().fold(*reach, |[low, high], &latent| [low.min(latent), high.max(latent)]);
        }
    }
    (sizes, reaches)
}

/// The value of a numeric column at which the mean sum is what it is over the column's own values, and the
/// root mean square by which that value moves the sums.
fn stand_in(model: &PursuitPredictor, probe: &Probe, sums: &[f64], column: usize, median: f64) -> (f64, f64) {
    let mut values: Vec<_> = probe.rows.iter().map(|&row| probe.sample.column(column)[row]).collect();
    values.sort_unstable_by(f64::total_cmp);
    let tried = |value: f64| {
        let changed = probe.sums(model, |encoded, _| encoded.column_mut(column).fill(value));
        (
            value,
            probe.mean(&changed, sums, |change| change),
            probe.mean(&changed, sums, |change| change * change).sqrt(),
        )
    };
    let trials: Vec<_> =
        (0..STAND_INS).map(|i| tried(values[(2 * i + 1) * values.len() / (2 * STAND_INS)])).collect();
    let crossings = trials.windows(2).filter(|pair| pair[0].1 * pair[1].1 < 0.0).map(|pair| {
        let share = pair[0].1 / (pair[0].1 - pair[1].1);
        ((1.0 - share) * pair[0].0 + share * pair[1].0, (1.0 - share) * pair[0].2 + share * pair[1].2)
    });
    let nearest =
        trials.iter().min_by(|a, b| a.1.abs().total_cmp(&b.1.abs())).map(|trial| (trial.0, trial.2));
    crossings
        .min_by(|a, b| (a.0 - median).abs().total_cmp(&(b.0 - median).abs()))
        .or(nearest)
        .unwrap_or((median, 0.0))
}

/// How far exchanging each column's cells between rows moves the sums: as a root mean square, and as a mean.
/// Both are scaled to the column's own spread. A column that only the trend reads keeps its `slopes`.
fn exchange_columns(model: &PursuitPredictor, probe: &Probe, slopes: &[f64]) -> (Vec<f64>, Vec<f64>) {
    let (sources, warps) = (model.inputs.encoding.sources(), &model.inputs.warps);
    let in_terms =
        model.terms.iter().flat_map(|term| &term.inputs).filter_map(|&input| Some(warps.get(input)?.column));
    let encoded =
        in_terms.chain(model.levels.iter().map(|level| level.column)).chain(slopes.len()..sources.len());
    let (columns, sums): (Vec<_>, _) =
        (encoded.map(|j| sources[j]).unique().collect(), probe.sums(model, |_, _| ()));
    let exchanged = |i: usize| {
        let own: Vec<_> = sources.iter().positions(|&source| source == columns[i]).collect();
        let changed = probe.sums(model, |encoded, partners| {
            own.iter().for_each(|&j| encoded.column_mut(j).copy_from_slice(partners.column(j)))
        });
        (
            (probe.mean(&changed, &sums, |change| change * change) / 2.0).sqrt(),
            probe.mean(&changed, &sums, f64::abs) / MEAN_DISTANCE,
        )
    };
    let (mut roots, mut means) = (slopes.to_vec(), slopes.to_vec());
    for (&column, sizes) in
        columns.iter().zip(runtime::map(columns.len(), probe.rows.len() * model.row_cost(), exchanged))
    {
        (roots[column], means[column]) = sizes;
    }
    (roots, means)
}

/// Measures the model. It also gives each unseen level, and each gap in a column that had none, the
/// column's average effect.
pub fn measure(model: &mut PursuitPredictor, sample: &Sample, training: &Training) -> Measurements {
    let (mut sizes, reaches) = slopes_and_reaches(model, &Probe::new(sample, training, MEASURED_ROWS));
    let (mut doubts, width) = (sizes.clone(), sizes.len());
    if model.unit == 0.0 {
        return Measurements { importances: vec![0.0; width], doubts, reaches };
    }
    let (importances, moves) = exchange_columns(model, &Probe::new(sample, training, MEASURED_ROWS), &sizes);
    // Levels and gaps have no slope, so their mean moves stand in for it.
    let indicated = model.inputs.encoding.sources().into_iter().skip(width);
    model
        .levels
        .iter()
        .map(|level| level.column)
        .chain(indicated)
        .for_each(|column| sizes[column] = moves[column]);
    let probe = Probe::new(sample, training, 2 * BLOCK_ROWS);
    let (sums, cost) = (probe.sums(model, |_, _| ()), probe.rows.len() * model.row_cost());
    let unseen = |c: usize| {
        let LevelEffects { column, ref effects, .. } = model.levels[c];
        let changed =
            probe.sums(model, |encoded, _| encoded.column_mut(column).fill((effects.len() - 1) as f64));
        let bias = probe.mean(&changed, &sums, |change| change);
        (bias, probe.mean(&changed, &sums, |change| (change - bias).powi(2)).sqrt())
    };
    for (c, (bias, doubt)) in runtime::map(model.levels.len(), cost, unseen).into_iter().enumerate() {
        *model.levels[c].effects.last_mut().expect("the unseen level") -= bias;
        doubts[model.levels[c].column] = doubt;
    }

    let complete =
        model.inputs.encoding.numbers().filter(|(j, number)| number.indicators() == 0 && sizes[*j] > 0.0);
    let mut complete: Vec<_> = complete.map(|(j, number)| (j, number.fill)).collect();
    complete.sort_by(|a, b| sizes[b.0].total_cmp(&sizes[a.0]));
    complete.truncate(MOST_STAND_INS);
    let probe = Probe::new(sample, training, REPLACED_ROWS);
    let sums = probe.sums(model, |_, _| ());
    let found = runtime::map(complete.len(), STAND_INS * REPLACED_ROWS * model.row_cost(), |i| {
        stand_in(model, &probe, &sums, complete[i].0, complete[i].1)
    });
    for (&(column, _), (value, doubt)) in complete.iter().zip(found) {
        if let ColumnEncoding::Number(number) = &mut model.inputs.encoding.columns[column] {
            (number.fill, doubts[column]) = (value, doubt);
        }
    }
    let total = importances.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    Measurements {
        importances: importances.iter().map(|size| size / total).collect(),
        doubts: doubts.iter().map(|doubt| doubt * model.unit).collect(),
        reaches,
    }
}
