//! Passes over rows that lie elsewhere: in batches on disk, or in the partitions of a cluster.

mod accumulator;
mod passes;

pub use accumulator::{Accumulator, Remote};
