//! Turns rows in C order into columns, four at a time in registers. pulp has no portable transpose.

use std::arch::x86_64::*;

use pulp::x86::{V3, V4};
use pulp::{Arch, Simd, cast};

use super::column::{Column, MOST_PREFETCHED_SPACING, NumberType};
use super::picks::Picks;
use super::sink::{Sink, read_tile};
use crate::engine::simd::{ARCH, BYTES_AHEAD, CACHE_LINE_BYTES, LANES, once, prefetch_near};

/// The most rows that go through all their columns before the next ones start.
const STRIP: usize = 32;

/// Whether the processor has the instructions.
pub fn is_available() -> bool {
    matches!(*ARCH, Arch::V3(_) | Arch::V4(_))
}

/// Gives `sink` the picked rows, of which the last is repeated up to a multiple of [`LANES`].
///
/// # Safety
/// In every picked row of `first`, `width` floats of its kind must be readable side by side.
pub unsafe fn read_into(first: Column, width: usize, picks: Picks, sink: impl Sink) {
    macro_rules! with {
        ($simd:ident, $bytes:literal) => {
            $simd.vectorize(once(
                #[inline(always)]
                // SAFETY: the caller's guarantee.
                || unsafe { read_with::<_, $bytes>($simd, first, width, picks, sink) },
            ))
        };
    }
    match (*ARCH, first.kind) {
        (Arch::V4(simd), NumberType::F64) => with!(simd, 8),
        (Arch::V4(simd), NumberType::F32) => with!(simd, 4),
        (Arch::V3(simd), NumberType::F64) => with!(simd, 8),
        (Arch::V3(simd), NumberType::F32) => with!(simd, 4),
        _ => unreachable!("only floats are transposed, and only where `is_available`"),
    }
}

/// The first `N` (1 to 4) floats of `BYTES` bytes each at `from`.
///
/// # Safety
/// Those floats must be readable, and the processor must have AVX2. Nothing beyond them is touched.
#[inline(always)]
unsafe fn read<const BYTES: usize, const N: usize>(from: *const u8) -> __m256d {
    // SAFETY: these loads need no alignment, and a masked one reads only the wanted lanes.
    unsafe {
        let wanted = _mm_cmpgt_epi32(_mm_set1_epi32(N as i32), _mm_setr_epi32(0, 1, 2, 3));
        match (BYTES, N) {
            (8, 4) => _mm256_loadu_pd(from.cast()),
            (8, _) => _mm256_maskload_pd(from.cast(), _mm256_cvtepi32_epi64(wanted)),
            (_, 4) => _mm256_cvtps_pd(_mm_loadu_ps(from.cast())),
            _ => _mm256_cvtps_pd(_mm_maskload_ps(from.cast(), wanted)),
        }
    }
}

trait Transpose: Simd {
    /// Four columns of one vector's rows. `row(i)` must be `#[inline(always)]`.
    fn transpose(self, row: impl Fn(usize) -> __m256d) -> [Self::f64s; 4];
}

impl Transpose for V3 {
    #[inline(always)]
    fn transpose(self, row: impl Fn(usize) -> __m256d) -> [Self::f64s; 4] {
        let (avx, [a, b, c, d]) = (self.avx, [row(0), row(1), row(2), row(3)]);
        let (even_ab, odd_ab) = (avx._mm256_unpacklo_pd(a, b), avx._mm256_unpackhi_pd(a, b));
        let (even_cd, odd_cd) = (avx._mm256_unpacklo_pd(c, d), avx._mm256_unpackhi_pd(c, d));
        cast([
            avx._mm256_permute2f128_pd::<0x20>(even_ab, even_cd),
            avx._mm256_permute2f128_pd::<0x20>(odd_ab, odd_cd),
            avx._mm256_permute2f128_pd::<0x31>(even_ab, even_cd),
            avx._mm256_permute2f128_pd::<0x31>(odd_ab, odd_cd),
        ])
    }
}

impl Transpose for V4 {
    #[inline(always)]
    fn transpose(self, row: impl Fn(usize) -> __m256d) -> [Self::f64s; 4] {
        let avx = self.avx512f;
        let a = avx._mm512_insertf64x4::<1>(avx._mm512_castpd256_pd512(row(0)), row(2));
        let b = avx._mm512_insertf64x4::<1>(avx._mm512_castpd256_pd512(row(1)), row(3));
        let c = avx._mm512_insertf64x4::<1>(avx._mm512_castpd256_pd512(row(4)), row(6));
        let d = avx._mm512_insertf64x4::<1>(avx._mm512_castpd256_pd512(row(5)), row(7));
        let (even_ab, odd_ab) = (avx._mm512_unpacklo_pd(a, b), avx._mm512_unpackhi_pd(a, b));
        let (even_cd, odd_cd) = (avx._mm512_unpacklo_pd(c, d), avx._mm512_unpackhi_pd(c, d));
        cast([
            avx._mm512_shuffle_f64x2::<0x88>(even_ab, even_cd),
            avx._mm512_shuffle_f64x2::<0x88>(odd_ab, odd_cd),
            avx._mm512_shuffle_f64x2::<0xdd>(even_ab, even_cd),
            avx._mm512_shuffle_f64x2::<0xdd>(odd_ab, odd_cd),
        ])
    }
}

/// Reads `N` columns from `j` of `rows`, the first of which is row `top` of the piece. Meanwhile it asks
/// for as much memory from `ahead`: the processor alone does not keep enough in flight.
///
/// # Safety
/// Those cells must be readable.
#[inline(always)]
unsafe fn read_columns<S: Transpose, const BYTES: usize, const N: usize>(
    simd: S,
    sink: &mut impl Sink,
    (rows, top): (&[*const u8], usize),
    j: usize,
    ahead: *const u8,
) {
    let (lanes, start) = (S::F64_LANES, top / S::F64_LANES);
    read_tile::<S, N>(
        simd,
        sink,
        j,
        start..start + rows.len() / lanes,
        #[inline(always)]
        |at| {
            let bytes = lanes * N * BYTES;
            for line in 0..bytes.div_ceil(CACHE_LINE_BYTES) {
                prefetch_near(ahead.wrapping_add((at - start) * bytes + CACHE_LINE_BYTES * line));
            }
            let rows = &rows[(at - start) * lanes..][..lanes];
            let columns = simd.transpose(
                #[inline(always)]
                // SAFETY: the caller's guarantee, and both instruction sets include AVX2.
                |i| unsafe { read::<BYTES, N>(rows[i].add(j * BYTES)) },
            );
            *columns.first_chunk().expect("at most four columns")
        },
    );
}

/// # Safety
/// As for [`read_into`].
#[inline(always)]
unsafe fn read_with<S: Transpose, const BYTES: usize>(
    simd: S,
    first: Column,
    width: usize,
    picks: Picks,
    mut sink: impl Sink,
) {
    let (count, row_bytes) = (picks.len(), width * BYTES);
    let height = (BYTES_AHEAD / row_bytes / LANES * LANES).clamp(LANES, STRIP);
    let (padded, mut addresses) = (count.next_multiple_of(LANES), [first.start; STRIP]);
    // Only for prefetching. Rows may have a few other columns between them, as in a slice of a wider
    // table. Where they are further apart or run backwards, a stride of 0 asks for next to nothing.
    let stride = usize::try_from(first.stride)
        .ok()
        .filter(|&stride| stride <= MOST_PREFETCHED_SPACING * row_bytes)
        .unwrap_or(0);
    for top in (0..padded).step_by(height) {
        let rows = &mut addresses[..height.min(padded - top)];
        let step = rows.len() * stride / width;
        let ahead = match picks {
            Picks::Run { start, .. } => {
                for (i, row) in rows.iter_mut().enumerate() {
                    *row = first.address(start + (top + i).min(count - 1));
                }
                first.address(start + top).wrapping_add(BYTES_AHEAD.max(height * stride))
            }
            Picks::List { rows: list, ahead: later } => {
                for (i, row) in rows.iter_mut().enumerate() {
                    *row = first.address(list[(top + i).min(count - 1)]);
                }
                first.address(later + top)
            }
        };
        let (sink, strip, whole) = (&mut sink, (&*rows, top), width / 4 * 4);
        // SAFETY: each address is of a picked row, and the columns end at `width`.
        unsafe {
            for j in (0..whole).step_by(4) {
                read_columns::<S, BYTES, 4>(simd, sink, strip, j, ahead.wrapping_add(j * step));
            }
            let ahead = ahead.wrapping_add(whole * step);
            match width - whole {
                3 => read_columns::<S, BYTES, 3>(simd, sink, strip, whole, ahead),
                2 => read_columns::<S, BYTES, 2>(simd, sink, strip, whole, ahead),
                1 => read_columns::<S, BYTES, 1>(simd, sink, strip, whole, ahead),
                _ => {}
            }
        }
    }
}
