//! A pursuit model's intervals: what they are calibrated on, and the doubt that a strange row adds.

use super::member::Member;
use super::network::Activations;
use super::predictor::{PursuitPredictor, Workspace};
use super::training::{Entry, Training};
use crate::engine::predict::{Notes, Output};
use crate::engine::rows::{BLOCK_ROWS, Block, Table};
use crate::engine::runtime;
use crate::engine::simd::vectorised;
use crate::errors::Result;
use crate::expression::{Expression, Value};
use crate::inputs::{ColumnEncoding, Encoding, Sample};
use crate::validation::{HeldOutRow, Intervals, MarginMemory, Margins, NoiseInput, Residuals, TargetSign};

/// One training range beyond a column's values, the doubt is this many times that of not knowing the value.
const DOUBT_PER_RANGE: f64 = 2.0;
/// Distances are held to this many ranges, so that their squares stay finite.
const FARTHEST: f64 = 1e6;
/// An unknown value counts as this many ranges beyond the data, so that it widens the interval even in a
/// column that the model hardly uses.
const UNKNOWN_DISTANCE: f64 = 0.25;
/// The members are compared with each other and with the model on this many blocks.
const COMPARED_BLOCKS: usize = 16;
/// Averaging is never trusted to leave less than this share of the errors' size.
const LEAST_KEPT: f64 = 0.5;

/// The share of a held-out error's size that the mean of all members keeps.
///
/// A held-out error holds one member's own scatter, which averaging removes. That scatter is measured among
/// the members that trained on a row. They agree more there than on a new row, so the share errs high.
fn kept_by_averaging(training: &Training, held_out: &[f64], members: &[Member], share: f64) -> f64 {
    let of_block = |index: usize| {
        let (block, mut work) = (&training.blocks[index], Activations::default());
        let mut sums = Vec::new();
        for member in members.iter().filter(|member| member.fold != Some(block.fold)) {
            member.network().forward(&block.rows, &mut work);
            sums.push(work.sums.clone());
        }
        let (all, trained) = (members.len() as f64, sums.len() as f64);
        // From the scatter of one member about the others to that of the holders' mean about the whole mean.
        let gain = share * ((1.0 / (all - trained).max(1.0) - 1.0 / all) / (1.0 - 1.0 / trained)).sqrt();
        let mut sizes = [0.0; 2];
        for (i, entry) in block.entries.clone().enumerate().filter(|_| sums.len() > 1) {
            let (Entry { target, weight, .. }, sum) = (training.entries[entry], held_out[entry]);
            let (mean, centre) =
                (training.loss.mean(sum), sums.iter().map(|own| own[i]).sum::<f64>() / trained);
            let size = |error: f64| (error.abs() / training.loss.deviation(mean)).min(training.limit);
            for own in &sums {
                let scatter = training.loss.mean(sum + gain * (own[i] - centre)) - mean;
                sizes[0] += weight * size(target - mean);
                // The mean size of the error with the scatter added and with it subtracted.
                sizes[1] += weight * size(target - mean).max(size(scatter));
            }
        }
        sizes
    };
    let cost = BLOCK_ROWS * members.iter().map(|member| member.shape.row_cost()).sum::<usize>();
    let sizes = runtime::map(training.blocks.len().min(COMPARED_BLOCKS), cost, of_block);
    let [plain, scattered] = [0, 1].map(|i| sizes.iter().map(|sums| sums[i]).sum::<f64>());
    // Taking the scatter out lowers the variance by as much as adding it again raised it.
    if plain > 0.0 { (2.0 - (scattered / plain).powi(2)).max(LEAST_KEPT * LEAST_KEPT).sqrt() } else { 1.0 }
}

/// What turns a standardised held-out sum, times the model's unit, into the model's own sum. The last steps
/// of a fit move the whole model, as far as a wild target moves the mean, and held-out errors must show that.
fn centre_of_held_out(
    model: &PursuitPredictor,
    sample: &Sample,
    training: &Training,
    held_out: &[f64],
) -> f64 {
    let (mut gaps, mut encoded, mut work) = (Vec::new(), Block::default(), Workspace::default());
    for entries in training.blocks.iter().take(COMPARED_BLOCKS).map(|block| block.entries.clone()) {
        let rows: Vec<_> = training.entries[entries.clone()].iter().map(|entry| entry.row).collect();
        sample.gather(&rows, &mut encoded);
        model.forward::<false>(&encoded, &mut work);
        gaps.extend(work.sums.iter().zip(&held_out[entries]).map(|(sum, own)| sum - model.unit * own));
    }
    let middle = gaps.len() / 2;
    *gaps.select_nth_unstable_by(middle, f64::total_cmp).1
}

/// Calibrates on each entry's held-out sum, for a model that gives `share` to the mean of `members`.
pub fn calibrate(
    model: &PursuitPredictor,
    sample: &Sample,
    training: &Training,
    held_out: &[f64],
    members: &[Member],
    share: f64,
) -> Residuals {
    let kept = kept_by_averaging(training, held_out, members, share);
    let centre = centre_of_held_out(model, sample, training, held_out);
    let unit = training.scale.unit();
    // Readings of one site are fewer observations than rows.
    let scale = training.observations() / training.readings();
    let row = |(&Entry { row, site, target, weight }, &sum): (&Entry, &f64)| {
        let mean = training.loss.mean(sum);
        let prediction = model.linked(centre + model.unit * sum);
        let moved = prediction - (training.scale.centre + unit * mean);
        HeldOutRow {
            prediction,
            error: unit * kept * (target - mean) - moved,
            weight: scale * weight,
            site,
            row,
        }
    };
    intervals_of(training.entries.iter().zip(held_out).map(row), &model.inputs.encoding, sample, training)
        .into()
}

/// The intervals for these held-out rows of the sample, whose noise may depend on any of its columns.
pub fn intervals_of(
    rows: impl Iterator<Item = HeldOutRow>,
    encoding: &Encoding,
    sample: &Sample,
    training: &Training,
) -> Intervals {
    let rows: Vec<_> = rows.filter(|row| row.error.is_finite() && row.prediction.is_finite()).collect();
    let input = |column: usize| {
        let levels = match encoding.columns.get(column) {
            Some(ColumnEncoding::Levels(levels)) => Some(levels.unseen() + 1),
            _ => None,
        };
        NoiseInput { column, values: sample.column(column), levels }
    };
    let sign = if training.loss.is_log() {
        TargetSign::NonNegative
    } else {
        TargetSign::of(sample.target(training.target).iter().copied())
    };
    Intervals::new(&rows, &(0..sample.x.width()).map(input).collect::<Vec<_>>(), sign)
}

/// Sums of squares over the columns in which each row is strange. Their memory is reused.
#[derive(Default)]
pub struct Strangeness {
    /// Of how far the model's sum may be off, in the model's unit.
    moves: Vec<f64>,
    /// Of the distances beyond the training values, in ranges.
    distances: Vec<f64>,
}

impl Strangeness {
    pub fn measure(
        &mut self,
        model: &PursuitPredictor,
        doubts: &[f64],
        encoded: &Block,
        unseen: &[[usize; 2]],
    ) {
        let Self { moves, distances } = self;
        for sums in [&mut *moves, &mut *distances] {
            sums.clear();
            sums.resize(encoded.len(), 0.0);
        }
        let in_units = |column: usize| if model.unit > 0.0 { doubts[column] / model.unit } else { 0.0 };
        for (column, number) in model.inputs.encoding.numbers() {
            let [low, high] = number.range.map(|end| 0.5 * end);
            let (inverse, weight) = (1.0 / (high - low), (DOUBT_PER_RANGE * in_units(column)).powi(2));
            let rows = moves.iter_mut().zip(distances.iter_mut()).zip(encoded.column(column));
            if inverse.is_finite() {
                vectorised!(|_simd| for ((moved, distances), value) in rows {
                    let distance =
                        ((0.5 * value - high).max(low - 0.5 * value) * inverse).clamp(0.0, FARTHEST);
                    *moved += weight * distance * distance;
                    *distances += distance * distance;
                });
            }
        }
        for &[row, column] in unseen {
            moves[row] += in_units(column).powi(2);
            distances[row] += UNKNOWN_DISTANCE * UNKNOWN_DISTANCE;
        }
    }

    /// The standard deviation that a row's strangeness adds. `gain` turns the model's unit into the target's.
    pub fn doubt(&self, row: usize, gain: f64, usual_error: f64) -> f64 {
        match self.distances[row] {
            0.0 => 0.0,
            distances => (gain * self.moves[row].sqrt()).hypot(usual_error * distances.sqrt()),
        }
    }
}

/// [`Strangeness`] in an expression. Its moves are in the target's unit.
pub struct LoweredStrangeness {
    moves: Value,
    distances: Value,
}

impl LoweredStrangeness {
    pub fn new(
        expression: &mut Expression,
        model: &PursuitPredictor,
        doubts: &[f64],
        encoded: &[Value],
    ) -> Self {
        let (encoding, mut moves, mut distances) = (&model.inputs.encoding, Vec::new(), Vec::new());
        for (column, number) in encoding.numbers() {
            let ([low, high], value) = (number.range, encoded[column]);
            if (1.0 / (high - low)).is_finite() {
                let inside = expression.clamp(value, number.range);
                let beyond = expression.sum(0.0, [(value, 1.0), (inside, -1.0)]);
                let distance = expression.sum(0.0, [(beyond, 1.0 / (high - low))]);
                let held = expression.clamp(distance, [-FARTHEST, FARTHEST]);
                let square = expression.square(held);
                moves.push((square, (DOUBT_PER_RANGE * doubts[column]).powi(2)));
                distances.push((square, 1.0));
            }
        }
        for (column, doubt) in doubts.iter().enumerate() {
            if let Some(is_unseen) = encoding.lower_unseen(expression, encoded, column) {
                moves.push((is_unseen, doubt * doubt));
                distances.push((is_unseen, UNKNOWN_DISTANCE * UNKNOWN_DISTANCE));
            }
        }
        Self { moves: expression.sum(0.0, moves), distances: expression.sum(0.0, distances) }
    }

    /// The square of [`Strangeness::doubt`]. With a log link, `gain` is the prediction.
    pub fn variance(&self, expression: &mut Expression, gain: Option<Value>, usual_error: Value) -> Value {
        let moves = expression.product([Some(self.moves), gain, gain].into_iter().flatten());
        let distances = expression.product([self.distances, usual_error, usual_error]);
        expression.sum(0.0, [(moves, 1.0), (distances, 1.0)])
    }
}

/// Writes the two ends of each row's interval. `doubts` says how far not knowing each column moves the sum.
pub fn write_intervals(
    model: &PursuitPredictor,
    doubts: &[f64],
    margins: &Margins,
    x: &Table,
    out: Output,
) -> Result<Notes> {
    type Memory = (Workspace, Vec<f64>, Strangeness, MarginMemory);
    model.inputs.encoding.map_encoded(
        x,
        model.row_cost(),
        2,
        out,
        |encoded, unseen, (work, predictions, strangeness, memory): &mut Memory, out, notes| {
            predictions.resize(out.len() / 2, 0.0);
            let is_finite = model.predict_block(encoded, work, predictions, notes);
            strangeness.measure(model, doubts, encoded, unseen);
            let doubt = |row: usize, usual_error: f64| {
                let gain = model.unit * if model.has_log_link { predictions[row] } else { 1.0 };
                strangeness.doubt(row, gain, usual_error)
            };
            margins.write(predictions, || encoded, doubt, memory, out) && is_finite
        },
    )
}
