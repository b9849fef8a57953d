//! The candidate loop: a degree search on each subset of the features, and their ranking.

use std::sync::Arc;

use crate::engine::pass::Driver;
use crate::engine::rows::Rows;
use crate::engine::runtime;
use crate::engine::summary::FoldSummaries;
use crate::errors::Result;
use crate::models::regressor::{Features, Fit};
use crate::models::search::{HeldOutModel, Search};
use crate::validation::{FoldScorer, Scores};

/// The working memory of the candidates that are taken at once, in float64 values.
const WAVE_MEMORY: usize = 12_000_000;

/// The most candidates that one thread takes through their passes together.
const GROUP: usize = 12;
/// The fewest groups that keep the threads evenly busy.
const GROUPS_WANTED: usize = 8;
/// Roughly, the multiply-adds of one fit's solves.
const FIT_COST: usize = 40_000;
/// Roughly, the multiply-adds of each of a fit's rows.
const ROW_COST: usize = 60;

type Subset = Arc<[usize]>;
/// A subset's scores and, unless every degree failed, its winner's model in each split.
type SubsetResult = (Scores, Option<HeldOutModel>);
/// The same of a subset that did not fail.
pub type Leader = (Scores, HeldOutModel);

/// One subset's place in the ranking.
#[derive(Debug, Clone)]
pub struct Candidate {
    /// The positions of its features.
    pub combination: Arc<[usize]>,
    /// `None` if every degree failed.
    pub degree: Option<usize>,
    /// That degree's squared error in each fold, in the unit of the network's scores.
    pub(crate) losses: Vec<f64>,
}

impl Candidate {
    pub(super) fn mean_loss(&self) -> f64 {
        self.losses.iter().sum::<f64>() / self.losses.len() as f64
    }
}

/// A candidate with its place in the enumeration and, while it may yet be kept, its scores and models.
struct Ranked {
    position: usize,
    loss: f64,
    candidate: Candidate,
    leader: Option<Box<Leader>>,
}

impl Ranked {
    fn new(position: usize, combination: Subset, (scores, model): SubsetResult) -> Self {
        let degree = scores.selected_degree();
        let candidate =
            Candidate { combination, degree, losses: scores.losses_of(degree.unwrap_or(1)).to_vec() };
        Self {
            position,
            loss: candidate.mean_loss(),
            candidate,
            leader: model.map(|model| Box::new((scores, model))),
        }
    }
}

/// What all candidates share.
pub struct CandidateSearch<'a> {
    /// Every subset's stage one comes from the columns of these.
    pub table: &'a FoldSummaries,
    pub scorer: &'a FoldScorer,
    pub search: &'a Search<'a>,
    /// The size of the largest subset.
    pub widest: usize,
    /// The rows, where they stay in cache while group after group of candidates reads them.
    pub cached: Option<&'a Rows<'a>>,
}

impl CandidateSearch<'_> {
    /// Fits each subset to each split, in one pass.
    pub fn fit(
        &self,
        driver: &impl Driver,
        subsets: &[Subset],
        splits: &[Option<usize>],
    ) -> Result<Vec<Fit>> {
        self.search.fit_all(driver, subsets.len() * splits.len(), self.widest, |i| {
            let (subset, split) = (&subsets[i / splits.len()], splits[i % splits.len()]);
            let summary = self.table.of(split).select(subset);
            Fit::start(Features::Subset(subset.clone()), split, &summary, &self.search.settings)
        })
    }

    /// Each subset's outcome, in two passes.
    fn score(&self, driver: &impl Driver, subsets: &[Subset]) -> Result<Vec<SubsetResult>> {
        let splits: Vec<_> = (0..self.search.folds.count()).map(Some).collect();
        let (fits, scores) = self.search.score(driver, self.scorer, self.fit(driver, subsets, &splits)?)?;
        let outcome = |(scores, fits): (Scores, _)| {
            let model = scores.selected_degree().map(|degree| HeldOutModel::new(fits, degree)).transpose()?;
            Ok((scores, model))
        };
        scores.into_iter().zip(fits.chunks(splits.len())).map(outcome).collect()
    }

    /// The same for cached rows. Each thread takes a few subsets from start to finish, so that their
    /// models never leave its cache. They are dealt in turn, since neighbours tend to cost alike.
    fn score_in_groups(&self, rows: &Rows, subsets: &[Subset]) -> Result<Vec<SubsetResult>> {
        let count = subsets.len().div_ceil(GROUP).max(GROUPS_WANTED).next_multiple_of(2);
        let cost = subsets.len() / count * self.search.folds.count() * (FIT_COST + ROW_COST * rows.count());
        let score = |first: usize| {
            let group: Vec<_> = subsets[first..].iter().step_by(count).cloned().collect();
            runtime::with_steps_per_pass(1.0 / count as f64, || self.score(rows, &group)).map(Vec::into_iter)
        };
        let mut groups = runtime::map(count, cost, score).into_iter().collect::<Result<Vec<_>>>()?;
        Ok((0..subsets.len()).filter_map(|i| groups[i % count].next()).collect())
    }

    /// Sorts by loss. Losses that are equal within rounding keep the order of enumeration.
    fn sort(&self, entries: &mut [Ranked]) {
        entries.sort_by(|a, b| a.loss.total_cmp(&b.loss).then(a.position.cmp(&b.position)));
        let mut start = 0;
        while let Some(best) = entries.get(start).map(|entry| entry.loss) {
            let tied = 1 + entries[start + 1..]
                .iter()
                .take_while(|entry| self.scorer.ties(entry.loss, best, 0.0))
                .count();
            entries[start..start + tied].sort_by_key(|entry| entry.position);
            start += tied;
        }
    }

    /// All `count` subsets, best first, and the first `top_k` that did not fail.
    pub fn rank(
        &self,
        driver: &impl Driver,
        mut subsets: impl Iterator<Item = Subset>,
        count: usize,
        top_k: usize,
    ) -> Result<(Vec<Candidate>, Vec<Leader>)> {
        let wave =
            (WAVE_MEMORY / (self.search.folds.count() * self.search.memory_per_fit(self.widest))).max(1);
        runtime::plan(2 * count.div_ceil(wave));
        let (mut leaders, mut others) = (Vec::new(), Vec::new());
        for first in (0..count).step_by(wave) {
            let subsets: Vec<_> = subsets.by_ref().take(wave).collect();
            let outcomes = match self.cached {
                Some(rows) if subsets.len() >= GROUPS_WANTED => self.score_in_groups(rows, &subsets)?,
                _ => self.score(driver, &subsets)?,
            };
            let entry = |((position, subset), outcome)| Ranked::new(position, subset, outcome);
            leaders.extend((first..).zip(subsets).zip(outcomes).map(entry));
            self.sort(&mut leaders);
            others.extend(
                leaders.drain(top_k.min(leaders.len())..).map(|entry| Ranked { leader: None, ..entry }),
            );
        }
        self.sort(&mut others);
        let kept: Vec<_> = leaders.iter_mut().map_while(|entry| Some(*entry.leader.take()?)).collect();
        if kept.is_empty() {
            return Err(Scores::no_winner());
        }
        Ok((leaders.into_iter().chain(others).map(|entry| entry.candidate).collect(), kept))
    }
}
