//! Run-time choice of vector instructions, so that one build suits old and new processors.

use std::sync::LazyLock;

use pulp::{Arch, Simd};

/// The widest vector, in float64 values. Every column in a block is a multiple of it long.
pub const LANES: usize = 8;

/// The best instruction set, or the narrower one that `EIKG_SIMD` (`avx2`, `scalar`) asks for.
pub static ARCH: LazyLock<Arch> = LazyLock::new(|| match std::env::var("EIKG_SIMD").as_deref() {
    Ok("scalar") => Arch::Scalar,
    #[cfg(target_arch = "x86_64")]
    Ok("avx2") => pulp::x86::V3::try_new().map_or(Arch::Scalar, Arch::V3),
    _ => Arch::new(),
});

/// The name of the instruction set in use.
pub fn instruction_set() -> &'static str {
    match *ARCH {
        #[cfg(target_arch = "x86_64")]
        Arch::V4(_) => "avx512",
        #[cfg(target_arch = "x86_64")]
        Arch::V3(_) => "avx2",
        #[cfg(target_arch = "aarch64")]
        Arch::Neon(_) => "neon",
        _ => "scalar",
    }
}

/// Makes a closure `FnOnce` alone. Any other is called through a shim that is not inlined.
#[inline(always)]
pub fn once<T, F: FnOnce() -> T>(body: F) -> F {
    body
}

/// Compiles `body` once per instruction set and runs the best. All that it calls in a hot loop must
/// be `#[inline(always)]`, or that part is compiled for the baseline processor.
macro_rules! vectorised {
    (|$simd:ident| $body:expr) => {
        match *$crate::engine::simd::ARCH {
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V4($simd) => $simd.vectorize($crate::engine::simd::once(
                #[inline(always)]
                || $body,
            )),
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V3($simd) => $simd.vectorize($crate::engine::simd::once(
                #[inline(always)]
                || $body,
            )),
            #[cfg(target_arch = "aarch64")]
            pulp::Arch::Neon($simd) => $simd.vectorize($crate::engine::simd::once(
                #[inline(always)]
                || $body,
            )),
            _ => {
                let $simd = pulp::Scalar::new();
                let _ = $simd;
                $body
            }
        }
    };
}
pub(crate) use vectorised;

/// Runs `body` over `0..count` in groups of `N` = 4, whose independent chains hide the latency of
/// the arithmetic, then over the rest with `N` = 1.
macro_rules! in_groups {
    ($count:expr, $size:ident, |$at:ident| $body:block) => {{
        let count: usize = $count;
        for group in 0..count / 4 {
            const $size: usize = 4;
            let $at = 4 * group;
            $body
        }
        for $at in count / 4 * 4..count {
            const $size: usize = 1;
            $body
        }
    }};
}
pub(crate) use in_groups;

/// Runs `body` over `range` in the widest tiles, of `N` columns, that fit the registers.
macro_rules! in_tiles {
    ($S:ty, $range:expr, $size:ident, |$at:ident| $body:block) => {{
        let (mut $at, end) = ($range.start, $range.end);
        while <$S>::REGISTER_COUNT >= 32 && $at + 4 <= end {
            const $size: usize = 4;
            $body
            $at += 4;
        }
        while <$S>::REGISTER_COUNT < 32 && $at + 3 <= end {
            const $size: usize = 3;
            $body
            $at += 3;
        }
        if $at + 2 <= end {
            const $size: usize = 2;
            $body
            $at += 2;
        }
        if $at < end {
            const $size: usize = 1;
            $body
        }
    }};
}
pub(crate) use in_tiles;

/// A padded column as whole vectors.
#[inline(always)]
pub fn vectors<S: Simd>(_: S, values: &[f64]) -> &[S::f64s] {
    debug_assert_eq!(values.len() % LANES, 0);
    S::as_simd_f64s(values).0
}

/// A padded column as whole vectors, to write.
#[inline(always)]
pub fn vectors_mut<S: Simd>(_: S, values: &mut [f64]) -> &mut [S::f64s] {
    debug_assert_eq!(values.len() % LANES, 0);
    S::as_mut_simd_f64s(values).0
}

/// `N` values from position `at`.
#[inline(always)]
pub fn group<T: Copy, const N: usize>(values: &[T], at: usize) -> [T; N] {
    *values[at..].first_chunk().expect("a whole group")
}

/// The sum of a padded column.
pub fn sum(values: &[f64]) -> f64 {
    vectorised!(|simd| {
        let mut total = simd.splat_f64s(0.0);
        for &value in vectors(simd, values) {
            total = simd.add_f64s(total, value);
        }
        simd.reduce_sum_f64s(total)
    })
}

/// Whether a padded column holds no NaN and no infinity.
pub fn all_finite(values: &[f64]) -> bool {
    vectorised!(|simd| {
        let values = vectors(simd, values);
        let zero = simd.splat_f64s(0.0);
        let mut totals = [zero; 4];
        in_groups!(values.len(), N, |at| {
            let values: [_; N] = group(values, at);
            for i in 0..N {
                totals[i] = simd.mul_add_e_f64s(values[i], zero, totals[i]);
            }
        });
        let [a, b, c, d] = totals;
        simd.reduce_sum_f64s(simd.add_f64s(simd.add_f64s(a, b), simd.add_f64s(c, d))) == 0.0
    })
}

/// The lowest and highest values of a padded column, if all are finite.
#[inline(always)]
pub fn finite_range<S: Simd>(simd: S, values: &[f64]) -> Option<[f64; 2]> {
    let (values, zero) = (vectors(simd, values), simd.splat_f64s(0.0));
    let (mut low, mut high, mut total) = (values[0], values[0], zero);
    for &value in values {
        (low, high) = (simd.min_f64s(low, value), simd.max_f64s(high, value));
        total = simd.add_f64s(total, value);
    }
    simd.reduce_sum_f64s(total).is_finite().then_some([simd.reduce_min_f64s(low), simd.reduce_max_f64s(high)])
}

/// The bytes that one prefetch brings in.
pub const CACHE_LINE_BYTES: usize = 64;

/// How far ahead of a stream of reads memory is asked for.
pub const BYTES_AHEAD: usize = 8192;

/// Asks for `bytes` bytes from `start` to be brought into the second-level cache. They need not exist.
#[inline(always)]
pub fn prefetch(start: *const u8, bytes: usize) {
    for offset in (0..bytes).step_by(CACHE_LINE_BYTES) {
        ask::<false>(start.wrapping_add(offset));
    }
}

/// Asks for the line at `address` to be brought into the first-level cache. It need not exist.
#[inline(always)]
pub fn prefetch_near(address: *const u8) {
    ask::<true>(address);
}

#[inline(always)]
fn ask<const NEAR: bool>(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, whatever the address, and every x86-64 processor has it.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
        match NEAR {
            true => _mm_prefetch::<_MM_HINT_T0>(_address.cast()),
            false => _mm_prefetch::<_MM_HINT_T1>(_address.cast()),
        }
    }
}
