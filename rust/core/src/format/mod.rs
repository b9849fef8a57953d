//! Saved models: frozen plain structs for each file version, and their conversions.

mod checksum;
mod file;
mod migrate;
mod parts;
mod read;
mod reals;
mod v1;
mod v2;
mod write;

pub use file::{FORMAT_VERSION, Saved};
