//! The numbers from which a pursuit model predicts.

use pulp::Simd;
use serde::{Deserialize, Serialize};

use super::input_map::InputMap;
use super::term::{TermValues, add_column, evaluate_term, gather_shifts, project};
use crate::engine::predict::{Notes, Output};
use crate::engine::rows::{Block, Table};
use crate::engine::simd::{group, in_groups, vectorised, vectors_mut};
use crate::errors::Result;
use crate::inputs::ColumnEncoding;
use crate::models::band::NEGLIGIBLE_MOVE;

/// `Σ coefficients[k] vᵏ`, where `v = s / √(1 + s²)` and `s` is a linear function of some inputs.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Term {
    pub inputs: Vec<usize>,
    pub weights: Vec<f64>,
    pub bias: f64,
    /// In the model's unit, and already divided by the number of members.
    pub coefficients: Vec<f64>,
}

/// What the levels of one column do.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LevelEffects {
    pub column: usize,
    /// What each level adds to the sum, by its index.
    pub effects: Vec<f64>,
    /// Each level's row in `shifts`.
    pub slots: Vec<u32>,
    /// Row-major: what is added to the latent of each term. It is empty where no level shifts any.
    pub shifts: Vec<f64>,
}

/// `centre + unit * (trend + Σ terms)`, held to a band, and then through the link.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PursuitPredictor {
    pub inputs: InputMap,
    /// The linear weight of each of the first inputs. With the levels' effects, that is the trend.
    pub linear: Vec<f64>,
    pub levels: Vec<LevelEffects>,
    /// The terms of every member, one member after another.
    pub terms: Vec<Term>,
    pub centre: f64,
    pub unit: f64,
    /// Before the link.
    pub band: Option<[f64; 2]>,
    /// Whether the band widens to take in the trend.
    pub follows_trend: bool,
    pub has_log_link: bool,
}

/// A model's values on one block. Its memory is reused.
#[derive(Default)]
pub struct Workspace {
    pub inputs: Block,
    pub shifts: Block,
    /// The sums before the band and the link, and their trends, both in the target's units.
    pub sums: Vec<f64>,
    pub trends: Vec<f64>,
    /// The derivative of the terms in each input, in the model's unit.
    pub slopes: Block,
}

impl PursuitPredictor {
    pub fn has_shifts(&self) -> bool {
        self.levels.iter().any(|level| !level.shifts.is_empty())
    }

    /// Fills the sums and trends of an encoded block and, with `SLOPES`, the slopes.
    pub fn forward<const SLOPES: bool>(&self, encoded: &Block, work: &mut Workspace) {
        let (Workspace { inputs, shifts, sums, trends, slopes }, len, has_shifts) =
            (work, encoded.len(), self.has_shifts());
        self.inputs.apply(encoded, inputs);
        sums.resize(len, 0.0);
        trends.clear();
        trends.resize(len, 0.0);
        slopes.reshape(len, if SLOPES { inputs.width() } else { 0 });
        (0..slopes.width()).for_each(|j| slopes.column_mut(j).fill(0.0));
        for level in &self.levels {
            trends
                .iter_mut()
                .zip(encoded.column(level.column))
                .for_each(|(trend, &index)| *trend += level.effects[index as u32 as usize]);
        }
        let pairs = self.terms.windows(2).map(|pair| pair[0].inputs == pair[1].inputs);
        let reads_as_next: Vec<_> = pairs.chain([false]).collect();
        vectorised!(|simd| {
            for (j, weight) in self.linear.iter().enumerate() {
                trends.iter_mut().zip(inputs.column(j)).for_each(|(trend, value)| *trend += weight * value);
            }
            if has_shifts {
                let shifting: Vec<_> = self.levels.iter().filter(|level| !level.shifts.is_empty()).collect();
                let (tables, terms): (Vec<_>, _) =
                    (shifting.iter().map(|level| &level.shifts[..]).collect(), self.terms.len());
                let mut starts = vec![0; len * tables.len()];
                for (c, level) in shifting.iter().enumerate() {
                    for (own, &index) in
                        starts.chunks_exact_mut(tables.len()).zip(encoded.column(level.column))
                    {
                        own[c] = level.slots[index as u32 as usize] * terms as u32;
                    }
                }
                gather_shifts(&tables, &starts, len, terms, shifts);
            }
            let (sums, trends) = (vectors_mut(simd, sums), vectors_mut(simd, trends));
            in_groups!(sums.len(), N, |at| {
                let mut total: [_; N] = group(trends, at);
                let mut next = None;
                for (k, term) in self.terms.iter().enumerate() {
                    let own = (&term.weights[..], term.bias);
                    let mut latent = match next.take() {
                        Some(latent) => latent,
                        None if reads_as_next[k] => {
                            let pair = [own, (&self.terms[k + 1].weights[..], self.terms[k + 1].bias)];
                            let [first, second] = project::<_, N, 2>(simd, &term.inputs, pair, inputs, at);
                            next = Some(second);
                            first
                        }
                        None => project::<_, N, 1>(simd, &term.inputs, [own], inputs, at)[0],
                    };
                    if has_shifts {
                        add_column(simd, &mut latent, shifts.column(k), at);
                    }
                    let TermValues { value, slope, .. } = evaluate_term(simd, &term.coefficients, latent);
                    for i in 0..N {
                        total[i] = simd.add_f64s(total[i], value[i]);
                    }
                    for (&j, &weight) in term.inputs.iter().zip(&term.weights).filter(|_| SLOPES) {
                        let column = &mut vectors_mut(simd, slopes.column_mut(j))[at..at + N];
                        for i in 0..N {
                            column[i] = simd.mul_add_e_f64s(slope[i], simd.splat_f64s(weight), column[i]);
                        }
                    }
                }
                let (unit, centre) = (simd.splat_f64s(self.unit), simd.splat_f64s(self.centre));
                for i in 0..N {
                    sums[at + i] = simd.mul_add_e_f64s(total[i], unit, centre);
                    trends[at + i] = simd.mul_add_e_f64s(trends[at + i], unit, centre);
                }
            });
            for (j, weight) in self.inputs.index.iter().enumerate().filter(|_| SLOPES) {
                let (column, through_index) = slopes.write_before(j, self.inputs.warps.len());
                column.iter_mut().zip(through_index).for_each(|(slope, through)| *slope += weight * through);
            }
        });
    }

    /// What each of the caller's columns adds to the trend in the first `count` rows, in the model's unit.
    pub fn trend_parts(&self, encoded: &Block, count: usize) -> Vec<Vec<f64>> {
        let (sources, mut inputs) = (self.inputs.encoding.sources(), vec![0.0; count]);
        let mut parts = vec![vec![0.0; count]; self.inputs.encoding.width()];
        for (warp, weight) in self.inputs.warps.iter().zip(&self.linear) {
            warp.apply(encoded.column(warp.column), &mut inputs);
            parts[sources[warp.column]]
                .iter_mut()
                .zip(&inputs)
                .for_each(|(part, input)| *part += weight * input);
        }
        for LevelEffects { column, effects, .. } in &self.levels {
            parts[*column]
                .iter_mut()
                .zip(encoded.column(*column))
                .for_each(|(part, &level)| *part += effects[level as usize]);
        }
        parts
    }

    /// A sum, held to the band.
    #[inline(always)]
    pub fn bounded(&self, sum: f64, trend: f64) -> f64 {
        match self.band {
            Some([low, high]) if self.follows_trend => sum.max(low.min(trend)).min(high.max(trend)),
            Some([low, high]) => sum.max(low).min(high),
            None => sum,
        }
    }

    /// The prediction for a sum that has been held to the band.
    pub fn linked(&self, bounded: f64) -> f64 {
        if self.has_log_link { bounded.exp() } else { bounded }
    }

    /// Whether the band moved a sum by more than rounding.
    fn has_moved(&self, sum: f64, bounded: f64) -> bool {
        (sum - bounded).abs() > NEGLIGIBLE_MOVE * (self.unit + (bounded - self.centre).abs())
    }

    pub fn row_cost(&self) -> usize {
        let shifts = self.levels.len() * self.terms.len();
        30 * self.inputs.warps.len()
            + shifts
            + self.terms.iter().map(|term| term.weights.len() + term.coefficients.len() + 30).sum::<usize>()
    }

    /// Writes the predictions of an encoded block. Returns whether they are finite.
    pub fn predict_block(
        &self,
        encoded: &Block,
        work: &mut Workspace,
        out: &mut [f64],
        notes: &mut Notes,
    ) -> bool {
        self.forward::<false>(encoded, work);
        self.finish(work, out, notes)
    }

    /// Writes the predictions for the sums of `work`. Returns whether they are finite.
    pub fn finish(&self, work: &Workspace, out: &mut [f64], notes: &mut Notes) -> bool {
        for ((out, &sum), &trend) in out.iter_mut().zip(&work.sums).zip(&work.trends) {
            let bounded = self.bounded(sum, trend);
            notes.bounded += usize::from(self.has_moved(sum, bounded));
            *out = if sum.is_finite() { self.linked(bounded) } else { sum };
        }
        out.iter().all(|value| value.is_finite())
    }

    /// What the slopes of a row's terms, and those of its trend, are multiplied by.
    pub fn slope_gains(&self, sum: f64, trend: f64, notes: &mut Notes) -> [f64; 2] {
        let bounded = self.bounded(sum, trend);
        let (gain, is_held) =
            (self.unit * if self.has_log_link { bounded.exp() } else { 1.0 }, self.has_moved(sum, bounded));
        notes.bounded += usize::from(is_held);
        [if is_held { 0.0 } else { gain }, if is_held && bounded != trend { 0.0 } else { gain }]
    }

    /// Writes the exact derivative of each row's prediction in each column, row by row. It is 0 for levels
    /// and gaps. Where the band holds a prediction, it is that of the limit which holds it.
    pub fn gradient_into(&self, x: &Table, out: Output) -> Result<Notes> {
        let width = self.inputs.encoding.width();
        self.inputs.encoding.map_encoded(
            x,
            self.row_cost(),
            width,
            out,
            |encoded, unseen, work: &mut Workspace, out, notes| {
                self.forward::<true>(encoded, work);
                let gains = |(&sum, &trend): (&f64, &f64)| self.slope_gains(sum, trend, notes).into();
                let (of_terms, of_trend): (Vec<f64>, Vec<f64>) =
                    work.sums.iter().zip(&work.trends).take(out.len() / width).map(gains).unzip();
                for (j, warp) in self.inputs.warps.iter().enumerate().filter(|(_, warp)| warp.column < width)
                {
                    let (slopes, values, linear) = (
                        work.slopes.column_mut(j),
                        encoded.column(warp.column),
                        self.linear.get(j).unwrap_or(&0.0),
                    );
                    vectorised!(|_simd| for (((slope, &value), of_terms), of_trend) in
                        slopes.iter_mut().zip(values).zip(&of_terms).zip(&of_trend)
                    {
                        *slope = (*slope * of_terms + linear * of_trend) * warp.derivative(value);
                    });
                    out.chunks_exact_mut(width)
                        .zip(slopes)
                        .for_each(|(row, slope)| row[warp.column] += *slope);
                }
                self.inputs.encoding.clear_gaps(encoded, unseen, out);
                out.iter().all(|slope| slope.is_finite())
            },
        )
    }

    /// Whether the sizes of its parts agree, so that using it cannot panic.
    pub fn is_consistent(&self) -> bool {
        let (InputMap { encoding, warps, index }, encoded) =
            (&self.inputs, self.inputs.encoding.sources().len());
        let fits = |level: &LevelEffects| {
            let Some(ColumnEncoding::Levels(levels)) = encoding.columns.get(level.column) else {
                return false;
            };
            let has_row = |&slot: &u32| {
                level.shifts.is_empty() || (slot as usize + 1) * self.terms.len() <= level.shifts.len()
            };
            [level.effects.len(), level.slots.len()] == [levels.unseen() + 1; 2]
                && level.slots.iter().all(has_row)
        };
        encoding.width() > 0
            && encoding.levels().all(|(_, levels)| levels.texts.is_sorted())
            && warps.iter().all(|warp| warp.column < encoded)
            && index.len().max(self.linear.len()) <= warps.len()
            && self.levels.iter().all(fits)
            && self.terms.iter().all(|term| {
                term.inputs.len() == term.weights.len()
                    && term.inputs.iter().all(|&j| j < self.inputs.count())
            })
    }
}
