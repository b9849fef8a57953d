//! A product of simplices with a degree for each, and the order of its controls.

use std::sync::{Arc, OnceLock};

use num_bigint::BigUint;
use num_traits::ToPrimitive;
use serde::{Deserialize, Serialize};

use super::basis::BernsteinBasis;
use super::simplex::Simplex;
use crate::engine::counting::COUNTED_BITS;
use crate::engine::runtime;
use crate::errors::{Error, MemoryRequest, ParameterError, Result, SpaceError, ensure};

/// The most dimensions, and the highest degree, of one factor.
const MAX_SIZE: usize = 1_000_000_000;
/// An edge is two numbers, and a growing list may hold twice what it needs.
const VALUES_PER_EDGE: f64 = 4.0;

/// The domain and degrees of a Bézier model. Making one allocates nothing per control.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "Vec<Simplex>", into = "Vec<Simplex>")]
pub struct Space {
    pub(super) factors: Vec<Simplex>,
    controls: BigUint,
    basis: Arc<OnceLock<BernsteinBasis>>,
}

impl TryFrom<Vec<Simplex>> for Space {
    type Error = Error;

    fn try_from(factors: Vec<Simplex>) -> Result<Self> {
        let mut controls = BigUint::from(1u8);
        for factor in &factors {
            ensure!(
                factor.dimension >= 1,
                ParameterError::TooSmall {
                    name: "Every factor's dimension",
                    least: 1,
                    value: factor.dimension
                }
            );
            ensure!(
                factor.dimension.max(factor.degree) <= MAX_SIZE,
                SpaceError::FactorTooLarge { limit: MAX_SIZE }
            );
            let product = factor
                .controls()
                .map(|count| count * &controls)
                .filter(|product| product.bits() <= COUNTED_BITS);
            controls = product.ok_or_else(|| Error::from(SpaceError::TooManyControls))?;
        }
        Ok(Self { factors, controls, basis: Arc::default() })
    }
}

impl From<Space> for Vec<Simplex> {
    fn from(space: Space) -> Self {
        space.factors
    }
}

impl Space {
    /// The product of simplices of these dimensions, with one degree for each.
    pub fn new(dimensions: &[usize], degrees: &[usize]) -> Result<Self> {
        ensure!(
            dimensions.len() == degrees.len(),
            SpaceError::DegreeCount { degrees: degrees.to_vec(), factors: dimensions.len() }
        );
        dimensions
            .iter()
            .zip(degrees)
            .map(|(&dimension, &degree)| Simplex { dimension, degree })
            .collect::<Vec<_>>()
            .try_into()
    }

    /// Each factor's dimension.
    pub fn dimensions(&self) -> Vec<usize> {
        self.factors.iter().map(|factor| factor.dimension).collect()
    }

    /// Each factor's degree.
    pub fn degrees(&self) -> Vec<usize> {
        self.factors.iter().map(|factor| factor.degree).collect()
    }

    /// The exact number of controls.
    pub fn controls(&self) -> &BigUint {
        &self.controls
    }

    /// The number of barycentric coordinates in a row.
    pub fn width(&self) -> usize {
        self.factors.iter().map(|factor| factor.dimension + 1).sum()
    }

    pub(super) fn size(&self) -> f64 {
        self.controls.to_f64().unwrap_or(f64::INFINITY)
    }

    /// The number of pairs of neighbouring controls, to rounding.
    pub fn edge_count(&self) -> f64 {
        let share = |&Simplex { dimension, degree }: &Simplex| {
            let (dimension, degree) = (dimension as f64, degree as f64);
            dimension * (dimension + 1.0) / 2.0 * degree / (dimension + degree)
        };
        self.size() * self.factors.iter().map(share).sum::<f64>()
    }

    /// Refuses work that holds `values` numbers, beside the description of the controls.
    pub(super) fn require_memory(&self, values: f64) -> Result<()> {
        // A rough count per control and factor: three values for each degree, and the lists' own overhead.
        let lists: f64 = self.factors.iter().map(|factor| 3.0 * factor.degree as f64 + 8.0).sum();
        runtime::require_memory(values + lists * self.size(), || {
            MemoryRequest::Controls(self.controls.clone())
        })
    }

    pub(super) fn basis(&self) -> Result<&BernsteinBasis> {
        if let Some(basis) = self.basis.get() {
            return Ok(basis);
        }
        self.require_memory(BernsteinBasis::memory(self.size()))?;
        let basis = BernsteinBasis::new(&self.factors)?;
        // Not `get_or_init` around the work: a forked child could inherit that half done.
        Ok(self.basis.get_or_init(|| basis))
    }

    /// The row of the control with one multi-index per factor.
    pub fn control_index(&self, index: &[Vec<usize>]) -> Result<BigUint> {
        let step = |row: BigUint, (factor, index): (&Simplex, &Vec<usize>)| {
            Some(row * factor.controls()? + factor.position(index)?)
        };
        let row = self
            .factors
            .iter()
            .zip(index)
            .try_fold(BigUint::ZERO, step)
            .filter(|_| index.len() == self.factors.len());
        row.ok_or_else(|| {
            Error::from(SpaceError::NoSuchControl {
                index: index.to_vec(),
                dimensions: self.dimensions(),
                degrees: self.degrees(),
            })
        })
    }

    /// Every pair of neighbouring controls, lower first, sorted.
    pub fn edges(&self) -> Result<Vec<[usize; 2]>> {
        self.require_memory(VALUES_PER_EDGE * self.edge_count())?;
        let total = self.size() as usize;
        let (mut edges, mut stride) = (Vec::new(), total);
        for factor in &self.factors {
            let span = stride;
            stride /= factor.controls().and_then(|count| count.to_usize()).unwrap_or(1);
            for pair in factor.edges() {
                let others = (0..total).step_by(span).flat_map(|outer| outer..outer + stride);
                edges.extend(others.map(|base| pair.map(|control| base + control * stride)));
            }
        }
        edges.sort_unstable();
        Ok(edges)
    }
}
