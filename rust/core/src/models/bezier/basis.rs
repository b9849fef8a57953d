//! The Bernstein basis of a block of rows.

use itertools::Itertools;
use ndarray::Array2;

use super::simplex::Simplex;
use crate::engine::rows::{BLOCK_ROWS, Block};
use crate::engine::simd::vectorised;
use crate::errors::{Result, SpaceError, ensure};

/// Beyond this, the powers that a coefficient multiplies underflow where they still matter.
const LARGEST_COEFFICIENT: f64 = 1e280;

/// From this degree, some coefficient is sure to be too large: the largest is at least 2^d / (d + 1).
const HOPELESS_DEGREE: usize = 1000;
/// About this many blocks of the basis are held at once, over a few threads.
const BLOCKS_IN_USE: f64 = 8.0;

/// `coefficient * Π t[place]^exponent`, with the places whose exponent is not 0.
#[derive(Debug)]
pub(super) struct Monomial {
    pub coefficient: f64,
    pub exponents: Vec<(usize, usize)>,
}

impl Monomial {
    fn new(vertices: &[usize]) -> Self {
        let exponents: Vec<_> =
            vertices.iter().dedup_with_count().map(|(count, &place)| (place, count)).collect();
        let repeats = exponents.iter().flat_map(|&(_, exponent)| 1..=exponent);
        let coefficient =
            repeats.zip(1..).fold(1.0, |product, (repeat, taken)| product * f64::from(taken) / repeat as f64);
        Self { coefficient, exponents }
    }

    fn exponent(&self, place: usize) -> usize {
        self.exponents.iter().find(|entry| entry.0 == place).map_or(0, |entry| entry.1)
    }
}

/// Each factor's basis functions, in the order of its controls.
#[derive(Debug)]
pub(super) struct BernsteinBasis {
    pub factors: Vec<(Simplex, Vec<Monomial>)>,
}

/// Memory that one task reuses.
#[derive(Default)]
pub(super) struct BasisScratch {
    powers: Block,
    factor: Block,
    pub values: Block,
}

impl BernsteinBasis {
    /// The float64 values that evaluating holds, on a few threads.
    pub fn memory(controls: f64) -> f64 {
        BLOCKS_IN_USE * BLOCK_ROWS as f64 * controls
    }

    pub fn new(simplices: &[Simplex]) -> Result<Self> {
        let mut factors = Vec::new();
        for simplex in simplices {
            let too_high = || SpaceError::DegreeTooHigh { degree: simplex.degree };
            ensure!(simplex.degree < HOPELESS_DEGREE, too_high());
            let terms: Vec<_> = simplex.vertex_lists().iter().map(|list| Monomial::new(list)).collect();
            ensure!(terms.iter().all(|term| term.coefficient < LARGEST_COEFFICIENT), too_high());
            factors.push((*simplex, terms));
        }
        Ok(Self { factors })
    }

    pub fn size(&self) -> usize {
        self.factors.iter().map(|(_, terms)| terms.len()).product()
    }

    /// Fills `scratch.values` with one column per control.
    pub fn evaluate(&self, points: &Block, scratch: &mut BasisScratch) {
        let BasisScratch { powers, factor, values } = scratch;
        values.reshape(points.len(), self.size());
        values.column_mut(0).fill(1.0);
        let (mut first, mut filled) = (points.width(), 1);
        // From the last factor, which changes fastest, so that each earlier one extends the columns.
        for (simplex, terms) in self.factors.iter().rev() {
            first -= simplex.dimension + 1;
            raise(points, first, *simplex, powers);
            if first + simplex.dimension + 1 == points.width() {
                multiply_out(terms, powers, simplex.degree, values);
            } else {
                factor.reshape(points.len(), terms.len());
                multiply_out(terms, powers, simplex.degree, factor);
                vectorised!(|_simd| for inner in 0..filled {
                    for outer in 1..terms.len() {
                        let ([from], [to]) = values.split(inner, outer * filled + inner);
                        to.iter_mut()
                            .zip(from)
                            .zip(factor.column(outer))
                            .for_each(|((to, a), b)| *to = a * b);
                    }
                    values.column_mut(inner).iter_mut().zip(factor.column(0)).for_each(|(to, by)| *to *= by);
                });
            }
            filled *= terms.len();
        }
    }

    /// The matrix `E` with `lower(t) = self(t) E` wherever each factor's coordinates sum to 1.
    pub fn elevation_from(&self, lower: &Self) -> Array2<f64> {
        let choose = |total: usize, size: usize| {
            (0..size).fold(1.0, |product, i| product * total.saturating_sub(i) as f64 / (i + 1) as f64)
        };
        self.factors.iter().zip(&lower.factors).fold(
            Array2::ones((1, 1)),
            |product, ((high, above), (low, below))| {
                let ways = choose(high.degree, low.degree);
                let one = Array2::from_shape_fn((above.len(), below.len()), |(i, j)| {
                    below[j]
                        .exponents
                        .iter()
                        .map(|&(place, exponent)| choose(above[i].exponent(place), exponent))
                        .product::<f64>()
                        / ways
                });
                ndarray::linalg::kron(&product, &one)
            },
        )
    }
}

/// Fills `powers` with each of a factor's coordinates to the powers 1 to its degree.
fn raise(points: &Block, first: usize, Simplex { dimension, degree }: Simplex, powers: &mut Block) {
    powers.reshape(points.len(), (dimension + 1) * degree);
    vectorised!(|_simd| for place in (0..=dimension).filter(|_| degree > 0) {
        let coordinate = points.column(first + place);
        powers.column_mut(place * degree).copy_from_slice(coordinate);
        for column in place * degree + 1..(place + 1) * degree {
            let ([lower], [power]) = powers.split(column - 1, column);
            power.iter_mut().zip(lower).zip(coordinate).for_each(|((power, a), b)| *power = a * b);
        }
    });
}

fn multiply_out(terms: &[Monomial], powers: &Block, degree: usize, out: &mut Block) {
    vectorised!(|_simd| for (k, term) in terms.iter().enumerate() {
        let values = out.column_mut(k);
        let mut factors =
            term.exponents.iter().map(|(place, exponent)| powers.column(place * degree + exponent - 1));
        match (factors.next(), factors.next()) {
            (Some(a), Some(b)) => {
                values.iter_mut().zip(a).zip(b).for_each(|((value, a), b)| *value = term.coefficient * a * b)
            }
            (Some(a), None) => values.copy_from_slice(a),
            _ => values.fill(1.0),
        }
        for factor in factors {
            values.iter_mut().zip(factor).for_each(|(value, by)| *value *= by);
        }
    });
}
