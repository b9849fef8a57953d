//! The fitted encoding of a raw table, and how it is chosen.
//!
//! An encoded row has one finite number in the place of each column: the value or its stand-in, or the
//! index of the level. After those come indicators, one for each kind of gap in each numeric column.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::column_tally::{ColumnTally, Content, KIND_NAMES, MAX_LEVELS};
use super::spoilt::{check_is_split, check_not_spoilt};
use super::statistics::TableStatistics;
use crate::errors::{ColumnFault, Result};
use crate::expression::{Expression, Operation, Value};

/// A value counts as a code for "missing" if it lies this many ranges of the other values beyond them.
const CODE_DISTANCE: f64 = 10.0;
/// The same for a value that is not whole. Nobody chose it as a code, so it may be a heavy tail's.
const WILD_DISTANCE: f64 = 100.0;
/// The most such codes at each end of a column.
const CODES_PER_END: usize = 3;
/// A column keeps at least this many distinct values that are not codes.
const ORDINARY_VALUES: usize = 5;

/// A column of numbers or times.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NumberEncoding {
    pub is_time: bool,
    /// Whether training had gaps here. They then have an indicator, before those of the codes.
    pub has_gaps: bool,
    /// Far-off values such as -999, each of which is a gap of its own kind.
    pub codes: Vec<f64>,
    /// What stands in for a gap or a code.
    pub fill: f64,
    /// The range of the other training values.
    pub range: [f64; 2],
}

/// A column of levels.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LevelEncoding {
    /// Sorted. The index after the last is a gap's, and the next is that of anything unseen.
    pub texts: Arc<[String]>,
    pub has_gaps: bool,
    /// The share of training rows whose level occurred once, which predicts the share of new levels.
    pub rare_share: f64,
}

impl LevelEncoding {
    pub fn gap(&self) -> usize {
        if self.has_gaps { self.texts.len() } else { self.unseen() }
    }

    pub fn unseen(&self) -> usize {
        self.texts.len() + 1
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum ColumnEncoding {
    /// All gaps, one level, or another level in every row.
    Ignored,
    Number(NumberEncoding),
    Levels(LevelEncoding),
}

/// How many of the values at one end, which run inwards, are codes. `far_end` is the other end's value.
fn count_codes(end: &[f64], far_end: f64) -> usize {
    // Halves keep the differences of huge values finite.
    let is_far = |&count: &usize| {
        let distance = if end[count - 1].fract() == 0.0 { CODE_DISTANCE } else { WILD_DISTANCE };
        end[count] / 2.0 - end[count - 1] / 2.0 > distance * (far_end / 2.0 - end[count] / 2.0)
    };
    (1..=CODES_PER_END.min(end.len().saturating_sub(ORDINARY_VALUES))).rev().find(is_far).unwrap_or(0)
}

impl NumberEncoding {
    fn new(is_time: bool, has_gaps: bool, lowest: &[f64], highest: &[f64]) -> Self {
        // Each end is judged against the other with and without that one's codes, as both may have some.
        let mut best = (0, 0);
        for guess in 0..=CODES_PER_END.min(highest.len().saturating_sub(ORDINARY_VALUES)) {
            let low = count_codes(lowest, -highest[guess]);
            if count_codes(highest, -lowest[low]) == guess
                && lowest.get(low + ORDINARY_VALUES - 1).is_some_and(|&value| value <= -highest[guess])
            {
                best = (low, guess);
            }
        }
        let codes =
            lowest[..best.0].iter().copied().chain(highest[..best.1].iter().map(|value| -value)).collect();
        let range = [lowest[best.0], -highest[best.1]];
        Self { is_time, has_gaps, codes, fill: range[0] / 2.0 + range[1] / 2.0, range }
    }

    pub fn indicators(&self) -> usize {
        usize::from(self.has_gaps) + self.codes.len()
    }

    pub fn is_missing(&self, value: f64) -> bool {
        value.is_nan() || self.codes.contains(&value)
    }
}

impl ColumnEncoding {
    fn new(
        ColumnTally { gaps, content }: ColumnTally,
        rows: usize,
    ) -> std::result::Result<Self, ColumnFault> {
        Ok(match content {
            Content::Nothing => Self::Ignored,
            Content::Conflict([expected, found]) => {
                return Err(ColumnFault::OtherKind {
                    found: KIND_NAMES[found],
                    expected: KIND_NAMES[expected],
                });
            }
            Content::Numbers { is_time, lowest, highest } => {
                Self::Number(NumberEncoding::new(is_time, gaps > 0, &lowest.0, &highest.0))
            }
            Content::Levels { counts, .. } if counts.len() > MAX_LEVELS => {
                return Err(ColumnFault::TooManyLevels { limit: MAX_LEVELS });
            }
            Content::Levels { is_declared, counts } => {
                if !is_declared {
                    check_not_spoilt(&counts)?;
                }
                let levels = counts.len() + usize::from(gaps > 0);
                if levels == 1 || levels == rows {
                    return Ok(Self::Ignored);
                }
                let rare_share = counts.values().filter(|count| count.rows == 1).count() as f64 / rows as f64;
                let mut texts: Vec<_> = counts.into_keys().collect();
                texts.sort_unstable();
                Self::Levels(LevelEncoding { texts: texts.into(), has_gaps: gaps > 0, rare_share })
            }
        })
    }
}

/// How every column of a raw table becomes finite numbers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Encoding {
    pub(crate) columns: Vec<ColumnEncoding>,
}

impl Encoding {
    /// Takes the columns' tallies out of `statistics`.
    pub(crate) fn new(statistics: &mut TableStatistics) -> Result<Self> {
        if let [ColumnTally { content: Content::Levels { is_declared: false, counts }, .. }] =
            &statistics.columns[..]
        {
            check_is_split(counts).map_err(|fault| fault.in_column(0))?;
        }
        let column =
            |(j, tally)| ColumnEncoding::new(tally, statistics.rows).map_err(|fault| fault.in_column(j));
        Ok(Self {
            columns: std::mem::take(&mut statistics.columns)
                .into_iter()
                .enumerate()
                .map(column)
                .collect::<Result<_>>()?,
        })
    }

    /// The number of the caller's columns.
    pub fn width(&self) -> usize {
        self.columns.len()
    }

    /// How each column is read: as `"number"`, `"time"` or `"levels"`, or `"ignored"`.
    pub fn kinds(&self) -> Vec<&'static str> {
        let name = |column: &ColumnEncoding| match column {
            ColumnEncoding::Ignored => "ignored",
            ColumnEncoding::Number(number) if number.is_time => "time",
            ColumnEncoding::Number(_) => "number",
            ColumnEncoding::Levels(_) => "levels",
        };
        self.columns.iter().map(name).collect()
    }

    /// The sorted texts of a column of levels.
    pub fn texts(&self, column: usize) -> Option<&[String]> {
        if let ColumnEncoding::Levels(levels) = self.columns.get(column)? {
            Some(&levels.texts)
        } else {
            None
        }
    }

    pub(crate) fn numbers(&self) -> impl Iterator<Item = (usize, &NumberEncoding)> {
        self.columns.iter().enumerate().filter_map(|(j, column)| {
            if let ColumnEncoding::Number(number) = column { Some((j, number)) } else { None }
        })
    }

    pub(crate) fn levels(&self) -> impl Iterator<Item = (usize, &LevelEncoding)> {
        self.columns.iter().enumerate().filter_map(|(j, column)| {
            if let ColumnEncoding::Levels(levels) = column { Some((j, levels)) } else { None }
        })
    }

    /// For each column of an encoded row, the caller's column that it comes from.
    pub(crate) fn sources(&self) -> Vec<usize> {
        let indicators = self.numbers().flat_map(|(j, number)| std::iter::repeat_n(j, number.indicators()));
        (0..self.width()).chain(indicators).collect()
    }

    /// Adds a value that is 1 where the cell of `column` is unlike any in training, if it can be.
    pub(crate) fn lower_unseen(
        &self,
        expression: &mut Expression,
        encoded: &[Value],
        column: usize,
    ) -> Option<Value> {
        let operation = match &self.columns[column] {
            ColumnEncoding::Number(number) if !number.has_gaps => {
                Operation::Indicator { value: Value(column), code: None }
            }
            ColumnEncoding::Levels(levels) => {
                Operation::Indicator { value: encoded[column], code: Some(levels.unseen() as f64) }
            }
            _ => return None,
        };
        Some(expression.add(None, operation))
    }

    /// Adds the encoded columns of an expression's inputs to it.
    pub(crate) fn lower(&self, expression: &mut Expression) -> Vec<Value> {
        let (inputs, mut encoded) = (expression.inputs(), expression.inputs());
        let numbers: Vec<_> = self.numbers().collect();
        let fill = |&(j, number): &(usize, &NumberEncoding)| {
            (None, Operation::Fill { value: inputs[j], codes: number.codes.clone(), fill: number.fill })
        };
        numbers
            .iter()
            .zip(expression.add_all(numbers.iter().map(fill)))
            .for_each(|((j, _), value)| encoded[*j] = value);
        let levels: Vec<_> = self.levels().collect();
        let index = |&(j, levels): &(usize, &LevelEncoding)| {
            let (texts, gap, unseen) = (levels.texts.clone(), levels.gap(), levels.unseen());
            (Some(format!("level{j}")), Operation::LevelIndex { value: inputs[j], texts, gap, unseen })
        };
        levels
            .iter()
            .zip(expression.add_all(levels.iter().map(index)))
            .for_each(|((j, _), value)| encoded[*j] = value);
        let indicators = self.numbers().flat_map(|(j, number)| {
            let (value, kinds) = (
                inputs[j],
                number.has_gaps.then_some(None).into_iter().chain(number.codes.iter().copied().map(Some)),
            );
            kinds.map(move |code| (None, Operation::Indicator { value, code }))
        });
        encoded.extend(expression.add_all(indicators));
        encoded
    }
}
