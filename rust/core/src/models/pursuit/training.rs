//! The sample as the members see it: in blocks by fold, with working targets and weights.

use std::ops::Range;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::input_map::{InputMap, standardise};
use super::loss::Loss;
use super::network::MemberRows;
use super::prepared::Prepared;
use super::tuning::TUNING;
use super::warp::{LARGEST, Warp};
use crate::engine::linalg::dot;
use crate::engine::rows::{BLOCK_ROWS, Block, scramble};
use crate::engine::simd::LANES;
use crate::engine::summary::ColumnStats;
use crate::errors::{DataError, Result, ensure};
use crate::inputs::{Sample, SampledRow, TableStatistics};
use crate::models::band::{BAND_MARGIN, Closeness, band};
use crate::validation::find_sites;

/// The most observations that one distinct row counts as.
const MOST_REPEATS: f64 = 1000.0;
/// A table with no continuous column and at most this many distinct rows has copies by nature, as a truth
/// table does. In any other, duplicate rows count as one observation with a larger weight.
const FEW_DISTINCT_ROWS: usize = 100;
/// Spreads are measured with the wildest values pulled in: at least this many, and this share of all.
const WILDEST: (usize, f64) = (2, 0.002);
/// Sites are what limits a fit where they leave less than this share of the observations.
const MOSTLY_SITES: f64 = 0.8;

/// A pulled-in target gets back at most this many times as far as the next wildest lay from its prediction.
const LONE_ROW: f64 = 10.0;
/// Up to this share of the errors are spikes, and not a tail, if all are this many times any other.
const SPIKE_SHARE: f64 = 0.01;
const SPIKE_GAP: f64 = 5.0;
/// The band's margin is at most this many times its least, which makes it the target's range.
const WIDEST_BAND: f64 = 1.0 / BAND_MARGIN;
/// With a log link, no prediction is below this share of the largest target.
const SMALLEST_MEAN: f64 = 1e-30;

/// Adding and subtracting this rounds a small number to a multiple of 2⁻²³.
const GRID_OFFSET: f64 = (3u64 << 28) as f64;

/// How a target becomes a number near 1. With a log link it is only divided by its mean.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct TargetScale {
    pub centre: f64,
    /// 0 for a constant target.
    pub slope: f64,
}

/// `errors`, with those that stand far apart from all the others moved onto the largest of those.
fn without_spikes(mut errors: Vec<f64>) -> Vec<f64> {
    let count = (SPIKE_SHARE * errors.len() as f64) as usize;
    let largest: Vec<_> =
        errors.iter().map(|error| error.abs()).k_largest_by(count + 1, f64::total_cmp).collect();
    if let Some(&[_, next]) = largest.windows(2).rfind(|pair| pair[0] > SPIKE_GAP * pair[1]) {
        errors.iter_mut().for_each(|error| *error = error.min(next).max(-next));
    }
    errors
}

/// `values`, with the wildest few moved onto the next in size.
fn tamed(values: &[f64]) -> Vec<f64> {
    let (mut sorted, count) =
        (values.to_vec(), WILDEST.0.max((WILDEST.1 * values.len() as f64) as usize).min(values.len() / 8));
    let low = *sorted.select_nth_unstable_by(count, f64::total_cmp).1;
    let high = *sorted.select_nth_unstable_by(values.len() - 1 - count, f64::total_cmp).1;
    values.iter().map(|value| value.clamp(low, high)).collect()
}

impl TargetScale {
    fn new(sample: &Sample, target: usize, loss: Loss) -> Result<Self> {
        let (targets, weights): (_, Vec<_>) =
            (sample.target(target), sample.rows.iter().map(|row| row.weight).collect());
        let (centre, slope) = Some(standardise(&tamed(targets), &weights))
            .filter(|scale| scale.1 > 0.0)
            .unwrap_or_else(|| standardise(targets, &weights));
        ensure!(!loss.is_log() || centre > 0.0, DataError::NoPositiveTarget);
        Ok(if loss.is_log() { Self { centre: 0.0, slope: 1.0 / centre } } else { Self { centre, slope } })
    }

    /// The size of one standardised unit, which is 0 for a constant target.
    pub fn unit(&self) -> f64 {
        if self.slope > 0.0 { 1.0 / self.slope } else { 0.0 }
    }

    pub fn apply(&self, target: f64) -> f64 {
        ((target - self.centre) * self.slope).clamp(-LARGEST, LARGEST)
    }
}

/// A row of the sample in one fold. A row that recurs by nature has an entry in several.
#[derive(Debug, Clone, Copy)]
pub struct Entry {
    pub row: usize,
    pub site: usize,
    /// Standardised, and as it was given.
    pub target: f64,
    /// Scaled so that the weights add up to the number of observations.
    pub weight: f64,
}

pub struct TrainingBlock {
    pub fold: usize,
    /// The block's place in [`Training::entries`].
    pub entries: Range<usize>,
    pub rows: MemberRows,
}

pub struct Training {
    /// Which of the table's targets it holds.
    pub target: usize,
    pub loss: Loss,
    pub scale: TargetScale,
    pub folds: usize,
    pub entries: Vec<Entry>,
    /// The folds take turns, so that any run of blocks is a fair share of the rows.
    pub blocks: Vec<TrainingBlock>,
    /// What the sample's weights were multiplied by.
    pub weight_scale: f64,
    /// The number of rows at each site, where some have several.
    site_sizes: Vec<f64>,
    /// How far a target may lie from its held-out prediction, in the deviations that the loss expects.
    pub limit: f64,
    least_limit: f64,
}

/// Errors within the target's own spread are never wild, however close the fit is elsewhere. Where most of
/// the standardised `targets` are equal, the few others are the signal, so their usual size counts instead.
fn least_limit(targets: &[f64]) -> f64 {
    let median = |mut values: Vec<f64>| {
        let middle = values.len() / 2;
        *values.select_nth_unstable_by(middle, f64::total_cmp).1
    };
    let usual = median(targets.to_vec());
    let others: Vec<_> =
        targets.iter().map(|target| (target - usual).abs()).filter(|&gap| gap > 0.0).collect();
    match others.is_empty() || 2 * others.len() >= targets.len() {
        true => 1.0,
        false => (TUNING.least_clip * median(others)).max(1.0),
    }
}

/// `target`, held within `reach` of its predicted `mean`. It only ever moves towards the `typical` target,
/// since the prediction may be what is wild.
pub fn pulled_in(target: f64, mean: f64, reach: f64, typical: f64) -> f64 {
    target.min(mean + reach).max(mean - reach).clamp(target.min(typical), target.max(typical))
}

/// Each row's site, where rows come in sites.
fn sites_of(sample: &Sample, inputs: &InputMap, targets: &[f64]) -> Option<Vec<usize>> {
    let warps: Vec<_> = inputs.bent_twins().into_iter().map(|twin| inputs.warps[twin]).collect();
    let raw: Vec<_> = warps.iter().map(|warp| sample.column(warp.column)).collect();
    let warped = |(warp, values): (&Warp, &&[f64])| {
        let mut warped = vec![0.0; values.len()];
        warp.apply(values, &mut warped);
        warped
    };
    let standardised: Vec<_> = warps.iter().zip(&raw).map(warped).collect();
    find_sites(&raw, &standardised.iter().map(Vec::as_slice).collect::<Vec<_>>(), targets)
}

impl Training {
    pub fn new(prepared: &Prepared, target: usize, loss: Loss, seed: u64, folds: usize) -> Result<Self> {
        let Prepared { sample, inputs, levels, .. } = prepared;
        let (scale, count) = (TargetScale::new(sample, target, loss)?, sample.rows.len());
        let targets: Vec<_> = sample.target(target).iter().map(|&target| scale.apply(target)).collect();
        let sites = sites_of(sample, inputs, &tamed(&targets));
        // Copies of a row share its noise. But where the same features come with several targets, equal
        // ones are coincidences, and each counts.
        let are_natural = sites.is_none() && count <= FEW_DISTINCT_ROWS;
        let repeats = |row: &SampledRow| {
            if are_natural || row.has_replicates { row.copies.clamp(1.0, MOST_REPEATS) } else { 1.0 }
        };
        let total: f64 = sample.rows.iter().map(|row| row.weight).sum();
        let weight_scale = 1.0
            / total
            / sample.rows.iter().map(|row| (row.weight / total).powi(2) / repeats(row)).sum::<f64>();

        // Sites are dealt to the folds in a seeded order.
        let site_of = |row: usize| sites.as_ref().map_or(row, |sites| sites[row]);
        let mut order: Vec<_> = (0..count).collect();
        order.sort_by_cached_key(|&row| scramble(scramble(seed) ^ site_of(row) as u64));
        let (mut dealt, mut turn, mut site_sizes) = (vec![Vec::new(); folds], 0, vec![0.0; count]);
        for site in order.chunk_by(|&a, &b| site_of(a) == site_of(b)) {
            let parts =
                if sites.is_some() { 1 } else { (repeats(&sample.rows[site[0]]) as usize).min(folds) };
            for (part, &row) in (0..parts).cartesian_product(site) {
                let weight = weight_scale * sample.rows[row].weight / parts as f64;
                dealt[(turn + part) % folds].push(Entry {
                    row,
                    site: site_of(row),
                    target: targets[row],
                    weight,
                });
            }
            (site_sizes[site_of(site[0])], turn) = (site.len() as f64, turn + parts);
        }
        if site_sizes.iter().all(|&size| size <= 1.0) {
            site_sizes.clear();
        }

        let mut training = Self {
            target,
            loss,
            scale,
            folds: folds.min(turn),
            entries: Vec::new(),
            blocks: Vec::new(),
            weight_scale,
            site_sizes,
            limit: f64::INFINITY,
            least_limit: if loss.is_log() { 1.0 } else { least_limit(&targets) },
        };
        let mut pieces: Vec<_> = dealt
            .iter()
            .enumerate()
            .flat_map(|(fold, entries)| {
                let height = entries
                    .len()
                    .div_ceil(entries.len().div_ceil(BLOCK_ROWS).max(1))
                    .next_multiple_of(LANES)
                    .max(LANES);
                entries.chunks(height).enumerate().map(move |(turn, entries)| (turn, fold, entries))
            })
            .collect();
        pieces.sort_by_key(|&(turn, fold, _)| (turn, fold));
        let mut encoded = Block::default();
        for (_, fold, entries) in pieces {
            sample.gather(&entries.iter().map(|entry| entry.row).collect::<Vec<_>>(), &mut encoded);
            let (targets, weights) = (vec![1.0; encoded.len()], vec![0.0; encoded.len()]);
            let mut rows = MemberRows {
                inputs: Block::default(),
                slots: levels.iter().map(|level| level.of_rows(&encoded)).collect(),
                targets,
                weights,
            };
            inputs.apply(&encoded, &mut rows.inputs);
            entries
                .iter()
                .enumerate()
                .for_each(|(i, entry)| (rows.targets[i], rows.weights[i]) = (entry.target, entry.weight));
            let first = training.entries.len();
            training.entries.extend(entries);
            training.blocks.push(TrainingBlock { fold, entries: first..training.entries.len(), rows });
        }
        Ok(training)
    }

    /// The blocks that a member trains on, which holds out `fold`.
    pub fn without(&self, fold: Option<usize>) -> Vec<&MemberRows> {
        self.blocks.iter().filter(|block| Some(block.fold) != fold).map(|block| &block.rows).collect()
    }

    /// Each entry's working target and weight.
    pub fn working(&self) -> impl Iterator<Item = (f64, f64)> {
        self.blocks.iter().flat_map(|block| {
            block
                .rows
                .targets
                .iter()
                .copied()
                .zip(block.rows.weights.iter().copied())
                .take(block.entries.len())
        })
    }

    /// The number of independent observations that the rows amount to.
    pub fn observations(&self) -> f64 {
        self.working().map(|(_, weight)| weight).sum()
    }

    /// The same, if the readings of one site were independent.
    pub fn readings(&self) -> f64 {
        self.entries.iter().map(|entry| entry.weight).sum()
    }

    /// Whether the rows are mostly repeated readings, so that more rows would tell little more.
    pub fn is_limited_by_sites(&self) -> bool {
        self.observations() < MOSTLY_SITES * self.readings()
    }

    /// The mean deviance of held-out sums, in which no entry counts for more than `limit` deviations.
    pub fn error(&self, held_out: &[f64], limit: f64) -> f64 {
        let error = |(entry, &sum): (&Entry, &f64)| {
            entry.weight * self.loss.at(sum, entry.target).deviance.min(limit * limit)
        };
        self.entries.iter().zip(held_out).map(error).sum::<f64>() / self.readings()
    }

    /// The band of a model's sum, which is the wider the closer its held-out sums are.
    pub fn band(&self, statistics: &TableStatistics, held_out: &[f64]) -> Option<[f64; 2]> {
        let [low, high] = statistics.target_ends[self.target].range();
        let closeness =
            (self.error(&vec![0.0; held_out.len()], self.limit) / self.error(held_out, self.limit)).sqrt();
        let limits = band(
            &ColumnStats::of_range(low, high),
            Closeness::Ratio(if closeness > 1.0 { closeness.min(WIDEST_BAND) } else { 1.0 }),
        )?;
        Some(if self.loss.is_log() {
            [(limits[0].max(SMALLEST_MEAN * high)).ln(), limits[1].ln()]
        } else {
            limits
        })
    }

    /// What pulling in has taken from each entry's target, and should be given back to the mean. A tail has
    /// many rows. One row far beyond all the others is a mistake, and must not move every prediction.
    pub fn taken(&self) -> Vec<f64> {
        let taken: Vec<_> = self
            .entries
            .iter()
            .zip(self.working())
            .map(|(entry, (target, _))| entry.target - target)
            .collect();
        let runner_up =
            taken.iter().map(|taken| taken.abs()).k_largest_by(2, f64::total_cmp).last().unwrap_or(0.0);
        let most = LONE_ROW * (runner_up + self.limit);
        taken.iter().map(|taken| taken.clamp(-most, most)).collect()
    }

    /// Revises the working targets and weights, given each entry's held-out sum. A target far from that is
    /// pulled in, so that no single row earns a term. Rows whose errors agree within a site weigh less.
    pub fn revise(&mut self, held_out: &[f64]) {
        let loss = self.loss;
        let means: Vec<_> = held_out.iter().map(|&sum| loss.mean(sum)).collect();
        let errors = self
            .entries
            .iter()
            .zip(&means)
            .map(|(entry, &mean)| (entry.target - mean) / loss.deviation(mean))
            .collect();
        let residuals = tamed(&without_spikes(errors));
        let (weight, square) =
            self.entries.iter().zip(&residuals).fold((0.0, 0.0), |(weight, square), (entry, residual)| {
                (weight + entry.weight, square + entry.weight * residual * residual)
            });
        self.limit = (TUNING.least_clip.max(weight.powf(TUNING.clip_growth)) * (square / weight).sqrt())
            .max(self.least_limit);
        let correlation = self.correlation_within_sites(&residuals);
        let typical = loss.mean(0.0);
        for block in &mut self.blocks {
            for (i, (entry, &mean)) in
                self.entries[block.entries.clone()].iter().zip(&means[block.entries.clone()]).enumerate()
            {
                block.rows.targets[i] =
                    pulled_in(entry.target, mean, self.limit * loss.deviation(mean), typical);
                let others = self.site_sizes.get(entry.site).map_or(0.0, |size| size - 1.0);
                block.rows.weights[i] = entry.weight / (1.0 + others * correlation);
            }
        }
    }

    fn correlation_within_sites(&self, residuals: &[f64]) -> f64 {
        let (mut sums, mut own, mut possible) = (vec![0.0; self.site_sizes.len()], 0.0, 0.0);
        for (entry, residual) in self.entries.iter().zip(residuals).filter(|_| !self.site_sizes.is_empty()) {
            sums[entry.site] += residual;
            (own, possible) = (
                own + residual * residual,
                possible + (self.site_sizes[entry.site] - 1.0) * residual * residual,
            );
        }
        if possible > 0.0 { ((dot(&sums, &sums) - own) / possible).clamp(0.0, 1.0) } else { 0.0 }
    }

    /// Runs `work` with no target pulled in, and with this `weight` for each entry.
    pub fn with_given_targets<T>(
        &mut self,
        weight: impl Fn(&Entry) -> f64,
        work: impl FnOnce(&Self) -> T,
    ) -> T {
        let mut working = Vec::new();
        for TrainingBlock { entries, rows, .. } in &mut self.blocks {
            working.push((rows.targets.clone(), rows.weights.clone()));
            for (i, entry) in self.entries[entries.clone()].iter().enumerate() {
                (rows.targets[i], rows.weights[i]) = (entry.target, weight(entry));
            }
        }
        let result = work(self);
        for (block, working) in self.blocks.iter_mut().zip(working) {
            (block.rows.targets, block.rows.weights) = working;
        }
        result
    }

    /// Rounds every number that the members read. Their descent magnifies the smallest difference, so a
    /// change of units would otherwise give another model.
    pub fn coarsen(&mut self) {
        let round_target = if self.loss.is_log() { coarse_factor } else { coarse };
        for entry in &mut self.entries {
            (entry.target, entry.weight) = (round_target(entry.target), coarse_factor(entry.weight));
        }
        for MemberRows { inputs, targets, weights, .. } in self.blocks.iter_mut().map(|block| &mut block.rows)
        {
            (0..inputs.width())
                .for_each(|j| inputs.column_mut(j).iter_mut().for_each(|value| *value = coarse(*value)));
            targets.iter_mut().for_each(|target| *target = round_target(*target));
            weights.iter_mut().for_each(|weight| *weight = coarse_factor(*weight));
        }
        self.limit = coarse_factor(self.limit);
    }

    /// Keeps these entries, in this order and without their inputs. No member can be fitted afterwards.
    pub fn keep_for_judging(&mut self, kept: &[usize]) {
        let working: Vec<_> = self.working().collect();
        let (targets, weights) = kept.iter().map(|&entry| working[entry]).unzip();
        self.entries = kept.iter().map(|&entry| self.entries[entry]).collect();
        self.blocks = vec![TrainingBlock {
            fold: 0,
            entries: 0..kept.len(),
            rows: MemberRows { targets, weights, ..MemberRows::default() },
        }];
        if !self.site_sizes.is_empty() {
            self.site_sizes.fill(0.0);
            self.entries.iter().for_each(|entry| self.site_sizes[entry.site] += 1.0);
        }
    }

    /// Sets the last input of every entry.
    pub fn set_index(&mut self, values: &[f64]) {
        for block in &mut self.blocks {
            let last = block.rows.inputs.width() - 1;
            block.rows.inputs.column_mut(last)[..block.entries.len()]
                .copy_from_slice(&values[block.entries.clone()]);
        }
    }
}

/// `value` on a grid of about a ten-millionth, or with the precision of float32 where that is coarser.
pub fn coarse(value: f64) -> f64 {
    let rounded = (value + GRID_OFFSET) - GRID_OFFSET;
    if rounded.abs() > 1.0 { coarse_factor(rounded) } else { rounded }
}

/// `value` with the precision of float32, whatever its size.
pub fn coarse_factor(value: f64) -> f64 {
    const DROPPED_BITS: u32 = f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS;
    f64::from_bits((value.to_bits() + (1 << (DROPPED_BITS - 1))) >> DROPPED_BITS << DROPPED_BITS)
}
