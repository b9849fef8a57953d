//! Models made of several regressors.

mod candidates;
mod cascade;
mod cascade_search;
mod combinations;
mod layer_pass;
mod second_level;
mod stack;
mod stack_predictor;

pub use candidates::Candidate;
pub use cascade::{Cascade, MAX_LAYERS};
pub use cascade_search::CascadeSearch;
pub use combinations::Combinations;
pub use layer_pass::LayerPass;
pub use second_level::OnHeldOut;
pub use stack::{Stack, StackHeldOut};
pub(crate) use stack_predictor::StackPredictor;
