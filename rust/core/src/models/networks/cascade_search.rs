//! Choosing a cascade's degrees one layer at a time.

use super::cascade::{Cascade, MAX_LAYERS};
use super::layer_pass::summarise_splits;
use crate::engine::checked::check_count;
use crate::engine::pass::Driver;
use crate::engine::predict::Predict;
use crate::engine::runtime;
use crate::engine::summary::FoldSummaries;
use crate::errors::Result;
use crate::models::regressor::{Features, Fit, Layers};
use crate::models::search::{HeldOutModel, HeldOutPass, Search, SearchSettings};
use crate::validation::{Residuals, Scores};

/// One pass summarises a layer's input, one fits its curves, and one scores them.
const PASSES_PER_LAYER: usize = 3;

/// A cascade whose degrees a greedy search chose, with the evidence.
#[derive(Debug, Clone)]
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
    pub fn fit(driver: &impl Driver, layers: usize, settings: &SearchSettings) -> Result<Self> {
        check_count("n_layers", layers, MAX_LAYERS)?;
        let search = &Search::new(settings)?;
        let (splits, folds) = (search.splits_then_all(), search.folds.count());
        search.require_memory(splits.len(), layers * driver.width())?;
        runtime::plan(PASSES_PER_LAYER * layers + 1);

        let table = FoldSummaries::new(driver, search.folds)?;
        let scorer = search.scorer(&table)?;
        let mut summaries = table.train;
        summaries.push(table.all);
        let mut earlier: Vec<_> =
            summaries.iter().map(|summary| Layers::new(summary, &search.settings)).collect();
        let mut cascade = Cascade::start(&summaries[folds], &search.settings);
        let mut evidence = Vec::with_capacity(layers);
        loop {
            let start = |i: usize| {
                Fit::start(Features::Layer(earlier[i].clone()), splits[i], &summaries[i], &search.settings)
            };
            let mut fits = search.fit_all(driver, splits.len(), summaries[0].features(), start)?;
            let on_all_rows = fits.remove(folds);
            let (fits, mut scores) = search.score(driver, &scorer, fits)?;
            let degree = scores[0].require_winner()?;
            evidence.append(&mut scores);
            for (layers, fit) in earlier.iter_mut().zip(fits.iter().chain([&on_all_rows])) {
                layers.push(fit.predictor(degree)?);
            }
            cascade.push(on_all_rows.finish(degree, &search.settings)?);
            if evidence.len() == layers {
                let models = vec![HeldOutModel::new(&fits, degree)?];
                let (mut residuals, _) =
                    HeldOutPass::run_on(driver, search.folds, models, scorer.count, false, true)?;
                return Ok(Self { cascade, scores: evidence, residuals: residuals.remove(0) });
            }
            let inputs =
                summarise_splits(driver, search.folds, earlier.iter().cloned().zip(splits.iter().copied()))?;
            cascade.note_input(&inputs[folds]);
            summaries = inputs.into_iter().map(|input| input.summary).collect();
        }
    }

    pub(crate) fn is_consistent(&self) -> bool {
        self.cascade.is_consistent()
            && self.residuals.is_consistent(self.cascade.width())
            && self.scores.len() == self.cascade.reports.len()
            && self.scores.iter().zip(self.cascade.degrees()).all(|(scores, degree)| scores.selects(degree))
    }
}
