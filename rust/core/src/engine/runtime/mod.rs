//! How work runs: its options, its progress and its cancelling.

mod context;
mod invitation;
mod memory;
mod threads;

pub use context::{Observer, Options, run};
pub(crate) use context::{
    Tally, abandonable, advance, checkpoint, checkpoint_if_wide, plan, share_after, steps_per_pass,
    unpoisoned, with_steps_per_pass,
};
pub use memory::require_memory;
pub(crate) use threads::{computed_once, for_each, map, map_mut, threads_for};
