//! A model, with rows in the form in which their cells can be mixed.

use std::sync::Arc;

use itertools::Itertools;
use ndarray::{Array2, Axis, ShapeBuilder, s};

use crate::engine::predict::require_result_memory;
use crate::engine::rows::{BLOCK_ROWS, Block, ColumnKind, Dictionary, Picks, Table, pick, scramble};
use crate::errors::{DataError, Result, ensure};
use crate::inputs::{ColumnEncoding, Encoder};
use crate::models::model::Model;

/// A representative sample is chosen among this many times its size.
const CANDIDATES_PER_ROW: usize = 8;

/// Rows, stored by column. A gap is NaN, and a level is its index in the model's own list, or beyond that
/// list if it is new. So cells from different tables can stand side by side.
pub type Cells = Array2<f64>;

/// The model that is being explained.
pub struct Subject<'a> {
    pub model: &'a Model,
    pub width: usize,
    pub outputs: usize,
    kinds: Option<Arc<[ColumnKind]>>,
}

/// One of each of `count` equal stretches of `0..total`, or all of it.
fn spread_out(total: usize, count: usize, seed: u64) -> Vec<usize> {
    let (count, seed) = (count.min(total), scramble(seed));
    let start = |i: usize| (i as u128 * total as u128 / count as u128) as usize;
    (0..count).map(|i| start(i) + pick(seed.wrapping_add(i as u64), start(i + 1) - start(i))).collect()
}

impl<'a> Subject<'a> {
    pub fn new(model: &'a Model) -> Self {
        let kind = |column: &ColumnEncoding| match column {
            ColumnEncoding::Levels(levels) => {
                ColumnKind::Levels(Dictionary::new(levels.texts.to_vec(), true))
            }
            ColumnEncoding::Number(number) if number.is_time => ColumnKind::Time,
            _ => ColumnKind::Number,
        };
        let (predictor, kinds) =
            (model.predictor(), model.encoding().map(|own| own.columns.iter().map(kind).collect()));
        Self { model, width: predictor.width(), outputs: predictor.outputs(), kinds }
    }

    /// How a column of a raw table is read.
    pub fn encoding(&self, column: usize) -> Option<&'a ColumnEncoding> {
        Some(&self.model.encoding()?.columns[column])
    }

    /// A seeded choice of at most `count` rows of `x`, in their order. All its cells are checked.
    pub fn read(&self, x: &Table, count: usize, seed: u64) -> Result<Cells> {
        ensure!(x.width() == self.width, DataError::Width { found: x.width(), expected: self.width });
        ensure!(x.rows() > 0, DataError::Empty);
        let encoder = self.model.encoding().map(|encoding| Encoder::new(encoding, x)).transpose()?;
        if encoder.is_some() { x.allowing_gaps() } else { x.clone() }.require_finite("X")?;
        require_result_memory(count.min(x.rows()), self.width)?;
        let (rows, mut block) = (spread_out(x.rows(), count, seed), Block::default());
        let mut cells = Cells::zeros((rows.len(), self.width).f());
        for (rows, mut out) in rows.chunks(BLOCK_ROWS).zip(cells.axis_chunks_iter_mut(Axis(0), BLOCK_ROWS)) {
            x.load(Picks::list(rows), &mut block);
            encoder.iter().for_each(|encoder| encoder.index_levels(&mut block, |_, _, _| ()));
            out.assign(&block.view(rows.len()));
        }
        for (j, levels) in self.model.encoding().iter().flat_map(|encoding| encoding.levels()) {
            cells
                .slice_mut(s![.., j])
                .mapv_inplace(|index| if index as usize == levels.texts.len() { f64::NAN } else { index });
        }
        Ok(cells)
    }

    /// The same, chosen so that their predictions spread as those of all rows do.
    pub fn representatives(&self, x: &Table, count: usize, seed: u64) -> Result<Cells> {
        let candidates = self.read(x, count.saturating_mul(CANDIDATES_PER_ROW), seed)?;
        let predictions = self.predict(&candidates)?;
        let order: Vec<_> = (0..candidates.nrows())
            .sorted_by(|&a, &b| predictions[[a, 0]].total_cmp(&predictions[[b, 0]]))
            .collect();
        let rows: Vec<_> =
            spread_out(order.len(), count, !seed).into_iter().map(|i| order[i]).sorted().collect();
        Ok(Cells::from_shape_fn((rows.len(), self.width).f(), |(i, j)| candidates[[rows[i], j]]))
    }

    pub fn table<'b>(&self, cells: &'b Cells) -> Result<Table<'b>> {
        let table = Table::from(cells.view());
        self.kinds.clone().map_or(Ok(table.clone()), |kinds| table.with_kinds(kinds))
    }

    /// Rows by outputs.
    pub fn predict(&self, cells: &Cells) -> Result<Array2<f64>> {
        let values = self.model.predictor().predict(&self.table(cells)?)?;
        Ok(Array2::from_shape_vec((cells.nrows(), self.outputs), values).expect("each row's outputs"))
    }
}

/// The mean of each column. It cannot overflow, and is exact for a constant.
pub fn means(values: ndarray::ArrayView2<f64>) -> Vec<f64> {
    let mean = |column: ndarray::ArrayView1<f64>| {
        let (first, share) = (column[0], 1.0 / column.len() as f64);
        first + column.fold(0.0, |sum, value| sum + (share * value - share * first))
    };
    values.columns().into_iter().map(mean).collect()
}
