//! Turns rows in C order into columns, four by four in registers. pulp has no portable transpose.

use std::arch::x86_64::*;

use pulp::Arch;

use super::{Block, Column, Kind, Picks};
use crate::simd::{ARCH, prefetch};

/// How far ahead of the reads memory is asked for. The processor alone does not keep enough in flight.
const ROWS_AHEAD: usize = 64;

/// Fills `block` and returns true, if the rows are contiguous floats and the processor has AVX2.
///
/// # Safety
/// `block.width()` cells, `step` bytes apart, must be readable in every picked row of `first`.
pub unsafe fn load_row_major(first: Column, step: isize, picks: Picks, block: &mut Block) -> bool {
    if !matches!(*ARCH, Arch::V3(_) | Arch::V4(_)) {
        return false;
    }
    // SAFETY: both instruction sets include AVX2, and the caller vouches for the rows.
    unsafe {
        match (first.kind, step) {
            (Kind::F64, 8) => transpose::<8>(first, picks, block),
            (Kind::F32, 4) => transpose::<4>(first, picks, block),
            _ => return false,
        }
    }
    true
}

/// The first `count` (1 to 4) floats of `BYTES` bytes each at `from`.
///
/// # Safety
/// Those floats must be readable. Nothing beyond them is touched.
#[inline]
#[target_feature(enable = "avx2")]
unsafe fn read<const BYTES: usize>(from: *const u8, count: usize) -> __m256d {
    let wanted = _mm_cmpgt_epi32(_mm_set1_epi32(count as i32), _mm_setr_epi32(0, 1, 2, 3));
    // SAFETY: these loads need no alignment, and a masked one reads only the wanted lanes.
    unsafe {
        match (BYTES, count) {
            (8, 4) => _mm256_loadu_pd(from.cast()),
            (8, _) => _mm256_maskload_pd(from.cast(), _mm256_cvtepi32_epi64(wanted)),
            (_, 4) => _mm256_cvtps_pd(_mm_loadu_ps(from.cast())),
            _ => _mm256_cvtps_pd(_mm_maskload_ps(from.cast(), wanted)),
        }
    }
}

/// Columns `j..j + count` of four rows.
///
/// # Safety
/// Those cells must be readable.
#[inline]
#[target_feature(enable = "avx2")]
unsafe fn tile<const BYTES: usize>(rows: &[*const u8], j: usize, count: usize) -> [__m256d; 4] {
    // SAFETY: the caller's promise.
    let at = |i: usize| unsafe { read::<BYTES>(rows[i].add(j * BYTES), count) };
    let (a, b, c, d) = (at(0), at(1), at(2), at(3));
    let (even_ab, odd_ab) = (_mm256_unpacklo_pd(a, b), _mm256_unpackhi_pd(a, b));
    let (even_cd, odd_cd) = (_mm256_unpacklo_pd(c, d), _mm256_unpackhi_pd(c, d));
    [
        _mm256_permute2f128_pd::<0x20>(even_ab, even_cd),
        _mm256_permute2f128_pd::<0x20>(odd_ab, odd_cd),
        _mm256_permute2f128_pd::<0x31>(even_ab, even_cd),
        _mm256_permute2f128_pd::<0x31>(odd_ab, odd_cd),
    ]
}

/// # Safety
/// As for [`load_row_major`].
#[target_feature(enable = "avx2")]
unsafe fn transpose<const BYTES: usize>(first: Column, picks: Picks, block: &mut Block) {
    let (len, width, last) = (block.len(), block.width(), picks.len() - 1);
    let (storage, stride) = block.storage();
    let out = storage.as_mut_ptr();
    let ahead = match picks {
        Picks::Run { start, .. } => start + ROWS_AHEAD,
        Picks::List { ahead, .. } => ahead,
    };
    // Rows may have a few other columns between them, as in a slice of a wider table.
    let prefetched =
        Some(8 * first.stride.max(0) as usize).filter(|&bytes| bytes <= 16 * width * BYTES).unwrap_or(0);
    for i in (0..len).step_by(8) {
        let mut rows = [first.start; 8];
        for (k, row) in rows.iter_mut().enumerate() {
            *row = first.address(picks.row(last.min(i + k)));
        }
        prefetch(first.address(ahead + i), prefetched);
        let copy = |j: usize, count: usize| {
            // SAFETY: columns `j..j + count` exist in the rows and in the block, whose columns are
            // `len` long, a multiple of 8.
            unsafe {
                let (upper, lower) =
                    (tile::<BYTES>(&rows[..4], j, count), tile::<BYTES>(&rows[4..], j, count));
                for k in 0..4 {
                    if k < count {
                        _mm256_storeu_pd(out.add((j + k) * stride + i), upper[k]);
                        _mm256_storeu_pd(out.add((j + k) * stride + i + 4), lower[k]);
                    }
                }
            }
        };
        for j in 0..width / 4 {
            copy(4 * j, 4);
        }
        if width % 4 > 0 {
            copy(width / 4 * 4, width % 4);
        }
    }
}
