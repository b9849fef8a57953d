//! Models made of several regressors.

mod cascade;
mod cascade_search;
mod combinations;
mod layer;
mod stack;

pub use cascade::{Cascade, MAX_LAYERS};
pub use cascade_search::CascadeSearch;
pub use combinations::Combinations;
pub use stack::{Candidate, Stack, StackHeldOut};
