//! The first pass over a raw table. Its cost is linear in the columns.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::blocks::for_each_block;
use super::column_tally::{ColumnTally, Counter};
use crate::engine::pass::{Driver, Pass};
use crate::engine::rows::{Chunk, ColumnKind, Folds, scramble};
use crate::engine::summary::check_weight_sum;
use crate::errors::{ColumnFault, DataError, Result, ensure};

/// The targets that a model accepts. Each rule names the loss that asks for it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum TargetDomain {
    Any,
    NonNegative(String),
    Positive(String),
}

impl TargetDomain {
    fn check(&self, value: f64, row: usize) -> Result<()> {
        let (loss, rule) = match self {
            Self::NonNegative(loss) if value < 0.0 => (loss, ">= 0"),
            Self::Positive(loss) if value <= 0.0 => (loss, "> 0"),
            _ => return Ok(()),
        };
        Err(DataError::OutsideLossDomain { row, value, loss: loss.clone(), rule }.into())
    }
}

/// A row's claim to a place in the sample: its weight over a uniform number that its position fixes.
/// The highest claims make a weighted sample (Duffield, Lund and Thorup, 2007).
pub fn priority(weight: f64, position: usize) -> f64 {
    const STEPS: f64 = (1u64 << 53) as f64;
    weight * (STEPS / ((scramble(position as u64) >> 11) + 1) as f64)
}

/// A lone target is held within this many ranges of all the others.
const LONE_TARGET: f64 = 10.0;

/// The two lowest values of a target, and its two highest with their signs turned.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct TargetEnds([[f64; 2]; 2]);

impl TargetEnds {
    const NONE: Self = Self([[f64::INFINITY; 2]; 2]);

    fn add_at(&mut self, end: usize, value: f64) {
        let [first, second] = self.0[end];
        if value < second {
            self.0[end] = [first.min(value), first.max(value)];
        }
    }

    pub fn range(&self) -> [f64; 2] {
        [self.0[0][0], -self.0[1][0]]
    }

    /// Limits that only a single row far beyond all the others can pass.
    pub fn plausible_range(&self) -> [f64; 2] {
        let (low, high) = (self.0[0][1], -self.0[1][1]);
        if low < high {
            [low - LONE_TARGET * (high - low), high + LONE_TARGET * (high - low)]
        } else {
            self.range()
        }
    }
}

/// What is known of the rows of positive weight.
#[derive(Debug, Serialize, Deserialize)]
pub struct TableStatistics {
    pub rows: usize,
    pub weight: f64,
    pub columns: Vec<ColumnTally>,
    pub target_ends: Vec<TargetEnds>,
    /// The highest priorities, and possibly some lower ones.
    priorities: Vec<f64>,
}

/// Gathers the statistics, and the priorities for a sample of `sample_rows` rows.
#[derive(Serialize, Deserialize)]
pub struct StatisticsPass {
    width: usize,
    domain: TargetDomain,
    sample_rows: usize,
}

/// Keeps the `count` highest values, of which the lowest ends up last.
fn keep_highest(values: &mut Vec<f64>, count: usize) {
    if values.len() >= count {
        values.select_nth_unstable_by(count - 1, |a, b| b.total_cmp(a));
        values.truncate(count);
    }
}

impl Pass for StatisticsPass {
    type Summary = TableStatistics;

    fn jobs(&self) -> usize {
        1
    }

    fn row_cost(&self) -> usize {
        // The work on each cell is scalar, and costs about as much as twenty vector multiply-adds.
        20 * (self.width + 4)
    }

    fn run(&self, _: Range<usize>, chunk: &Chunk) -> Result<Vec<Option<TableStatistics>>> {
        let (x, offset) = (&chunk.rows.x, chunk.rows.offset);
        let mut counters: Vec<_> =
            (0..self.width).map(|j| Counter::new(x.kind(j), chunk.range.len())).collect();
        let mut target_ends = vec![TargetEnds::NONE; chunk.rows.y.width()];
        let (mut weight, mut priorities) = (0.0, Vec::with_capacity(chunk.range.len()));
        for_each_block(chunk, |block| {
            let weights = &block.weights()[..block.len];
            for (j, counter) in counters.iter_mut().enumerate() {
                let Err(i) = counter.add(block.x.column(j), weights, offset + block.start) else { continue };
                let (row, code) = (block.start + i, block.x.column(j)[i]);
                x.allowing_gaps().check_finite("X", row..row + 1)?;
                let levels =
                    if let ColumnKind::Levels(dictionary) = x.kind(j) { dictionary.texts.len() } else { 0 };
                return Err(ColumnFault::NoSuchCode { code, row, levels }.in_column(j));
            }
            for (i, &own) in weights.iter().enumerate().filter(|(_, own)| **own > 0.0) {
                for (j, ends) in target_ends.iter_mut().enumerate() {
                    let value = block.y.column(j)[i];
                    self.domain.check(value, block.start + i)?;
                    ends.add_at(0, value);
                    ends.add_at(1, -value);
                }
                weight += own;
                priorities.push(priority(own, offset + block.start + i));
            }
            Ok(())
        })?;
        let columns = counters.into_iter().map(Counter::finish).collect();
        Ok(vec![Some(TableStatistics { rows: priorities.len(), weight, columns, target_ends, priorities })])
    }

    fn merge(&self, mut earlier: TableStatistics, later: TableStatistics) -> TableStatistics {
        earlier.priorities.extend(later.priorities);
        if earlier.priorities.len() > 2 * (self.sample_rows + 1) {
            keep_highest(&mut earlier.priorities, self.sample_rows + 1);
        }
        for (ours, theirs) in earlier.target_ends.iter_mut().zip(later.target_ends) {
            (0..2).for_each(|end| theirs.0[end].into_iter().for_each(|value| ours.add_at(end, value)));
        }
        let columns = earlier.columns.into_iter().zip(later.columns).map(|(ours, theirs)| ours.merge(theirs));
        TableStatistics {
            rows: earlier.rows + later.rows,
            weight: earlier.weight + later.weight,
            columns: columns.collect(),
            ..earlier
        }
    }
}

impl TableStatistics {
    /// Reads all rows once, and prepares a sample of at most `sample_rows` of them.
    pub fn gather(driver: &impl Driver, domain: TargetDomain, sample_rows: usize) -> Result<Self> {
        let width = driver.width();
        ensure!(width > 0 && driver.in_memory().is_none_or(|rows| rows.count() > 0), DataError::Empty);
        let pass = StatisticsPass { width, domain, sample_rows };
        let statistics = driver.run(&Folds::WHOLE, &pass)?.pop().flatten().filter(|found| found.rows > 0);
        let mut statistics = statistics.ok_or(DataError::NoWeight)?;
        check_weight_sum(statistics.weight)?;
        keep_highest(&mut statistics.priorities, sample_rows + 1);
        let first_left_out = statistics.priorities.get(sample_rows).copied();
        statistics.priorities = Vec::from_iter(first_left_out);
        Ok(statistics)
    }

    /// The rows whose [`priority`] is above this make the sample. It is 0 where that is all of them.
    pub fn sampling_threshold(&self) -> f64 {
        self.priorities.first().copied().unwrap_or(0.0)
    }
}
