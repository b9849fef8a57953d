//! A hash of rows, which shows whether a later pass met the same ones.

use std::cell::{Cell, RefCell};

use pulp::Simd;

use super::{Columns, Held, Picks, Sink, scramble};
use crate::simd::{LANES, vectorised};

/// A hash of each row of a piece, from its position and its values.
#[derive(Default)]
pub struct RowHashes {
    hashes: RefCell<Vec<u64>>,
    rows: usize,
    /// Whether X has yet to be added. That waits for the pass's own reading, and so costs no other.
    lacks_x: Cell<bool>,
}

impl RowHashes {
    /// Starts on `picks` of a table whose first row is row `offset`, with its targets and weights.
    pub fn start(&mut self, offset: usize, picks: Picks, others: [Columns; 2]) {
        let hashes = self.hashes.get_mut();
        hashes.resize(picks.len().next_multiple_of(LANES), 0);
        let position = |(i, hash): (usize, &mut u64)| *hash = (offset + picks.row(i)) as u64;
        vectorised!(|_simd| hashes[..picks.len()].iter_mut().enumerate().for_each(position));
        for columns in others {
            columns.pour_plainly(Hashing { hashes, sink: Nothing });
        }
        (self.rows, self.lacks_x) = (picks.len(), true.into());
    }

    pub fn lacks_x(&self) -> bool {
        self.lacks_x.get()
    }

    /// Adds all the columns of X on their way to `sink`.
    pub fn add_x(&self, x: &Columns, sink: impl Sink) {
        self.lacks_x.set(false);
        x.pour_plainly(Hashing { hashes: &mut self.hashes.borrow_mut(), sink });
    }

    /// The wrapping sum over the rows, which are then forgotten.
    pub fn take_total(&mut self) -> u64 {
        let hashes = &self.hashes.get_mut()[..std::mem::take(&mut self.rows)];
        vectorised!(|_simd| hashes.iter().fold(0u64, |sum, &hash| sum.wrapping_add(scramble(hash))))
    }
}

/// The sink that does nothing.
pub struct Nothing;

impl Sink for Nothing {
    #[inline(always)]
    fn take<S: Simd, const N: usize>(
        &mut self,
        _: S,
        _: usize,
        _: usize,
        _: &mut [Held<S>; N],
        _: [S::f64s; N],
    ) {
    }
}

struct Hashing<'a, K> {
    hashes: &'a mut [u64],
    sink: K,
}

impl<K: Sink> Sink for Hashing<'_, K> {
    #[inline(always)]
    fn open<S: Simd>(&self, simd: S, column: usize) -> Held<S> {
        self.sink.open(simd, column)
    }

    #[inline(always)]
    fn take<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        first: usize,
        at: usize,
        held: &mut [Held<S>; N],
        values: [S::f64s; N],
    ) {
        // In halves, since pulp shifts only those.
        let hashes = bytemuck::cast_slice_mut(&mut self.hashes[at * S::F64_LANES..][..S::F64_LANES]);
        let hashes = S::as_mut_simd_u32s(hashes).0;
        for value in values {
            for (hash, &bits) in hashes.iter_mut().zip(S::as_simd_u32s(bytemuck::cast_slice(&[value])).0) {
                let left = simd.wrapping_dyn_shl_u32s(*hash, simd.splat_u32s(11));
                let right = simd.wrapping_dyn_shr_u32s(*hash, simd.splat_u32s(21));
                // A rotation alone would come round, and confuse columns 32 apart.
                *hash = simd
                    .add_u32s(simd.mul_u32s(simd.or_u32s(left, right), simd.splat_u32s(0x9e37_79b1)), bits);
            }
        }
        self.sink.take(simd, first, at, held, values);
    }

    #[inline(always)]
    fn close<S: Simd>(&mut self, simd: S, column: usize, held: Held<S>) {
        self.sink.close(simd, column, held);
    }
}
