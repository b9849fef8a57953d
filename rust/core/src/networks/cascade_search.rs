//! Choosing a cascade's degrees one layer at a time.

use serde::{Deserialize, Serialize};

use super::layer::Prefix;
use super::layer_pass::summarise_splits;
use super::{Cascade, MAX_LAYERS};
use crate::error::{Result, check_count};
use crate::features::Features;
use crate::pass::Driver;
use crate::regressor::Fit;
use crate::runtime;
use crate::search::{HeldOutModel, HeldOutPass, Judge, Residuals, Scores, Search};
use crate::summary::FoldSummaries;

/// A cascade whose degrees a greedy search chose, with the evidence.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CascadeSearch {
    /// Fitted to all rows.
    pub cascade: Cascade,
    /// One table of scores per layer.
    pub scores: Vec<Scores>,
    /// The distribution of the last step's out-of-fold errors.
    pub residuals: Residuals,
}

impl CascadeSearch {
    /// Runs the search, in three passes per layer and one more. Every fold has a cascade of its own,
    /// so no validation target reaches a later layer's input.
    pub fn fit(driver: &impl Driver, layers: usize, search: &Search) -> Result<Self> {
        check_count("n_layers", layers, MAX_LAYERS)?;
        search.check()?;
        let (splits, folds) = (search.splits_then_all(), search.folds.count());
        search.require_memory(splits.len(), layers * driver.width())?;
        runtime::plan(3 * layers + 1);

        let table = FoldSummaries::new(driver, search.folds)?;
        let judge = Judge::new(&table, search)?;
        let mut summaries = table.train;
        summaries.push(table.all);
        let mut prefixes: Vec<_> =
            summaries.iter().map(|summary| Prefix::new(summary, &search.settings)).collect();
        let mut cascade = Cascade::start(&summaries[folds], &prefixes[folds]);
        let mut evidence = Vec::with_capacity(layers);
        loop {
            let start = |i: usize| {
                Fit::start(Features::Layer(prefixes[i].clone()), splits[i], &summaries[i], &search.settings)
            };
            let mut fits = search.fit_all(driver, splits.len(), summaries[0].features(), start)?;
            let on_all_rows = fits.remove(folds);
            let (fits, mut scores) = judge.score(driver, fits)?;
            let degree = scores[0].require_winner()?;
            evidence.append(&mut scores);
            for (prefix, fit) in prefixes.iter_mut().zip(fits.iter().chain([&on_all_rows])) {
                prefix.push(fit.predictor(degree)?);
            }
            cascade.layers.push(on_all_rows.finish(degree, &search.settings)?);
            if evidence.len() == layers {
                let models = vec![HeldOutModel::new(&fits, degree)?];
                let (mut residuals, _) =
                    HeldOutPass::run_on(driver, search.folds, models, judge.count, false)?;
                return Ok(Self { cascade, scores: evidence, residuals: residuals.remove(0) });
            }
            let inputs =
                summarise_splits(driver, search.folds, prefixes.iter().cloned().zip(splits.iter().copied()))?;
            cascade.note_input(&inputs[folds]);
            summaries = inputs.into_iter().map(|input| input.summary).collect();
        }
    }

    pub(crate) fn is_consistent(&self) -> bool {
        self.cascade.is_consistent()
            && self.scores.len() == self.cascade.layers.len()
            && self.scores.iter().zip(self.cascade.degrees()).all(|(scores, degree)| scores.selects(degree))
            && self.residuals.is_valid()
    }
}
