//! The cross-products of polynomials of one variable, which `2d + 1` sums determine.
//!
//! The first try is in plain powers. Where those are ill-conditioned, as on a skewed latent, they still
//! give polynomials that are nearly orthogonal on the rows, and a second try in those is as accurate as QR.

use pulp::Simd;

use super::recurrence::{PerDegree, Recurrence};
use crate::engine::linalg::{CrossProducts, EPS, Factor};
use crate::engine::rows::TrainingPiece;
use crate::engine::simd::{vectorised, vectors};
use crate::engine::summary::{ColumnStats, Summary};

/// The largest error of the fit, in roundings, at which plain powers are kept.
const TRUSTED_ERROR: f64 = 60.0;
/// Orthogonal polynomials have an inflation of 1 each. Far more shows that they are not.
const ORTHOGONAL_INFLATION: f64 = 100.0;
/// Moments give a residual sum by subtraction, so they cannot resolve a smaller share than this.
const TRUSTED_RESIDUAL: f64 = 1e-6;
/// A power that the lower ones explain up to this share of its square may depend on them exactly.
const SUSPECTED_DEPENDENCE: f64 = 1e-13;
/// It does, as far as QR could tell, where this share of its length is left in the second try.
const DEPENDENCE: f64 = 32.0 * EPS;
/// What is left of a polynomial's square comes from a subtraction, and is uncertain by this share of it.
const SUBTRACTION_ROUNDING: f64 = 16.0 * EPS;
/// If the mean square of the highest power is below this, the moments cannot resolve it and QR is used.
const VANISHING_SQUARE: f64 = 1e-30;
/// Each degree needs a register for its polynomial, and one for each of its three sums.
const REGISTERS_PER_DEGREE: usize = 4;

/// What the rows so far allow.
pub enum Verdict {
    /// The summary; `None` where there were no rows.
    Done(Option<Summary>),
    /// The moments have been emptied, and need the same rows once more.
    Again,
    /// These rows need QR.
    Unfit,
}

/// Weighted sums over some rows, for polynomials up to `top`.
#[derive(Clone, Default)]
pub struct Moments {
    degree: usize,
    /// `None` in the first try.
    basis: Option<Recurrence>,
    /// The degree, unless the latent seems to have so few values that a lower power depends on those below.
    top: usize,
    /// It does where no more than this is left of its square.
    negligible: f64,
    /// Of `pₖ`, `pₖ p_top` and `pₖ y`.
    alone: PerDegree,
    with_top: PerDegree,
    with_target: PerDegree,
    target_square: f64,
    largest_square: f64,
    count: usize,
}

impl Moments {
    pub fn of_powers(degree: usize) -> Self {
        Self { degree, top: degree, ..Self::default() }
    }

    pub fn add(&mut self, latent: &[f64], piece: &TrainingPiece, target: &ColumnStats) {
        macro_rules! with_top {
            ($($top:literal)+) => {
                match (self.top, self.basis) {
                    $(
                        ($top, None) => vectorised!(|s| self.add_with::<_, $top, true>(s, latent, piece, target)),
                        ($top, _) => vectorised!(|s| self.add_with::<_, $top, false>(s, latent, piece, target)),
                    )+
                    _ => unreachable!("moments stop at MAX_MOMENT_DEGREE"),
                }
            };
        }
        with_top!(1 2 3 4 5 6 7 8);
        self.count += piece.count;
    }

    #[inline(always)]
    fn add_with<S: Simd, const D: usize, const POWERS: bool>(
        &mut self,
        simd: S,
        latent: &[f64],
        piece: &TrainingPiece,
        target: &ColumnStats,
    ) {
        // Where the sums outnumber the registers, building the polynomials twice is the lesser cost.
        if REGISTERS_PER_DEGREE * D > S::REGISTER_COUNT {
            self.add_sums::<S, D, POWERS, true, false>(simd, latent, piece, target);
            self.add_sums::<S, D, POWERS, false, true>(simd, latent, piece, target);
        } else {
            self.add_sums::<S, D, POWERS, true, true>(simd, latent, piece, target);
        }
    }

    /// With `OWN`, adds the sums of the polynomials alone. With `TARGET`, adds the others.
    #[inline(always)]
    fn add_sums<S: Simd, const D: usize, const POWERS: bool, const OWN: bool, const TARGET: bool>(
        &mut self,
        simd: S,
        latent: &[f64],
        piece: &TrainingPiece,
        target: &ColumnStats,
    ) {
        let (zero, basis) = (simd.splat_f64s(0.0), self.basis.unwrap_or_default());
        let (scale, origin) = (simd.splat_f64s(target.scale), simd.splat_f64s(-target.origin));
        let [mut alone, mut with_top, mut with_target] = [[zero; D]; 3];
        let [mut weight, mut target_sum, mut target_square, mut largest] = [zero; 4];
        let (latent, plain) = (vectors(simd, latent), piece.plain_vectors(simd));
        let (targets, weights) = (vectors(simd, piece.y.column(0)), vectors(simd, piece.weights()));
        macro_rules! add_rows {
            ($rows:expr, $weighted:literal) => {
                for ((&u, &y), &w) in latent[$rows].iter().zip(&targets[$rows]).zip(&weights[$rows]) {
                    let y = simd.mul_add_e_f64s(y, scale, origin);
                    let p = basis.evaluate::<S, D, POWERS>(simd, u);
                    let (weighted_y, weighted_top) = match $weighted {
                        true => (simd.mul_f64s(w, y), simd.mul_f64s(w, p[D - 1])),
                        false => (y, p[D - 1]),
                    };
                    if $weighted {
                        weight = simd.add_f64s(weight, w);
                    }
                    if POWERS {
                        largest = simd.max_f64s(largest, simd.mul_f64s(u, u));
                    }
                    target_sum = simd.add_f64s(target_sum, weighted_y);
                    target_square = simd.mul_add_e_f64s(weighted_y, y, target_square);
                    for k in 0..D {
                        // Plain additions have units of their own on many processors.
                        alone[k] = match $weighted {
                            true => simd.mul_add_e_f64s(p[k], w, alone[k]),
                            false => simd.add_f64s(p[k], alone[k]),
                        };
                        with_top[k] = simd.mul_add_e_f64s(p[k], weighted_top, with_top[k]);
                        with_target[k] = simd.mul_add_e_f64s(p[k], weighted_y, with_target[k]);
                    }
                }
            };
        }
        add_rows!(..plain, false);
        add_rows!(plain.., true);
        // The compiler drops the sums that are not read.
        if OWN {
            for k in 0..D {
                self.alone[k + 1] += simd.reduce_sum_f64s(alone[k]);
                self.with_top[k + 1] += simd.reduce_sum_f64s(with_top[k]);
            }
        }
        if TARGET {
            self.alone[0] += (plain * S::F64_LANES) as f64 + simd.reduce_sum_f64s(weight);
            self.with_target[0] += simd.reduce_sum_f64s(target_sum);
            self.target_square += simd.reduce_sum_f64s(target_square);
            self.largest_square = self.largest_square.max(simd.reduce_max_f64s(largest));
            for k in 0..D {
                self.with_target[k + 1] += simd.reduce_sum_f64s(with_target[k]);
            }
        }
    }

    /// Of `[p₀ … p_top y]`. The first row and the last column of the polynomials' are known, and
    /// `Σ (u pᵢ) pⱼ = Σ pᵢ (u pⱼ)` gives each row from those above it.
    fn cross_products(&self) -> CrossProducts {
        let (top, Recurrence { shifts, links }) = (self.top, self.basis.unwrap_or_default());
        let mut products = CrossProducts::zeros(top + 2);
        let (mut above, mut row) = (PerDegree::default(), self.alone);
        for i in 0..=top {
            let (polynomials, target) = products.row_mut(i).split_at_mut(top + 1 - i);
            polynomials.copy_from_slice(&row[i..=top]);
            target[0] = self.with_target[i];
            let mut next = PerDegree::default();
            for j in i + 1..top {
                next[j] = row[j + 1] + (shifts[j] - shifts[i]) * row[j] + links[j] * row[j - 1]
                    - links[i] * above[j];
            }
            next[top] = self.with_top[top.min(i + 1)];
            above = std::mem::replace(&mut row, next);
        }
        products.row_mut(top + 1)[0] = self.target_square;
        products
    }

    pub fn verdict(&mut self, target: &ColumnStats) -> Verdict {
        if self.count == 0 {
            return Verdict::Done(None);
        }
        let (top, size) = (self.top, self.top + 1);
        let Some(factor) = self.cross_products().cholesky(1) else { return Verdict::Unfit };
        let left = |k: usize| factor.row(k)[k].powi(2);
        let is_resolved = left(size) >= TRUSTED_RESIDUAL * self.target_square && factor.is_finite();
        if let Some(basis) = self.basis {
            let is_dependent = left(top) + SUBTRACTION_ROUNDING * self.with_top[top] <= self.negligible;
            let rank = if is_dependent { top } else { size };
            let is_whole = (is_dependent || top == self.degree) && (0..rank).all(|k| left(k) > 0.0);
            return match is_resolved && is_whole && factor.sensitivity(rank).inflation <= ORTHOGONAL_INFLATION
            {
                true => self.done(basis.to_powers(&factor, rank, self.degree), target),
                false => Verdict::Unfit,
            };
        }
        let square = |k: usize| if 2 * k <= top { self.alone[2 * k] } else { self.with_top[2 * k - top] };
        let dependent = (1..=top).find(|&k| left(k) <= SUSPECTED_DEPENDENCE * square(k));
        if square(top) <= VANISHING_SQUARE * square(0) || (dependent.is_none() && !is_resolved) {
            return Verdict::Unfit;
        }
        if dependent.is_none() && factor.sensitivity(size).fit <= TRUSTED_ERROR {
            return self.done(factor, target);
        }
        let top = dependent.unwrap_or(top);
        *self = Self {
            basis: Some(Recurrence::orthogonal(&factor, top)),
            top,
            negligible: DEPENDENCE.powi(2) * square(top),
            largest_square: self.largest_square,
            ..Self::of_powers(self.degree)
        };
        Verdict::Again
    }

    fn done(&self, factor: Factor, target: &ColumnStats) -> Verdict {
        let (reach, mut size) = (self.largest_square.sqrt(), 1.0);
        let mut stats = Vec::with_capacity(self.degree + 1);
        for _ in 0..self.degree {
            size *= reach;
            stats.push(ColumnStats { low: -size, high: size, scale: 1.0, origin: 0.0, tail: 0.0 });
        }
        stats.push(ColumnStats { tail: 0.0, ..*target });
        Verdict::Done(Some(Summary::new(self.count, self.alone[0], stats, factor)))
    }
}
