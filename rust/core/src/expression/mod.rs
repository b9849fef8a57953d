//! What a fitted model computes, as data.

mod gradient;
mod graph;
mod interpreter;
mod rounding;

pub use graph::{
    Expression, Function, KernelFactor, KernelSum, Lower, Nearness, Operation, Step, Summand, Sums, Value,
};
