//! The Bernstein basis of a block of rows, and the check that the rows are barycentric.

use itertools::Itertools;
use ndarray::Array2;

use super::Space;
use super::space::Simplex;
use crate::error::{Result, ensure};
use crate::rows::{BLOCK_ROWS, Block, Picks, Table};
use crate::simd::vectorised;

/// How far a coordinate may fall below 0, and a factor's sum may differ from 1.
const TOLERANCE: f64 = 1e-6;
/// Beyond this, the powers that a coefficient multiplies underflow where they still matter.
const LARGEST_COEFFICIENT: f64 = 1e280;

/// `coefficient * Π t[place]^exponent`, with the places whose exponent is not 0.
#[derive(Debug)]
pub(super) struct Term {
    pub coefficient: f64,
    pub exponents: Vec<(usize, usize)>,
}

impl Term {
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
pub(super) struct Basis {
    pub factors: Vec<(Simplex, Vec<Term>)>,
}

/// Memory that one task reuses.
#[derive(Default)]
pub(super) struct BasisScratch {
    powers: Block,
    factor: Block,
    pub values: Block,
}

impl Basis {
    /// The float64 values that evaluating holds, on a few threads.
    pub fn memory(space: &Space) -> f64 {
        8.0 * BLOCK_ROWS as f64 * space.size()
    }

    pub fn new(space: &Space) -> Result<Self> {
        let mut factors = Vec::new();
        for simplex in &space.factors {
            let too_high = || {
                format!(
                    "degree={} exceeds the limit for this simplex, where the basis leaves float64. Lower it.",
                    simplex.degree
                )
            };
            // The largest coefficient is at least 2^degree / (degree + 1).
            ensure!(simplex.degree < 1000, "{}", too_high());
            let terms: Vec<_> = simplex.vertex_lists().iter().map(|list| Term::new(list)).collect();
            ensure!(terms.iter().all(|term| term.coefficient < LARGEST_COEFFICIENT), "{}", too_high());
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

fn multiply_out(terms: &[Term], powers: &Block, degree: usize, out: &mut Block) {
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

impl Space {
    /// The largest distance of a factor's sum from 1 in a block; `None` if a row is not barycentric.
    pub(super) fn drift(&self, points: &Block) -> Option<f64> {
        let (mut first, mut largest, mut valid) = (0, 0.0, true);
        vectorised!(|_simd| for factor in &self.factors {
            let mut sums = [0.0; BLOCK_ROWS];
            for j in first..=first + factor.dimension {
                for (sum, value) in sums.iter_mut().zip(points.column(j)) {
                    *sum += value;
                    valid &= *value >= -TOLERANCE;
                }
            }
            // Comparing bits orders numbers that are not negative, and lets the loop be vectorised.
            let bits = sums[..points.len()]
                .iter()
                .fold(0, |largest, sum| (sum - 1.0f64).abs().to_bits().max(largest));
            largest = f64::from_bits(bits.max(f64::to_bits(largest)));
            first += factor.dimension + 1;
        });
        (valid && largest <= TOLERANCE).then_some(largest)
    }

    /// Checks every row, and returns the largest distance of a factor's sum from 1.
    pub(super) fn check_points(&self, points: &Table) -> Result<f64> {
        ensure!(
            points.width() == self.width(),
            "The points have {} columns, but this space needs {}: dimension + 1 barycentric \
             coordinates for each factor. For columns on an interval or a box, use to_barycentric.",
            points.width(),
            self.width()
        );
        let (mut block, mut largest) = (Block::default(), 0.0);
        for picks in Picks::blocks(0..points.rows(), BLOCK_ROWS) {
            points.load(picks, &mut block);
            match self.drift(&block) {
                Some(drift) => largest = drift.max(largest),
                None => picks.span().try_for_each(|row| self.check_row(points, row))?,
            }
        }
        Ok(largest)
    }

    fn check_row(&self, points: &Table, row: usize) -> Result<()> {
        points.check_finite("parameters", row..row + 1)?;
        let mut first = 0;
        for factor in &self.factors {
            let (last, mut sum) = (first + factor.dimension, 0.0);
            for column in first..=last {
                let value = points.get(row, column);
                ensure!(
                    value >= -TOLERANCE,
                    "The point in row {row} is not barycentric: column {column} is {value}. \
                     Coordinates must be >= 0."
                );
                sum += value;
            }
            ensure!(
                (sum - 1.0).abs() <= TOLERANCE,
                "The point in row {row} is not barycentric: columns {first} to {last} sum to {sum}, not 1. \
                 Divide them by their sum, or use to_barycentric."
            );
            first = last + 1;
        }
        Ok(())
    }
}
