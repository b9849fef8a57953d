//! The fitted models of all groups, and how a row finds its own.

use std::sync::OnceLock;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::partition::{Key, Partition};
use crate::engine::predict::{Notes, Output};
use crate::engine::rows::{BLOCK_ROWS, Block, Picks, Table};
use crate::engine::runtime::computed_once;
use crate::errors::{DataError, Error, GroupError, Result, ensure};

/// Roughly, the multiply-adds that gathering and predicting one value take.
const VALUE_COST: usize = 100;
/// A large group is predicted in pieces that stay in the cache.
const PIECE_ROWS: usize = 4 * BLOCK_ROWS;

/// A column that makes the groups.
#[derive(Debug, Clone)]
pub struct KeyColumn {
    /// Among all the table's columns.
    pub position: usize,
    /// What its values were before they became texts, in the caller's words. Nothing here reads it.
    pub value_type: String,
}

/// The training rows that share a key.
#[derive(Debug, Clone)]
pub struct Group<M> {
    /// What they share.
    pub key: Key,
    /// Their number.
    pub size: usize,
    /// The R² on them of the model that predicts them. It is NaN for fewer than two of any weight.
    pub score: f64,
    /// Their own model, or why they have none.
    pub model: std::result::Result<M, String>,
}

/// One model for each key, each of which reads the columns that are not keys.
#[derive(Debug, Clone)]
pub struct Grouped<M> {
    /// The number of columns, with the keys.
    pub width: usize,
    /// The columns that make the groups.
    pub keys: Vec<KeyColumn>,
    /// Sorted by key.
    pub groups: Vec<Group<M>>,
    /// The model of all rows, for the keys that have none of their own.
    pub pooled: Option<Box<M>>,
    /// Each key's place among the groups, from the first prediction on.
    pub(crate) places: OnceLock<FxHashMap<Key, usize>>,
}

/// A key as a message shows it.
pub(super) fn key_label(key: &Key) -> String {
    let texts =
        key.iter().map(|text| text.as_ref().map_or("a gap".into(), |text| format!("{text:?}"))).join(", ");
    if key.len() > 1 { format!("({texts})") } else { texts }
}

/// Some rows of a table, copied into `block`.
pub(super) fn gather<'a>(table: &Table, rows: &[usize], block: &'a mut Block) -> Table<'a> {
    table.load(Picks::list(rows), block);
    Table::from(block.view(rows.len())).with_kinds_of(table)
}

impl<M> Grouped<M> {
    /// The positions of the key columns.
    pub fn key_positions(&self) -> Vec<usize> {
        self.keys.iter().map(|key| key.position).collect()
    }

    /// The positions of the columns that the models read.
    pub fn features(&self) -> Vec<usize> {
        (0..self.width).filter(|&j| self.keys.iter().all(|key| key.position != j)).collect()
    }

    /// Every model, with the pooled one last.
    pub fn models(&self) -> impl Iterator<Item = &M> {
        self.groups.iter().filter_map(|group| group.model.as_ref().ok()).chain(self.pooled.as_deref())
    }

    /// The model that predicts the rows with this key.
    pub fn model_for(&self, key: &Key) -> Result<&M> {
        let places = computed_once(&self.places, || {
            self.groups.iter().map(|group| group.key.clone()).zip(0..).collect()
        });
        let own = places.get(key).and_then(|&place| self.groups[place].model.as_ref().ok());
        own.or(self.pooled.as_deref()).ok_or_else(|| GroupError::UnseenKey(key_label(key)).into())
    }

    /// The sorted texts of one key column.
    pub fn key_texts(&self, key: usize) -> Vec<String> {
        self.groups.iter().filter_map(|group| group.key[key].clone()).sorted().dedup().collect()
    }

    /// Whether the sizes of its parts agree, given each model's width.
    pub(crate) fn is_consistent(&self, fits: impl Fn(&M, usize) -> bool) -> bool {
        let features = self.width.saturating_sub(self.keys.len());
        !self.keys.is_empty()
            && self.keys.iter().all(|key| key.position < self.width)
            && self.key_positions().iter().all_unique()
            && self.groups.iter().all(|group| group.key.len() == self.keys.len())
            && self.groups.is_sorted_by(|a, b| a.key < b.key)
            && self.models().next().is_some()
            && self.models().all(|model| fits(model, features))
    }
}

impl<M: Sync> Grouped<M> {
    /// Has `fill` write `count` values for each row, with that row's model.
    pub(crate) fn map_groups(
        &self,
        x: &Table,
        count: usize,
        out: Output,
        fill: impl Fn(&M, &Table, &mut [f64]) -> Result<Notes> + Sync,
    ) -> Result<Notes> {
        ensure!(x.width() == self.width, DataError::Width { found: x.width(), expected: self.width });
        let (keys, features, out) = (self.key_positions(), self.features(), out.zeroed(x.rows(), count)?);
        let (partition, table) = (Partition::new(x, &keys)?, x.select(&features));
        let results = partition.map(PIECE_ROWS, VALUE_COST * self.width, |rows, block: &mut Block| {
            let (model, mut values) =
                (self.model_for(&Partition::key(x, &keys, rows[0]))?, vec![0.0; rows.len() * count]);
            let notes = fill(model, &gather(&table, rows, block), &mut values)
                .map_err(|error| error.within(Some(rows), &features))?;
            Ok::<_, Error>((values, notes))
        });
        let mut total = Notes::default();
        for (rows, result) in results {
            let (values, Notes { bounded, underflowed, unexpected }) = result?;
            match count {
                1 => rows.iter().zip(values).for_each(|(&row, value)| out[row] = value),
                _ => rows
                    .iter()
                    .zip(values.chunks_exact(count))
                    .for_each(|(&row, own)| out[row * count..][..count].copy_from_slice(own)),
            }
            total.absorb(Notes {
                bounded,
                underflowed: underflowed.into_iter().map(|j| features[j]).collect(),
                unexpected: unexpected.into_iter().map(|(j, cells)| (features[j], cells)).collect(),
            });
        }
        Ok(total)
    }
}
