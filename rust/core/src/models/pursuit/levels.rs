//! Which levels have parameters of their own.

use serde::{Deserialize, Serialize};

use super::tuning::TUNING;
use crate::engine::rows::Block;
use crate::inputs::{Encoding, LevelEncoding, Sample};

/// A column of levels. Each level of the sample has a slot, counted from 1, the commonest first. Slot 0 is
/// for all other levels, and its parameters stay 0.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LevelSlots {
    pub column: usize,
    /// By the index of the level.
    pub slots: Vec<u32>,
    /// The number of slots, which each have an effect on the prediction.
    pub count: usize,
    /// The number of the first slots that also shift the latents of the terms.
    pub embedded: usize,
}

impl LevelSlots {
    pub fn of_all(encoding: &Encoding, sample: &Sample) -> Vec<Self> {
        let of_column = |(column, levels): (usize, &LevelEncoding)| {
            let mut rows = vec![0usize; levels.unseen() + 1];
            sample.column(column).iter().for_each(|&level| rows[level as usize] += 1);
            let mut present: Vec<_> = (0..rows.len()).filter(|&level| rows[level] > 0).collect();
            present.sort_by_key(|&level| std::cmp::Reverse(rows[level]));
            let mut slots = vec![0; rows.len()];
            present.iter().zip(1..).for_each(|(&level, slot)| slots[level] = slot);
            // Distinct rows may each stand for many, as in a table of nothing but levels.
            let is_common = |level: &&usize| {
                rows[**level] >= TUNING.rows_to_embed.min(sample.rows.len() / (2 * present.len())).max(2)
            };
            let embedded = present.iter().take(TUNING.embedded_levels).take_while(is_common).count();
            Self { column, slots, count: present.len() + 1, embedded: embedded + 1 }
        };
        encoding.levels().map(of_column).collect()
    }

    /// The slot of each row of an encoded block.
    pub fn of_rows(&self, encoded: &Block) -> Vec<u32> {
        encoded.column(self.column).iter().map(|&level| self.slots[level as u32 as usize]).collect()
    }
}
