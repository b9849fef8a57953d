//! The combinatorial network: a degree search on every subset of the features, and a second search
//! on the out-of-fold predictions of the best few.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Combinations, HeldOutColumns, second_level};
use crate::error::Result;
use crate::features::{Inputs, Raw, Scratch};
use crate::pass::Driver;
use crate::predict::{Forward, Predict};
use crate::regressor::{Curve, Fit};
use crate::rows::{Block, Columns, Rows};
use crate::search::{HeldOutModel, Judge, RegressorSearch, Scores, Scoring, Search};
use crate::summary::FoldSummaries;
use crate::{reals, runtime};

/// The working memory of the candidates that share a pass, in float64 values.
const WAVE_MEMORY: usize = 1_500_000;

/// One subset's place in the ranking.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Candidate {
    /// The positions of its features.
    pub combination: Arc<[usize]>,
    /// `None` if every degree failed.
    pub degree: Option<usize>,
    /// That degree's squared error in each fold, in the unit of the network's scores.
    #[serde(with = "reals::many")]
    losses: Vec<f64>,
}

impl Candidate {
    fn mean_loss(&self) -> f64 {
        self.losses.iter().sum::<f64>() / self.losses.len() as f64
    }
}

/// A candidate with its place in the enumeration and, while it may yet be kept, its fold models.
struct Entry {
    position: usize,
    loss: f64,
    candidate: Candidate,
    models: Option<Box<(Vec<Fit<Raw>>, Scores)>>,
}

impl Entry {
    fn new(position: usize, combination: Arc<[usize]>, fits: Vec<Fit<Raw>>, scores: Scores) -> Self {
        let degree = scores.selected_degree();
        let candidate =
            Candidate { combination, degree, losses: scores.losses_of(degree.unwrap_or(1)).to_vec() };
        Self {
            position,
            loss: candidate.mean_loss(),
            candidate,
            models: degree.map(|_| Box::new((fits, scores))),
        }
    }
}

/// Sorts by loss. Losses that are equal within rounding keep the order of enumeration.
fn rank(entries: &mut [Entry], judge: &Judge) {
    entries.sort_by(|a, b| a.loss.total_cmp(&b.loss).then(a.position.cmp(&b.position)));
    let mut start = 0;
    while let Some(best) = entries.get(start).map(|entry| entry.loss) {
        let tied =
            1 + entries[start + 1..].iter().take_while(|entry| judge.ties(entry.loss, best, 0.0)).count();
        entries[start..start + tied].sort_by_key(|entry| entry.position);
        start += tied;
    }
}

/// A fitted combinatorial network.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Stack {
    width: usize,
    /// Every candidate, best first.
    pub ranking: Vec<Candidate>,
    /// The searches of the first `top_k`, each on its own columns.
    pub selected: Vec<RegressorSearch>,
    /// The search on their predictions.
    pub second_level: RegressorSearch,
}

/// A combinatorial network's per-row values.
pub struct StackHeldOut {
    /// The kept candidates' out-of-fold predictions: rows by `top_k`, row-major.
    pub first_level: Vec<f64>,
    /// The second level's.
    pub second_level: Vec<f64>,
}

impl Stack {
    /// Runs the search, which always scores by squared error. Also returns the out-of-fold values,
    /// where the rows are in memory.
    pub fn fit(
        driver: &impl Driver,
        combinations: &Combinations,
        search: &Search,
    ) -> Result<(Self, Option<StackHeldOut>)> {
        let search = &Search { scoring: Scoring::NegMeanSquaredError, ..*search };
        search.check()?;
        let (width, folds, top_k) = (driver.width(), search.folds.count(), combinations.top_k);
        let count = combinations.count(width, search)?;
        search.require_memory((top_k + 1).saturating_mul(folds + 1), combinations.max_size)?;
        let per_row = top_k as f64 * driver.in_memory().map_or(0, Rows::count) as f64;
        runtime::require_memory(
            count as f64 * (folds + combinations.max_size + 24) as f64 + per_row,
            || {
                format!(
                    "{count} candidates with top_k={top_k} are too many. Lower max_combination_size or top_k."
                )
            },
        )?;
        // Rows that come from afar make passes dear, so more candidates share each.
        let budget = if driver.in_memory().is_some() { WAVE_MEMORY } else { 8 * WAVE_MEMORY };
        let wave = (budget / (folds * search.memory_per_fit(combinations.max_size))).max(1);
        runtime::plan(1 + 2 * count.div_ceil(wave) + 2 + RegressorSearch::PASSES);

        let table = FoldSummaries::new(driver, search.folds, &Raw::ALL)?;
        let judge = Judge::new(&table, search)?;
        let fit_all = |subsets: &[Arc<[usize]>], splits: &[Option<usize>]| {
            search.fit_all(driver, subsets.len() * splits.len(), combinations.max_size, |i| {
                let (subset, split) = (&subsets[i / splits.len()], splits[i % splits.len()]);
                Fit::start(
                    Raw(Some(subset.clone())),
                    split,
                    &table.of(split).select(subset),
                    &search.settings,
                )
            })
        };

        let (mut leaders, mut others) = (Vec::new(), Vec::new());
        let mut subsets = combinations.of(width);
        for first in (0..count).step_by(wave) {
            let subsets: Vec<_> = subsets.by_ref().take(wave).collect();
            let (fits, scores) =
                judge.score(driver, fit_all(&subsets, &search.splits_then_all()[..folds])?)?;
            let mut fits = fits.into_iter();
            for (i, (subset, scores)) in subsets.into_iter().zip(scores).enumerate() {
                leaders.push(Entry::new(first + i, subset, fits.by_ref().take(folds).collect(), scores));
            }
            rank(&mut leaders, &judge);
            others.extend(
                leaders.drain(top_k.min(leaders.len())..).map(|entry| Entry { models: None, ..entry }),
            );
        }
        rank(&mut others, &judge);

        let (fold_fits, scores): (Vec<_>, Vec<_>) =
            leaders.iter_mut().filter_map(|entry| Some(*entry.models.take()?)).unzip();
        if scores.is_empty() {
            return Err(Scores::no_winner());
        }
        let kept: Vec<_> =
            leaders[..scores.len()].iter().map(|entry| entry.candidate.combination.clone()).collect();
        let (fold_fits, on_all_rows) = (fold_fits.concat(), fit_all(&kept, &[None])?);
        let models = HeldOutModel::of_winners(&fold_fits, &scores)?;
        let columns = HeldOutColumns(models.clone().into());
        let (selected, first_level) =
            RegressorSearch::finish(driver, search, &judge, models, on_all_rows, scores)?;
        let (second_level, values) = match driver.in_memory().zip(first_level.as_ref()) {
            Some((rows, stored)) => second_level::on_stored(rows, stored, search)?,
            None => RegressorSearch::fit_to(driver, &columns, search)?,
        };
        let held_out = first_level
            .zip(values)
            .map(|(first_level, second_level)| StackHeldOut { first_level, second_level });
        let ranking = leaders.into_iter().chain(others).map(|entry| entry.candidate).collect();
        Ok((Self { width, ranking, selected, second_level }, held_out))
    }

    /// A candidate's squared error in each fold, their mean, and their population standard deviation.
    pub fn errors(&self, candidate: &Candidate) -> (Vec<f64>, f64, f64) {
        let (unit, mean) = (self.selected[0].scores.unit, candidate.mean_loss());
        let spread = candidate.losses.iter().fold(0.0, |length, loss| (loss - mean).hypot(length));
        let deviation =
            if mean.is_finite() { spread / (candidate.losses.len() as f64).sqrt() } else { f64::INFINITY };
        (
            candidate.losses.iter().map(|loss| loss * unit * unit).collect(),
            mean * unit * unit,
            deviation * unit * unit,
        )
    }

    pub(crate) fn is_consistent(&self) -> bool {
        let fits = |(search, candidate): (&RegressorSearch, &Candidate)| {
            search.is_consistent() && search.regressor.width() == candidate.combination.len()
        };
        self.second_level.is_consistent()
            && self.second_level.regressor.width() == self.selected.len()
            && self.selected.len() <= self.ranking.len()
            && self.selected.iter().zip(&self.ranking).all(fits)
            && self.ranking.iter().all(|candidate| candidate.combination.iter().all(|&j| j < self.width))
            // Every feature is in some candidate, so a file cannot claim a width that it does not hold.
            && self.width <= self.ranking.iter().map(|candidate| candidate.combination.len()).sum()
    }
}

impl Forward for Stack {
    fn features(&self) -> usize {
        self.width
    }

    fn row_cost(&self) -> usize {
        self.width
            + self
                .selected
                .iter()
                .chain([&self.second_level])
                .map(|search| search.regressor.row_cost())
                .sum::<usize>()
    }

    fn last_curve(&self) -> &Curve {
        self.second_level.regressor.last_curve()
    }

    fn predict_block(&self, x: &Block, scratch: &mut Scratch) {
        scratch.lanes.start(x.len());
        scratch.built.reshape(x.len(), self.selected.len());
        for (index, (search, candidate)) in self.selected.iter().zip(&self.ranking).enumerate() {
            let (predictor, columns) =
                (&search.regressor.predictor, Columns { block: x, picked: Some(&candidate.combination) });
            let mut inputs = Inputs { columns, lanes: scratch.lanes.get(), anchored: false };
            predictor.apply(&mut inputs);
            if index == 0 {
                predictor.curve.set_anchor(&mut inputs.lanes);
            }
            scratch.built.column_mut(index).copy_from_slice(inputs.lanes.value);
        }
        let mut inputs =
            Inputs { columns: (&scratch.built).into(), lanes: scratch.lanes.get(), anchored: true };
        self.second_level.regressor.predictor.apply(&mut inputs);
        // A bad cell is an error even in a column that no kept candidate reads.
        if !x.is_finite() {
            inputs.lanes.value.fill(f64::NAN);
        }
    }
}
