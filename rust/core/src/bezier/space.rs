//! A product of simplices with a degree for each, and the order of its controls.

use std::sync::{Arc, OnceLock};

use itertools::Itertools;
use num_bigint::BigUint;
use num_traits::ToPrimitive;
use serde::{Deserialize, Serialize};

use super::basis::Basis;
use crate::counting::{COUNTED_BITS, binomial};
use crate::error::{Error, Result, ensure};
use crate::runtime;

/// The most dimensions, and the highest degree, of one factor.
const MAX_SIZE: usize = 1_000_000_000;

/// One simplex of a product.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Simplex {
    pub dimension: usize,
    pub degree: usize,
}

impl Simplex {
    fn controls(&self) -> Option<BigUint> {
        binomial(self.dimension + self.degree, self.degree)
    }

    /// Each control as the sorted list of its `degree` vertices: (1, 0, 1) is [0, 2]. The ascending
    /// order of these lists is the descending order of the multi-indices.
    pub fn vertex_lists(&self) -> Vec<Vec<usize>> {
        match self.degree {
            0 => vec![Vec::new()],
            _ => (0..=self.dimension).combinations_with_replacement(self.degree).collect(),
        }
    }

    /// The pairs of controls that differ by one unit moved to a later place.
    fn edges(&self) -> Vec<[usize; 2]> {
        let (lists, mut edges) = (self.vertex_lists(), Vec::new());
        for (control, list) in lists.iter().enumerate() {
            runtime::checkpoint();
            for last in (0..list.len()).filter(|&i| list.get(i + 1) != Some(&list[i])) {
                for later in list[last] + 1..=self.dimension {
                    let mut moved = list.clone();
                    moved[last] = later;
                    moved.sort_unstable();
                    edges.push([control, lists.partition_point(|other| *other < moved)]);
                }
            }
        }
        edges
    }

    /// The number of controls that come before the multi-index `index`.
    fn position(&self, index: &[usize]) -> Option<BigUint> {
        let total = index.iter().try_fold(0usize, |total, &part| total.checked_add(part));
        (index.len() == self.dimension + 1 && total == Some(self.degree)).then_some(())?;
        let mut remaining = self.degree;
        let larger_here = |(place, part): (usize, &usize)| {
            remaining -= part;
            let later_places = self.dimension - place;
            if remaining == 0 {
                Some(BigUint::ZERO)
            } else {
                binomial(remaining - 1 + later_places, later_places)
            }
        };
        index.iter().enumerate().map(larger_here).sum()
    }
}

/// The domain and degrees of a Bézier model. Making one allocates nothing per control.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "Vec<Simplex>", into = "Vec<Simplex>")]
pub struct Space {
    pub(super) factors: Vec<Simplex>,
    controls: BigUint,
    basis: Arc<OnceLock<Basis>>,
}

impl TryFrom<Vec<Simplex>> for Space {
    type Error = Error;

    fn try_from(factors: Vec<Simplex>) -> Result<Self> {
        let mut controls = BigUint::from(1u8);
        for factor in &factors {
            ensure!(
                factor.dimension >= 1,
                "Every factor's dimension must be >= 1, got {}.",
                factor.dimension
            );
            ensure!(
                factor.dimension.max(factor.degree) <= MAX_SIZE,
                "A dimension or degree exceeds the limit of {MAX_SIZE}."
            );
            let product = factor
                .controls()
                .map(|count| count * &controls)
                .filter(|product| product.bits() <= COUNTED_BITS);
            controls = product.ok_or_else(|| {
                Error::Invalid("n_controls exceeds the limit of 1e308. Lower the degree.".into())
            })?;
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
            "degree {degrees:?} has {} entries, but the space has {} factor(s). Give one integer, \
             or one per factor.",
            degrees.len(),
            dimensions.len()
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
        let lists: f64 = self.factors.iter().map(|factor| 3.0 * factor.degree as f64 + 8.0).sum();
        runtime::require_memory(values + lists * self.size(), || {
            format!("n_controls={} is too many. Lower the degree or the dimension.", self.controls)
        })
    }

    pub(super) fn basis(&self) -> Result<&Basis> {
        if let Some(basis) = self.basis.get() {
            return Ok(basis);
        }
        self.require_memory(Basis::memory(self))?;
        let basis = Basis::new(self)?;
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
            Error::Invalid(format!(
                "{index:?} is no control of this space. Each of its factors, of dimensions {:?}, needs \
                 dimension + 1 integers that sum to its degree in {:?}.",
                self.dimensions(),
                self.degrees()
            ))
        })
    }

    /// Every pair of neighbouring controls, lower first, sorted.
    pub fn edges(&self) -> Result<Vec<[usize; 2]>> {
        self.require_memory(4.0 * self.edge_count())?;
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
