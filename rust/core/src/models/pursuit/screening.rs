//! Ranks the inputs of a wide table, of which the terms can read only some.

use super::term::add_into;
use super::training::{Training, TrainingBlock};
use crate::engine::runtime;

/// A column varies in one fold alone if that fold has this share of its spread.
const LOCAL_SHARE: f64 = 0.7;

/// The weighted sums behind one correlation: of 1, a, b, a², b² and ab.
type PairSums = [f64; 6];

fn squared_correlation([weight, a, b, aa, bb, ab]: PairSums) -> f64 {
    let variances = (aa - a * a / weight) * (bb - b * b / weight);
    if variances > 0.0 { (ab - a * b / weight).powi(2) / variances } else { 0.0 }
}

/// For each input and fold, the sums of four signs that the input matters: a slope in the target, a bend in
/// the linear fit's residuals, and a slope or bend in their size, which is how an interaction shows.
pub struct Relevance(Vec<Vec<[PairSums; 4]>>);

impl Relevance {
    pub fn new(training: &Training, inputs: &[usize], held_out: &[f64]) -> Self {
        let residual = |((target, _), &sum): ((f64, f64), &f64)| {
            training.loss.at(sum, target).pull.clamp(-training.limit, training.limit)
        };
        let residuals: Vec<_> = training.working().zip(held_out).map(residual).collect();
        let of_input = |j: usize| {
            let mut by_fold = vec![[PairSums::default(); 4]; training.folds];
            for TrainingBlock { fold, entries, rows } in &training.blocks {
                let values = rows.inputs.column(inputs[j]).iter().zip(&rows.targets).zip(&rows.weights);
                for (((input, &target), weight), &residual) in values.zip(&residuals[entries.clone()]) {
                    let v = input / (4.0 + input * input).sqrt();
                    for (sums, (a, b)) in by_fold[*fold].iter_mut().zip([
                        (v, target),
                        (v * v, residual),
                        (v, residual.abs()),
                        (v * v, residual.abs()),
                    ]) {
                        add_into(sums, &[1.0, a, b, a * a, b * b, a * b].map(|value| weight * value));
                    }
                }
            }
            by_fold
        };
        Self(runtime::map(inputs.len(), 200 * residuals.len(), of_input))
    }

    /// The positions of the `count` most relevant inputs, judged without the rows of `fold`.
    pub fn strongest(&self, count: usize, fold: Option<usize>) -> Vec<usize> {
        let score = |by_fold: &Vec<[PairSums; 4]>| {
            let (mut total, mut spreads) = ([PairSums::default(); 4], Vec::new());
            for (_, sums) in by_fold.iter().enumerate().filter(|(other, _)| Some(*other) != fold) {
                add_into(total.as_flattened_mut(), sums.as_flattened());
                let [weight, a, _, aa, ..] = sums[0];
                spreads.push(if weight > 0.0 { aa - a * a / weight } else { 0.0 });
            }
            // The held-out index knows nothing of a column that varies in one fold alone. A member would
            // learn its effect, and the index of all rows would then count it a second time.
            let is_local = spreads.len() > 1
                && spreads.iter().any(|&spread| spread > LOCAL_SHARE * spreads.iter().sum::<f64>());
            if is_local { -1.0 } else { total.map(squared_correlation).iter().sum::<f64>() }
        };
        let mut ranked: Vec<_> = self.0.iter().map(score).enumerate().collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranked.into_iter().take(count).map(|(position, _)| position).collect()
    }
}
