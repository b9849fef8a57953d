//! Which subsets of the features a combinatorial network tries: their exact count, and their order.

use std::sync::Arc;

use itertools::Itertools;
use num_bigint::BigUint;

use crate::engine::counting::binomial;
use crate::errors::{Error, ParameterError, Result, ensure};
use crate::models::search::Search;

/// The subsets to try, and how many to keep.
#[derive(Debug, Clone, Copy)]
pub struct Combinations {
    /// The fewest features in a subset; at least 2.
    pub min_size: usize,
    /// The most.
    pub max_size: usize,
    /// More subsets than this are refused before any work.
    pub max_candidates: usize,
    /// The number of best subsets that go to the second level.
    pub top_k: usize,
}

impl Combinations {
    /// The number of subsets of `width` features, if the request is one that can be met.
    pub(crate) fn count(&self, width: usize, search: &Search) -> Result<usize> {
        let Self { min_size, max_size, max_candidates, top_k } = *self;
        ensure!(top_k >= 1, ParameterError::TooSmall { name: "top_k", least: 1, value: top_k });
        ensure!(
            min_size >= 2,
            ParameterError::TooSmall { name: "min_combination_size", least: 2, value: min_size }
        );
        ensure!(min_size <= max_size, ParameterError::SizesReversed { min_size, max_size });
        ensure!(max_size <= width, ParameterError::SubsetTooLarge { max_size, width });
        let exact: Option<BigUint> = (min_size..=max_size).map(|size| binomial(width, size)).sum();
        let Some(count) = exact
            .as_ref()
            .and_then(|count| count.try_into().ok())
            .filter(|&count: &usize| count <= max_candidates)
        else {
            return Err(Error::from(ParameterError::TooManyCandidates {
                count: exact,
                max_candidates,
                fits_each: search.max_degree * search.folds.count() + 1,
            }));
        };
        ensure!(top_k <= count, ParameterError::TooFewCandidates { top_k, count });
        Ok(count)
    }

    /// The subsets, made as they are needed: by size, then in lexicographic order.
    pub(crate) fn of(&self, width: usize) -> impl Iterator<Item = Arc<[usize]>> {
        (self.min_size..=self.max_size).flat_map(move |size| (0..width).combinations(size)).map(Arc::from)
    }
}
