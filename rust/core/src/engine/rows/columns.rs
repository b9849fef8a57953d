//! The columns that a kernel reads, in a block or where they lie in the caller's memory.

use pulp::Simd;

use super::block::Block;
use super::picks::Picks;
use super::sink::{Registers, Sink, Store, read_tile};
use super::table::Table;
use crate::engine::simd::{LANES, in_tiles, prefetch_near, vectorised, vectors_mut};

#[derive(Clone, Copy)]
enum Source<'a> {
    Block(&'a Block),
    Table(&'a Table<'a>, Picks<'a>),
}

/// Some rows of all the columns, or of those picked.
#[derive(Clone, Copy)]
pub struct Columns<'a> {
    source: Source<'a>,
    picked: Option<&'a [usize]>,
}

impl<'a> From<&'a Block> for Columns<'a> {
    fn from(block: &'a Block) -> Self {
        Self::of_block(block, None)
    }
}

impl<'a> Columns<'a> {
    pub fn of_block(block: &'a Block, picked: Option<&'a [usize]>) -> Self {
        Self { source: Source::Block(block), picked }
    }

    /// Rows of `table` without a copy, where its layout allows. Rows in C order are transposed on
    /// every reading, so they serve only for a single one.
    pub(super) fn in_place(
        table: &'a Table<'a>,
        picks: Picks<'a>,
        picked: Option<&'a [usize]>,
        read_once: bool,
    ) -> Option<Self> {
        let is_possible = (table.is_column_major() && matches!(picks, Picks::Run { .. }))
            || (read_once && picked.is_none() && table.is_row_major());
        is_possible.then_some(Self { source: Source::Table(table, picks), picked })
    }

    pub fn width(&self) -> usize {
        match (self.picked, self.source) {
            (Some(picked), _) => picked.len(),
            (None, Source::Block(block)) => block.width(),
            (None, Source::Table(table, _)) => table.width(),
        }
    }

    /// Copies up to `rows` of the first rows into `block`.
    pub fn copy_first(&self, rows: usize, block: &mut Block) {
        let (rows, source) = match self.source {
            Source::Block(source) => (rows.min(source.len()), self.source),
            Source::Table(table, picks) => (rows.min(picks.len()), Source::Table(table, picks.first(rows))),
        };
        block.reshape(rows, self.width());
        match source {
            Source::Block(source) => (0..self.width()).for_each(|j| {
                let column = block.column_mut(j);
                column.copy_from_slice(&source.column(self.position(j))[..column.len()]);
            }),
            Source::Table(..) => Self { source, ..*self }.read_into(Store::new(block)),
        }
    }

    /// Copies the `wanted` columns to their places in `block`, which has their shape. Returns whether
    /// every value is finite, wanted or not.
    pub fn copy_wanted(&self, wanted: &[bool], block: &mut Block) -> bool {
        let mut poison = [0.0; LANES];
        self.read_into(Keep { store: Store::new(block), wanted, poison: &mut poison });
        poison == [0.0; LANES]
    }

    #[inline(always)]
    fn position(&self, j: usize) -> usize {
        self.picked.map_or(j, |picked| picked[j])
    }

    /// Gives `sink` every value. The last row is repeated up to a multiple of [`LANES`].
    pub fn read_into(&self, sink: impl Sink) {
        match self.source {
            Source::Block(block) => {
                read_slices::<false>(self.width(), block.len(), |j| block.column(self.position(j)), sink);
            }
            Source::Table(table, Picks::Run { start, len }) if table.is_column_major() => {
                let column = |j: usize| &table.slice(self.position(j))[start..][..len];
                // A few picked columns are read by one job after another, so they are in cache.
                match self.picked {
                    Some(_) => read_slices::<false>(self.width(), len, column, sink),
                    None => read_slices::<true>(self.width(), len, column, sink),
                }
            }
            Source::Table(table, picks) => table.read_rows(picks, sink),
        }
    }
}

/// Reads `width` columns of `rows` values. With `DISTANT`, each tile asks for the next one's memory.
fn read_slices<'a, const DISTANT: bool>(
    width: usize,
    rows: usize,
    column: impl Fn(usize) -> &'a [f64],
    sink: impl Sink,
) {
    vectorised!(|simd| read_slices_with::<_, DISTANT>(simd, width, rows, &column, sink));
}

#[inline(always)]
fn read_slices_with<'a, S: Simd, const DISTANT: bool>(
    simd: S,
    width: usize,
    rows: usize,
    column: &impl Fn(usize) -> &'a [f64],
    mut sink: impl Sink,
) {
    let (whole, zero) = (rows / LANES * LANES / S::F64_LANES, simd.splat_f64s(0.0));
    in_tiles!(S, 0..width, N, |first| {
        let (mut columns, mut next) = ([&[][..]; N], [std::ptr::null::<S::f64s>(); N]);
        for k in 0..N {
            columns[k] = &S::as_simd_f64s(column(first + k)).0[..whole];
            if DISTANT {
                let later = first + k + N;
                next[k] = match later < width {
                    true => column(later).as_ptr().cast(),
                    false => column((later - width).min(width - 1)).as_ptr_range().end.cast(),
                };
            }
        }
        read_tile::<S, N>(
            simd,
            &mut sink,
            first,
            0..whole,
            #[inline(always)]
            |at| {
                let mut values = [zero; N];
                for k in 0..N {
                    if DISTANT {
                        prefetch_near(next[k].wrapping_add(at).cast());
                    }
                    values[k] = columns[k][at];
                }
                values
            },
        );
    });
    for j in (0..width).filter(|_| !rows.is_multiple_of(LANES)) {
        let values = column(j);
        let mut padded: [_; LANES] =
            std::array::from_fn(|i| values[(rows - 1).min(rows / LANES * LANES + i)]);
        let padded = vectors_mut(simd, &mut padded);
        read_tile(
            simd,
            &mut sink,
            j,
            whole..whole + padded.len(),
            #[inline(always)]
            |at| [padded[at - whole]],
        );
    }
}

/// The sink that fills some columns of a block, and looks at the others.
struct Keep<'a> {
    store: Store<'a>,
    wanted: &'a [bool],
    /// Zero in every lane, until a value is not finite.
    poison: &'a mut [f64; LANES],
}

impl Sink for Keep<'_> {
    #[inline(always)]
    fn take<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        first: usize,
        at: usize,
        registers: &mut [Registers<S>; N],
        values: [S::f64s; N],
    ) {
        for k in 0..N {
            registers[k][0] = simd.mul_add_e_f64s(values[k], simd.splat_f64s(0.0), registers[k][0]);
            if self.wanted[first + k] {
                self.store.put(simd, first + k, at, values[k]);
            }
        }
    }

    #[inline(always)]
    fn close<S: Simd>(&mut self, simd: S, _: usize, [seen, ..]: Registers<S>) {
        let poison = &mut vectors_mut(simd, self.poison)[0];
        *poison = simd.add_f64s(*poison, seen);
    }
}
