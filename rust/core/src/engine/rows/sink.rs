//! Kernels that see each value once, so that they can read a table where it lies.

use pulp::Simd;

use super::block::Block;
use crate::engine::simd::vectors_mut;

/// What a [`Sink`] keeps in registers for one column.
pub type Registers<S> = [<S as Simd>::f64s; 4];

/// A kernel that sees every value once, so that it needs no block. Each row meets the columns in
/// order, but a column may be opened and closed many times. Every method must be `#[inline(always)]`.
pub trait Sink {
    #[inline(always)]
    fn open<S: Simd>(&self, simd: S, _column: usize) -> Registers<S> {
        [simd.splat_f64s(0.0); 4]
    }

    /// Takes vector number `at` of each of the `N` columns that start at `first`.
    fn take<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        first: usize,
        at: usize,
        registers: &mut [Registers<S>; N],
        values: [S::f64s; N],
    );

    #[inline(always)]
    fn close<S: Simd>(&mut self, _simd: S, _column: usize, _registers: Registers<S>) {}
}

/// Gives `sink` vectors `at` of `N` columns from `first`. `read` must be `#[inline(always)]`.
#[inline(always)]
pub(super) fn read_tile<S: Simd, const N: usize>(
    simd: S,
    sink: &mut impl Sink,
    first: usize,
    at: std::ops::Range<usize>,
    read: impl Fn(usize) -> [S::f64s; N],
) {
    let mut registers = [[simd.splat_f64s(0.0); 4]; N];
    for k in 0..N {
        registers[k] = sink.open(simd, first + k);
    }
    for at in at {
        sink.take(simd, first, at, &mut registers, read(at));
    }
    for k in 0..N {
        sink.close(simd, first + k, registers[k]);
    }
}

/// The sink that fills a block.
pub struct Store<'a> {
    pub storage: &'a mut [f64],
    /// The distance between the columns of `storage`.
    pub stride: usize,
}

impl<'a> Store<'a> {
    pub fn new(block: &'a mut Block) -> Self {
        let (storage, stride) = block.storage();
        Self { storage, stride }
    }

    /// Writes vector `at` of `column`.
    #[inline(always)]
    pub fn put<S: Simd>(&mut self, simd: S, column: usize, at: usize, value: S::f64s) {
        vectors_mut(simd, self.storage)[column * (self.stride / S::F64_LANES) + at] = value;
    }
}

impl Sink for Store<'_> {
    #[inline(always)]
    fn take<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        first: usize,
        at: usize,
        _: &mut [Registers<S>; N],
        values: [S::f64s; N],
    ) {
        for k in 0..N {
            self.put(simd, first + k, at, values[k]);
        }
    }
}
