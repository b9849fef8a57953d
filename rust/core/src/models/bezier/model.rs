//! Control points in a space, and their evaluation.

use itertools::Itertools;
use pulp::Simd;

use super::basis::{BasisScratch, BernsteinBasis, Monomial};
use super::domain::Domain;
use super::space::Space;
use crate::engine::predict::{Notes, Output, Predict, map_rows};
use crate::engine::rows::{Block, Piece, Table};
use crate::engine::simd::{group, in_groups, vectorised, vectors, vectors_mut};
use crate::errors::{Result, SpaceError, ensure};
use crate::expression::{Expression, Lower, Operation, Value};
use crate::models::band::NEGLIGIBLE_MOVE;

/// Roughly, the multiply-adds of one basis function at one point.
const BASIS_COST: usize = 4;
/// The same where its value is also written out.
const WRITTEN_BASIS_COST: usize = 6;

/// One Bézier model, or an ensemble of several in one space, which predicts their mean.
#[derive(Debug, Clone)]
pub struct Bezier {
    /// The space.
    pub space: Space,
    /// The number of outputs.
    pub outputs: usize,
    /// Each member's controls by outputs, row-major.
    pub members: Vec<Vec<f64>>,
    /// How ordinary columns become points; `None` where the input is barycentric.
    pub domain: Option<Domain>,
    /// One for each output of a bounded model, and otherwise empty.
    pub(crate) bands: Vec<Option<TargetBand>>,
}

/// The limits of one output. They widen to take in a linear fit, so that a trend goes on.
#[derive(Debug, Clone)]
pub(crate) struct TargetBand {
    pub limits: [f64; 2],
    pub intercept: f64,
    /// The linear fit's slope in each column's own barycentric coordinate.
    pub slopes: Vec<f64>,
}

impl TargetBand {
    pub fn is_finite(&self) -> bool {
        self.slopes.iter().chain(&self.limits).chain([&self.intercept]).all(|value| value.is_finite())
    }
}

/// Memory that one task reuses.
#[derive(Default)]
pub(super) struct Evaluator {
    basis: BasisScratch,
    values: Block,
}

impl Evaluator {
    /// Writes the row-major values at `points` of the model with these `controls`.
    pub fn evaluate(&mut self, basis: &BernsteinBasis, controls: &[f64], points: &Block, out: &mut [f64]) {
        basis.evaluate(points, &mut self.basis);
        let (functions, outputs) = (&self.basis.values, controls.len() / basis.size());
        self.values.reshape(points.len(), outputs);
        vectorised!(|simd| for j in 0..outputs {
            let values = vectors_mut(simd, self.values.column_mut(j));
            in_groups!(values.len(), N, |at| {
                let mut sums = [simd.splat_f64s(0.0); N];
                for (k, control) in controls.chunks_exact(outputs).enumerate() {
                    let function: [_; N] = group(vectors(simd, functions.column(k)), at);
                    for i in 0..N {
                        sums[i] = simd.mul_add_e_f64s(function[i], simd.splat_f64s(control[j]), sums[i]);
                    }
                }
                values[at..at + N].copy_from_slice(&sums);
            });
        });
        self.values.write_rows(out);
    }
}

impl Bezier {
    /// A model on barycentric input, from each member's row-major controls.
    pub fn new(space: Space, outputs: usize, members: Vec<Vec<f64>>) -> Result<Self> {
        let model = Self { space, outputs, members, domain: None, bands: Vec::new() };
        ensure!(model.is_consistent(), SpaceError::Coefficients { controls: model.space.controls().clone() });
        Ok(model)
    }

    pub(crate) fn is_consistent(&self) -> bool {
        let fits = |controls: &Vec<f64>| {
            controls.len() as f64 == self.space.size() * self.outputs as f64
                && controls.iter().all(|value| value.is_finite())
        };
        self.outputs > 0
            && !self.members.is_empty()
            && self.members.iter().all(fits)
            && (self.bands.is_empty() || (self.domain.is_some() && self.bands.len() == self.outputs))
            && self.bands.iter().flatten().all(|band| band.slopes.len() == self.width())
            && self
                .domain
                .as_ref()
                .is_none_or(|domain| domain.check().is_ok() && domain.dimensions() == self.space.dimensions())
    }

    /// Holds row-major `values` at `points` to the bands, and marks the rows that this moves.
    fn apply_bands(&self, domain: &Domain, points: &Block, values: &mut [f64], moved: &mut [bool]) {
        for (output, band) in self.bands.iter().enumerate() {
            let Some(TargetBand { limits: [low, high], intercept, slopes }) = band else { continue };
            let values = values[output..].iter_mut().step_by(self.outputs).enumerate();
            for (row, value) in values.filter(|(_, value)| **value < *low || **value > *high) {
                let term = |(j, slope): (usize, &f64)| slope * points.column(domain.coordinate(j))[row];
                let linear = intercept + slopes.iter().enumerate().map(term).sum::<f64>();
                let clamped = value.max(low.min(linear)).min(high.max(linear));
                moved[row] |= (clamped - *value).abs() > NEGLIGIBLE_MOVE * (high - low + clamped.abs());
                *value = clamped;
            }
        }
    }

    /// A model is linear in its controls, so an ensemble's mean is the model of their means.
    fn mean_controls(&self) -> Vec<f64> {
        let count = self.members.len() as f64;
        (0..self.members[0].len())
            .map(|i| self.members.iter().map(|member| member[i] / count).sum())
            .collect()
    }
}

impl Lower for Bezier {
    fn lower(&self, expression: &mut Expression) -> Result<Vec<Value>> {
        let points = self.domain.as_ref().map_or(expression.inputs(), |domain| domain.lower(expression));
        let (mut functions, mut coordinates) = (vec![(1.0, Vec::new())], &points[..]);
        for (simplex, monomials) in &self.space.basis()?.factors {
            let extend = |((coefficient, factors), monomial): (&(f64, Vec<_>), &Monomial)| {
                let more = monomial.exponents.iter().map(|&(place, exponent)| (coordinates[place], exponent));
                (coefficient * monomial.coefficient, factors.iter().copied().chain(more).collect())
            };
            functions = functions.iter().cartesian_product(monomials).map(extend).collect();
            coordinates = &coordinates[simplex.dimension + 1..];
        }
        let (coefficients, factors): (Vec<_>, Vec<_>) = functions.into_iter().unzip();
        let products =
            expression.add_all(factors.into_iter().map(|factors| (None, Operation::Product(factors))));
        let controls = self.mean_controls();
        let output = |j: usize| {
            let term = |k: usize| (products[k], 0.0, coefficients[k] * controls[k * self.outputs + j]);
            (Some(format!("y{j}")), Operation::affine(0.0, (0..products.len()).map(term)))
        };
        let mut outputs = expression.add_all((0..self.outputs).map(output));
        for (j, band) in self.bands.iter().enumerate() {
            let Some((band, domain)) = band.as_ref().zip(self.domain.as_ref()) else { continue };
            let terms =
                band.slopes.iter().enumerate().map(|(k, &slope)| (points[domain.coordinate(k)], 0.0, slope));
            let trend = Some(expression.add(Some(format!("z{j}")), Operation::affine(band.intercept, terms)));
            outputs[j] =
                expression.add(None, Operation::Clamp { value: outputs[j], limits: band.limits, trend });
        }
        Ok(outputs)
    }
}

impl Predict for Bezier {
    fn width(&self) -> usize {
        self.domain.as_ref().map_or(self.space.width(), |domain| domain.bounds.len())
    }

    fn outputs(&self) -> usize {
        self.outputs
    }

    fn predict_into(&self, x: &Table, out: Output) -> Result<Notes> {
        let (basis, controls) = (self.space.basis()?, self.mean_controls());
        let fill = |piece: &mut Piece,
                    (evaluator, placed): &mut (Evaluator, Block),
                    out: &mut [f64],
                    notes: &mut Notes| {
            let Some(domain) = &self.domain else {
                evaluator.evaluate(basis, &controls, piece.block(), out);
                return self.space.drift(piece.block()).is_some() && evaluator.values.is_finite();
            };
            let mut moved = domain.place(piece.block(), placed);
            evaluator.evaluate(basis, &controls, placed, out);
            let is_finite = self.space.drift(placed).is_some() && evaluator.values.is_finite();
            if is_finite {
                self.apply_bands(domain, placed, out, &mut moved);
                notes.bounded += moved[..out.len() / self.outputs].iter().filter(|&&moved| moved).count();
            }
            is_finite
        };
        map_rows(x, self.width(), controls.len() + BASIS_COST * basis.size(), self.outputs, out, fill)
            .or_else(|error| {
                if self.domain.is_none() {
                    self.space.check_points(x)?;
                }
                Err(error)
            })
    }
}

impl Space {
    /// The row-major matrix of every basis function at every point.
    pub fn basis_at(&self, points: &Table) -> Result<Vec<f64>> {
        self.check_points(points)?;
        self.require_memory(self.size() * points.rows() as f64)?;
        let basis = self.basis()?;
        let mut out = vec![0.0; points.rows() * basis.size()];
        map_rows(
            points,
            self.width(),
            WRITTEN_BASIS_COST * basis.size(),
            basis.size(),
            out.as_mut_slice().into(),
            |piece, scratch: &mut BasisScratch, out, _| {
                basis.evaluate(piece.block(), scratch);
                scratch.values.write_rows(out);
                true
            },
        )?;
        Ok(out)
    }
}
