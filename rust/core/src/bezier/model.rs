//! Control points in a space, and their evaluation.

use pulp::Simd;
use serde::{Deserialize, Serialize};

use super::basis::{Basis, BasisScratch};
use super::{Domain, Space};
use crate::band::NEGLIGIBLE_MOVE;
use crate::error::{Result, ensure};
use crate::formula::{Writer, centred, number};
use crate::predict::{Notes, Output, Predict, map_rows};
use crate::rows::{Block, Piece, Table};
use crate::simd::{group, in_groups, vectorised, vectors, vectors_mut};

/// One Bézier model, or an ensemble of several in one space, which predicts their mean.
#[derive(Debug, Clone, Serialize, Deserialize)]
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
    #[serde(default)]
    pub(crate) bands: Vec<Option<TargetBand>>,
}

/// The limits of one output. They widen to take in a linear fit, so that a trend goes on.
#[derive(Debug, Clone, Serialize, Deserialize)]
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
    pub fn evaluate(&mut self, basis: &Basis, controls: &[f64], points: &Block, out: &mut [f64]) {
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
        ensure!(
            model.is_consistent(),
            "The coefficients must be finite, with n_controls={} rows.",
            model.space.controls()
        );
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
                let held = value.max(low.min(linear)).min(high.max(linear));
                moved[row] |= (held - *value).abs() > NEGLIGIBLE_MOVE * (high - low + held.abs());
                *value = held;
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

    /// Writes the model's assignments, and returns the expression of its outputs.
    pub(crate) fn write_formula(&self, writer: &mut Writer, inputs: &[String]) -> Result<String> {
        let mut points = Vec::new();
        if let Some(domain) = &self.domain {
            let mut columns = inputs.iter().zip(&domain.bounds).enumerate();
            for dimension in domain.dimensions() {
                let own = |(j, (input, &[low, high])): (usize, (&String, &[f64; 2]))| {
                    let inside = format!("min(max({input}, {}), {})", number(low), number(high));
                    writer.assign_sum(&format!("t{j}"), 0.0, [(domain.slope(j), centred(&inside, low))])
                };
                let own: Vec<_> = columns.by_ref().take(dimension).map(own).collect();
                points.push(writer.assign_sum(
                    &format!("rest{}", points.len()),
                    1.0,
                    own.iter().map(|name| (-1.0, name.clone())),
                ));
                points.extend(own);
            }
        }
        let all_points = if self.domain.is_some() { &points[..] } else { inputs };
        let mut points = all_points;
        let mut functions = vec![(1.0, Vec::new())];
        for (simplex, terms) in &self.space.basis()?.factors {
            let products = functions
                .iter()
                .flat_map(|function: &(f64, Vec<String>)| terms.iter().map(move |term| (function, term)));
            functions = Vec::from_iter(products.map(|((coefficient, factors), term)| {
                let more =
                    term.exponents.iter().map(|&(place, exponent)| format!("{}**{exponent}", points[place]));
                (coefficient * term.coefficient, factors.iter().cloned().chain(more).collect())
            }));
            points = &points[simplex.dimension + 1..];
        }
        let controls = self.mean_controls();
        let output = |j: usize| {
            let terms = functions.iter().zip(controls.chunks(self.outputs)).map(
                |((coefficient, factors), control)| {
                    (
                        coefficient * control[j],
                        if factors.is_empty() { "1".into() } else { factors.join(" * ") },
                    )
                },
            );
            let raw = writer.assign_sum(&format!("y{j}"), 0.0, terms);
            let (Some(Some(band)), Some(domain)) = (self.bands.get(j), &self.domain) else { return raw };
            let shares = band
                .slopes
                .iter()
                .enumerate()
                .map(|(k, &slope)| (slope, all_points[domain.coordinate(k)].clone()));
            let (z, [low, high]) =
                (writer.assign_sum(&format!("z{j}"), band.intercept, shares), band.limits.map(number));
            format!("min(max({raw}, min({low}, {z})), max({high}, {z}))")
        };
        Ok((0..self.outputs).map(output).collect::<Vec<_>>().join(", "))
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
        let fill = |piece: &Piece,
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
        map_rows(x, self.width(), controls.len() + 4 * basis.size(), self.outputs, out, fill).or_else(
            |error| {
                if self.domain.is_none() {
                    self.space.check_points(x)?;
                }
                Err(error)
            },
        )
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
            6 * basis.size(),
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
