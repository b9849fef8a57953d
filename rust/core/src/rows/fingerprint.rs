//! A hash of rows, which shows whether a later pass met the same ones.

use pulp::Simd;

use super::{Columns, Held, Picks, Sink, scramble};
use crate::simd::{LANES, vectorised};

/// Folds each value into its row's hash.
struct Hashes<'a>(&'a mut [u64]);

impl Sink for Hashes<'_> {
    #[inline(always)]
    fn take<S: Simd, const N: usize>(
        &mut self,
        _: S,
        _: usize,
        at: usize,
        _: &mut [Held<S>; N],
        values: [S::f64s; N],
    ) {
        let hashes = &mut self.0[at * S::F64_LANES..][..S::F64_LANES];
        for bits in bytemuck::cast_slice::<_, u64>(&values).chunks_exact(S::F64_LANES) {
            for (hash, &bits) in hashes.iter_mut().zip(bits) {
                *hash = hash.rotate_left(23).wrapping_add(bits);
            }
        }
    }
}

/// The wrapping sum of a hash of each row's position, counted from `offset`, and its values in `parts`.
pub fn hash_rows(offset: usize, picks: Picks, parts: [Columns; 3]) -> u64 {
    let mut hashes = vec![0; picks.len().next_multiple_of(LANES)];
    let position = |(i, hash): (usize, &mut u64)| *hash = (offset + picks.row(i)) as u64;
    vectorised!(|_simd| hashes[..picks.len()].iter_mut().enumerate().for_each(position));
    for part in parts {
        part.pour(Hashes(&mut hashes));
    }
    vectorised!(|_simd| hashes[..picks.len()]
        .iter()
        .fold(0u64, |sum, &hash| sum.wrapping_add(scramble(hash))))
}
