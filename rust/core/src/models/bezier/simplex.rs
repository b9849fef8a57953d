//! One simplex with a degree, and the order of its controls.

use itertools::Itertools;
use num_bigint::BigUint;
use serde::{Deserialize, Serialize};

use crate::engine::counting::binomial;
use crate::engine::runtime;

/// One simplex of a product.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Simplex {
    pub dimension: usize,
    pub degree: usize,
}

impl Simplex {
    pub fn controls(&self) -> Option<BigUint> {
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
    pub fn edges(&self) -> Vec<[usize; 2]> {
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
    pub fn position(&self, index: &[usize]) -> Option<BigUint> {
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
