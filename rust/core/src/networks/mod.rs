//! Models made of several regressors.

mod cascade;
mod cascade_search;
mod combinations;
mod contest;
mod layer;
mod layer_pass;
mod second_level;
mod stack;

pub use cascade::{Cascade, MAX_LAYERS};
pub use cascade_search::CascadeSearch;
pub use combinations::Combinations;
pub use contest::Candidate;
pub(crate) use layer::Prefix;
pub(crate) use layer_pass::LayerPass;
pub(crate) use second_level::OnHeldOut;
pub use stack::{Stack, StackHeldOut};
