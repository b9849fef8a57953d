//! Which subsets of the features a combinatorial network tries: their exact count, and their order.

use std::sync::Arc;

use itertools::Itertools;
use num_bigint::BigUint;

use crate::counting::binomial;
use crate::error::{Error, Result, ensure};
use crate::search::Search;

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
        ensure!(top_k >= 1, "top_k must be >= 1 and an integer, got {top_k}.");
        ensure!(min_size >= 2, "min_combination_size must be >= 2 and an integer, got {min_size}.");
        ensure!(
            min_size <= max_size,
            "min_combination_size={min_size} cannot exceed max_combination_size={max_size}. Lower \
             the one or raise the other."
        );
        ensure!(
            max_size <= width,
            "max_combination_size={max_size} cannot exceed the number of features (n_features={width}). \
             Lower it, or for one feature use EIKGPolynomialRegressorCV."
        );
        let exact: Option<BigUint> = (min_size..=max_size).map(|size| binomial(width, size)).sum();
        let Some(count) = exact
            .as_ref()
            .and_then(|count| count.try_into().ok())
            .filter(|&count: &usize| count <= max_candidates)
        else {
            let times =
                |each: usize| exact.as_ref().map_or("over 1e308".into(), |count| (count * each).to_string());
            return Err(Error::Invalid(format!(
                "The search has {} candidates, exceeding max_candidates={max_candidates} (about {} \
                 first-level regressor fits). Lower max_combination_size, or raise max_candidates.",
                times(1),
                times(search.max_degree * search.folds.count() + 1)
            )));
        };
        ensure!(
            top_k <= count,
            "top_k={top_k} cannot exceed the number of generated candidates ({count}). Lower top_k \
             to at most {count}."
        );
        Ok(count)
    }

    /// The subsets, made as they are needed: by size, then in lexicographic order.
    pub(crate) fn of(&self, width: usize) -> impl Iterator<Item = Arc<[usize]>> {
        (self.min_size..=self.max_size).flat_map(move |size| (0..width).combinations(size)).map(Arc::from)
    }
}
