//! What a fitted model computes, as data.

mod graph;
mod interpreter;

pub use graph::{Expression, Function, Lower, Node, Operation, Step, Summand, Value};
