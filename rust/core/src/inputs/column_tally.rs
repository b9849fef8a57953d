//! What one column holds, in a form that merges.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::engine::rows::ColumnKind;
use crate::engine::simd::vectorised;

/// The most levels in one column.
pub const MAX_LEVELS: usize = 1_000_000;
/// The distinct values that are kept at each end of a numeric column.
const EXTREMES: usize = 8;

/// The lowest distinct values so far, in ascending order.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Lowest(pub Vec<f64>);

impl Lowest {
    /// Only a value below this changes the list.
    fn threshold(&self) -> f64 {
        self.0.get(EXTREMES - 1).copied().unwrap_or(f64::INFINITY)
    }

    fn add(&mut self, value: f64) {
        if value < self.threshold() && !self.0.contains(&value) {
            // Adding zero makes the two zeros one value.
            self.0.insert(self.0.partition_point(|&other| other < value), value + 0.0);
            self.0.truncate(EXTREMES);
        }
    }
}

/// How often one level occurs.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct LevelCount {
    pub rows: usize,
    pub first_row: usize,
}

/// What the cells of a column that are not gaps hold.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub enum Content {
    #[default]
    Nothing,
    /// The highest values are kept with their signs turned.
    Numbers {
        is_time: bool,
        lowest: Lowest,
        highest: Lowest,
    },
    Levels {
        is_declared: bool,
        counts: HashMap<String, LevelCount>,
    },
    /// Two batches disagree. These are their kinds, as positions in [`KIND_NAMES`].
    Conflict([usize; 2]),
}

pub const KIND_NAMES: [&str; 3] = ["numbers", "dates or times", "text or categories"];

impl Content {
    fn kind(&self) -> usize {
        if let Self::Numbers { is_time, .. } = self { usize::from(*is_time) } else { 2 }
    }

    fn merge(self, later: Self) -> Self {
        match (self, later) {
            (Self::Nothing, other) | (other, Self::Nothing) => other,
            (Self::Conflict(kinds), _) | (_, Self::Conflict(kinds)) => Self::Conflict(kinds),
            (earlier, later) if earlier.kind() != later.kind() => {
                Self::Conflict([earlier.kind(), later.kind()])
            }
            (
                Self::Numbers { is_time, mut lowest, mut highest },
                Self::Numbers { lowest: low, highest: high, .. },
            ) => {
                low.0.into_iter().for_each(|value| lowest.add(value));
                high.0.into_iter().for_each(|value| highest.add(value));
                Self::Numbers { is_time, lowest, highest }
            }
            (Self::Levels { is_declared, mut counts }, Self::Levels { is_declared: too, counts: more }) => {
                // Past the limit the column is refused, so its list need not grow.
                let is_refused = counts.len() > MAX_LEVELS;
                for (text, count) in more.into_iter().filter(|_| !is_refused) {
                    counts.entry(text).and_modify(|total| total.rows += count.rows).or_insert(count);
                }
                Self::Levels { is_declared: is_declared || too, counts }
            }
            _ => unreachable!("equal kinds are the same variant"),
        }
    }
}

/// One column's rows of positive weight.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ColumnTally {
    pub gaps: usize,
    pub content: Content,
}

impl ColumnTally {
    pub fn merge(self, later: Self) -> Self {
        Self { gaps: self.gaps + later.gaps, content: self.content.merge(later.content) }
    }
}

/// One column's tally in the making, for the rows of one chunk.
pub struct Counter<'a> {
    kind: &'a ColumnKind,
    gaps: usize,
    lowest: Lowest,
    highest: Lowest,
    /// By code, where the levels are fewer than the chunk's rows.
    few: Vec<LevelCount>,
    /// Otherwise only the codes that occur, so that no chunk pays for every level.
    many: HashMap<usize, LevelCount>,
}

impl<'a> Counter<'a> {
    pub fn new(kind: &'a ColumnKind, rows: usize) -> Self {
        let levels = if let ColumnKind::Levels(dictionary) = kind { dictionary.texts.len() } else { 0 };
        let few = vec![LevelCount { rows: 0, first_row: 0 }; if levels <= rows { levels } else { 0 }];
        Self {
            kind,
            gaps: 0,
            lowest: Lowest::default(),
            highest: Lowest::default(),
            few,
            many: HashMap::new(),
        }
    }

    /// Counts `values`, which start at `first_row`. Fails with the place of a value that cannot be used.
    pub fn add(
        &mut self,
        values: &[f64],
        weights: &[f64],
        first_row: usize,
    ) -> std::result::Result<(), usize> {
        let rows = values.iter().copied().zip(weights).enumerate();
        if let ColumnKind::Levels(dictionary) = self.kind {
            for (i, (code, _)) in rows.filter(|(_, (_, weight))| **weight > 0.0) {
                if code >= dictionary.texts.len() as f64 {
                    return Err(i);
                } else if code >= 0.0 {
                    let first = LevelCount { rows: 0, first_row: first_row + i };
                    let count = match self.few.get_mut(code as u32 as usize) {
                        Some(count) => count,
                        None => self.many.entry(code as usize).or_insert(first),
                    };
                    *count =
                        LevelCount { rows: count.rows + 1, ..if count.rows == 0 { first } else { *count } };
                } else {
                    self.gaps += 1;
                }
            }
            return Ok(());
        }
        let (mut low, mut high) = (self.lowest.threshold(), -self.highest.threshold());
        // Most blocks hold no gap and no new extreme, which vector instructions can tell at once.
        if vectorised!(|_simd| values
            .iter()
            .fold(true, |inside, &value| inside & (value >= low) & (value <= high)))
        {
            return Ok(());
        }
        for (i, (value, &weight)) in rows {
            if value >= low && value <= high {
                continue;
            } else if value.is_infinite() {
                return Err(i);
            } else if weight > 0.0 && value.is_nan() {
                self.gaps += 1;
            } else if weight > 0.0 {
                self.lowest.add(value);
                self.highest.add(-value);
                (low, high) = (self.lowest.threshold(), -self.highest.threshold());
            }
        }
        Ok(())
    }

    pub fn finish(self) -> ColumnTally {
        let content = match self.kind {
            ColumnKind::Levels(dictionary) => {
                let mut counts = HashMap::<String, LevelCount>::new();
                for (code, count) in
                    self.few.into_iter().enumerate().chain(self.many).filter(|(_, count)| count.rows > 0)
                {
                    counts
                        .entry(dictionary.texts[code].clone())
                        .and_modify(|total| total.rows += count.rows)
                        .or_insert(count);
                }
                (!counts.is_empty())
                    .then_some(Content::Levels { is_declared: dictionary.is_declared, counts })
            }
            kind => (!self.lowest.0.is_empty()).then_some(Content::Numbers {
                is_time: matches!(kind, ColumnKind::Time),
                lowest: self.lowest,
                highest: self.highest,
            }),
        };
        ColumnTally { gaps: self.gaps, content: content.unwrap_or_default() }
    }
}
