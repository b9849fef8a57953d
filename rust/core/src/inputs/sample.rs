//! The rows that a fit holds in memory: all of a small table, and a weighted sample of a large one.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::encoder::Encoder;
use super::encoding::{ColumnEncoding, Encoding};
use super::statistics::{TableStatistics, priority};
use super::weights::weight_limits;
use crate::engine::pass::{Driver, Pass};
use crate::engine::rows::{BLOCK_ROWS, Block, Chunk, Folds, Picks, Table};
use crate::errors::{DataError, Result, ensure};

/// Copies each row whose priority is above the threshold, as `[x, y, weight]` with its levels indexed.
#[derive(Serialize, Deserialize)]
pub struct SamplePass {
    encoding: Encoding,
    threshold: f64,
}

impl Pass for SamplePass {
    type Summary = Vec<f64>;

    fn jobs(&self) -> usize {
        1
    }

    fn row_cost(&self) -> usize {
        20
    }

    fn run(&self, _: Range<usize>, chunk: &Chunk) -> Result<Vec<Option<Vec<f64>>>> {
        let (rows, encoder) = (chunk.rows, Encoder::new(&self.encoding, &chunk.rows.x)?);
        let is_drawn = |&row: &usize| priority(rows.weight(row), rows.offset + row) > self.threshold;
        let drawn: Vec<_> = chunk.range.clone().filter(is_drawn).collect();
        let (mut values, mut block) =
            (Vec::with_capacity(drawn.len() * (rows.width() + rows.targets() + 1)), Block::default());
        for drawn in drawn.chunks(BLOCK_ROWS) {
            rows.x.load(Picks::list(drawn), &mut block);
            encoder.index_levels(&mut block, |_, _, _| ());
            for (i, &row) in drawn.iter().enumerate() {
                let cells = (0..block.width())
                    .map(|j| block.column(j)[i])
                    .chain((0..rows.targets()).map(|j| rows.y.get(row, j)));
                // Equal values must have equal bits, and there are two zeros and many NaNs.
                values.extend(cells.map(|value| if value.is_nan() { f64::NAN } else { value + 0.0 }));
                values.push(rows.weight(row));
            }
        }
        Ok(vec![Some(values)])
    }

    fn merge(&self, mut earlier: Vec<f64>, later: Vec<f64>) -> Vec<f64> {
        earlier.extend(later);
        earlier
    }
}

/// One distinct row of a sample.
#[derive(Debug, Clone, Copy)]
pub struct SampledRow {
    /// The weight of the rows of the table that it stands for.
    pub weight: f64,
    /// The weight of the row and its copies alone.
    pub own_weight: f64,
    /// How often it occurs. A whole weight is a count of rows; other weights only say what matters more.
    pub copies: f64,
    /// Whether the same features also occur with another target.
    pub has_replicates: bool,
}

/// Distinct rows in a fixed order. So neither the order of the table's rows, nor the choice between
/// repeating a row and weighting it, changes a fit.
pub struct Sample {
    /// The encoded columns.
    pub x: Block,
    pub y: Block,
    pub rows: Vec<SampledRow>,
    /// Whether the table has more rows than were drawn.
    pub is_partial: bool,
    /// The most that one row weighs.
    pub heaviest: f64,
}

fn bits(values: &[f64]) -> impl Iterator<Item = u64> {
    values.iter().map(|value| value.to_bits())
}

impl Sample {
    /// Draws the sample in one pass. Each numeric column's gaps get its median there as their stand-in.
    pub fn draw(driver: &impl Driver, statistics: &TableStatistics, encoding: &mut Encoding) -> Result<Self> {
        let (width, last, threshold) =
            (driver.width(), driver.width() + driver.targets(), statistics.sampling_threshold());
        let drawn = driver
            .run(&Folds::WHOLE, &SamplePass { encoding: encoding.clone(), threshold })?
            .pop()
            .flatten()
            .unwrap_or_default();
        ensure!(!drawn.is_empty(), DataError::RowsGone);
        let mut sorted: Vec<_> = drawn.chunks_exact(last + 1).collect();
        sorted.sort_unstable_by(|a, b| bits(a).cmp(bits(b)));
        let are_counts = sorted.iter().all(|row| row[last].fract() == 0.0);
        let weight_of = |rows: &[&[f64]]| rows.iter().map(|row| row[last].max(threshold)).sum::<f64>();
        let by_features = || sorted.chunk_by(|a, b| bits(&a[..width]).eq(bits(&b[..width])));
        let [lightest, heaviest] = weight_limits(by_features().map(weight_of).collect());

        let (mut values, mut rows) = (Vec::new(), Vec::new());
        for same_features in by_features().filter(|same| weight_of(same) >= lightest) {
            // All targets of these features shrink alike, which keeps their mean.
            let shrink = (heaviest / weight_of(same_features)).min(1.0);
            for copies in same_features.chunk_by(|a, b| a[width..last] == b[width..last]) {
                let own: f64 = copies.iter().map(|row| row[last]).sum();
                values.push(&copies[0][..last]);
                rows.push(SampledRow {
                    weight: shrink * weight_of(copies),
                    own_weight: shrink * own,
                    copies: if are_counts { own } else { copies.len() as f64 },
                    has_replicates: copies.len() < same_features.len(),
                });
            }
        }
        let block = |columns: Range<usize>| {
            let mut block = Block::default();
            block.reshape(values.len(), columns.len());
            for (j, column) in columns.enumerate() {
                block
                    .column_mut(j)
                    .iter_mut()
                    .enumerate()
                    .for_each(|(i, value)| *value = values[i.min(values.len() - 1)][column]);
            }
            block
        };
        let mut sample =
            Self { x: block(0..width), y: block(width..last), rows, is_partial: threshold > 0.0, heaviest };
        for (j, column) in encoding.columns.iter_mut().enumerate() {
            let ColumnEncoding::Number(number) = column else { continue };
            let mut present: Vec<_> =
                sample.column(j).iter().copied().filter(|&value| !number.is_missing(value)).collect();
            if let Some(middle) = (!present.is_empty()).then_some(present.len() / 2) {
                number.fill = *present.select_nth_unstable_by(middle, f64::total_cmp).1;
            }
        }
        encoding.fill_gaps(&mut sample.x, |_, _, _| ());
        Ok(sample)
    }

    /// The observations in the table, over those in the sample.
    pub fn growth(&self) -> f64 {
        let sum = |term: fn(&SampledRow) -> f64| self.rows.iter().map(term).sum::<f64>();
        sum(|row| row.weight) / sum(|row| row.own_weight)
    }

    /// An encoded column, without its padding.
    pub fn column(&self, j: usize) -> &[f64] {
        &self.x.column(j)[..self.rows.len()]
    }

    pub fn target(&self, j: usize) -> &[f64] {
        &self.y.column(j)[..self.rows.len()]
    }

    /// Copies some rows of the encoded columns into `block`. Its padding repeats the last row.
    pub fn gather(&self, rows: &[usize], block: &mut Block) {
        Table::from(self.x.view(self.rows.len())).load(Picks::list(rows), block);
    }
}
