//! Polynomials given by a three-term recurrence, and the way from them back to plain powers.

use pulp::Simd;

use crate::engine::linalg::Factor;

/// The sums of a higher degree would not fit in the registers.
pub const MAX_MOMENT_DEGREE: usize = 8;

pub type PerDegree = [f64; MAX_MOMENT_DEGREE + 1];

/// The polynomials `p₀ = 1` and `pₖ₊₁ = (u - shifts[k]) pₖ - links[k] pₖ₋₁`. Zeros give the powers.
#[derive(Clone, Copy, Default)]
pub struct Recurrence {
    pub shifts: PerDegree,
    pub links: PerDegree,
}

impl Recurrence {
    /// `p₁` to `p_D` at `u`. With `POWERS`, the basis is known to be the powers.
    #[inline(always)]
    pub fn evaluate<S: Simd, const D: usize, const POWERS: bool>(&self, simd: S, u: S::f64s) -> [S::f64s; D] {
        let mut p = [if POWERS { u } else { simd.sub_f64s(u, simd.splat_f64s(self.shifts[0])) }; D];
        for k in 1..D {
            p[k] = if POWERS {
                // By halves, to keep the chain short.
                simd.mul_f64s(p[k / 2], p[(k - 1) / 2])
            } else {
                let link = simd.splat_f64s(-self.links[k]);
                let back = if k > 1 { simd.mul_f64s(link, p[k - 2]) } else { link };
                simd.mul_add_e_f64s(simd.sub_f64s(u, simd.splat_f64s(self.shifts[k])), p[k - 1], back)
            };
        }
        p
    }

    /// The orthogonal polynomials up to `degree`, from the factor of the powers.
    pub fn orthogonal(powers: &Factor, degree: usize) -> Self {
        let (mut basis, mut earlier) = (Self::default(), 0.0);
        for k in 0..degree {
            let ratio = powers.row(k)[k + 1] / powers.row(k)[k];
            basis.shifts[k] = ratio - std::mem::replace(&mut earlier, ratio);
            basis.links[k] = if k > 0 { (powers.row(k)[k] / powers.row(k - 1)[k - 1]).powi(2) } else { 0.0 };
        }
        basis
    }

    /// From the factor of `[p₀ … y]`, that of `[1, u, …, u^degree, y]`. Only the first `rank`
    /// polynomials are independent: on these rows, the next is a combination of them.
    pub fn to_powers(self, factor: &Factor, rank: usize, degree: usize) -> Factor {
        let (width, last) = (degree + 2, factor.width() - 1);
        let (mut values, mut power) = (vec![0.0; width * width], PerDegree::default());
        power[0] = 1.0;
        let beyond = if rank <= degree { factor.back_substitute(rank, rank) } else { vec![0.0; rank] };
        for m in 0..=degree {
            for i in 0..rank {
                values[i * width + m] = (i..rank).map(|k| factor.row(i)[k] * power[k]).sum();
            }
            // Multiplies by u, which turns pₖ into pₖ₊₁ + shifts[k] pₖ + links[k] pₖ₋₁.
            let mut next = PerDegree::default();
            for k in 0..rank {
                next[k] = self.shifts[k] * power[k]
                    + beyond[k] * power[rank - 1]
                    + if k > 0 { power[k - 1] } else { 0.0 }
                    + if k + 1 < rank { self.links[k + 1] * power[k + 1] } else { 0.0 };
            }
            power = next;
        }
        (0..rank).for_each(|i| values[i * width + width - 1] = factor.row(i)[last]);
        values[width * width - 1] = (rank..=last).fold(0.0, |length, i| factor.row(i)[last].hypot(length));
        Factor::triangle(width, values)
    }
}
