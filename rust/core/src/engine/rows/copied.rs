//! A copy of a small table in the form that is quickest to read again and again.

use super::block::Block;
use super::folds::Folds;
use super::picks::Picks;
use super::table::Table;
use super::training::Rows;

/// Float64 columns, in which the rows of each shuffled fold lie together.
pub struct CopiedRows {
    count: usize,
    x: Block,
    y: Block,
    weights: Option<Block>,
    /// The original position of each row, where that differs.
    order: Option<Vec<usize>>,
    /// The same folds, in the copy's order.
    pub folds: Folds,
}

impl CopiedRows {
    pub fn new(rows: &Rows, folds: &Folds) -> Self {
        let (order, reordered) = folds.unshuffled().unzip();
        let picks = order.as_deref().map_or(Picks::Run { start: 0, len: rows.count() }, Picks::list);
        let copy = |table: &Table| {
            let mut block = Block::default();
            table.load(picks, &mut block);
            block
        };
        let (x, y, weights) = (copy(&rows.x), copy(&rows.y), rows.weights.as_ref().map(copy));
        Self { count: rows.count(), x, y, weights, order, folds: reordered.unwrap_or_else(|| folds.clone()) }
    }

    pub fn rows(&self) -> Rows<'_> {
        let rows = Rows::new(self.x.view(self.count), self.y.view(self.count)).expect("equal lengths");
        Rows { weights: self.weights.as_ref().map(|weights| weights.view(self.count).into()), ..rows }
    }

    /// Row-major values of the copy's rows, in the order of the original's.
    pub fn restore(&self, values: Vec<f64>) -> Vec<f64> {
        let Some(order) = &self.order else { return values };
        let (width, mut restored) = (values.len() / self.count, vec![0.0; values.len()]);
        for (values, row) in values.chunks_exact(width).zip(order) {
            restored[row * width..].iter_mut().zip(values).for_each(|(to, from)| *to = *from);
        }
        restored
    }
}
