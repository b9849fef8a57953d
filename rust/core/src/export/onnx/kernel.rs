//! A sum over a kernel's centres, on matrices that have a row for each centre.

use ndarray::{Array2, Axis, concatenate};

use super::graph::Tensor;
use super::values::Values;
use crate::expression::{KernelSum, Nearness, Sums};

/// `constant + sums`.
fn sums(values: &Values, constant: f64, Sums { values: own, weights }: &Sums) -> Tensor {
    let weights = concatenate![Axis(1), *weights, Array2::from_elem((weights.nrows(), 1), constant)];
    values.graph.weighted(weights.view(), values.stack(own.iter().copied().map(Some).chain([None])))
}

/// The nearness, times a `gain` that is not negative.
fn nearness(values: &Values, nearness: &Nearness, gain: f64) -> Tensor {
    let graph = values.graph;
    match nearness {
        Nearness::Smaller(sides) => {
            // A product of a column and a row is quickest as a product of matrices.
            let side = |(value, entries): &(_, Vec<f64>)| {
                graph.op(
                    "MatMul",
                    [graph.column(entries.iter().map(|entry| gain * entry)), values.stack([*value])],
                )
            };
            graph.op("Min", sides.each_ref().map(side))
        }
        Nearness::Equal(value, entries) => {
            let is_same = graph.op("Equal", [graph.column(entries.iter().copied()), values.stack([*value])]);
            graph.op("Mul", [graph.real(is_same), graph.scalar(gain)])
        }
    }
}

pub fn kernel_sum(values: &Values, kernel: &KernelSum) -> Tensor {
    let graph = values.graph;
    if kernel.readout.is_empty() {
        return graph.op("Mul", [values.ones, graph.scalar(0.0)]);
    }
    let (mut product, mut added) = (graph.scalar(kernel.scale), sums(values, 0.0, &kernel.added));
    for factor in &kernel.factors {
        let mut own = sums(values, 1.0, &factor.sums);
        if let Some(near) = &factor.nearness {
            if factor.in_product != 0.0 {
                own = graph.op("Add", [own, nearness(values, near, factor.in_product)]);
            }
            if factor.added != 0.0 {
                added = graph.op(
                    if factor.added > 0.0 { "Add" } else { "Sub" },
                    [added, nearness(values, near, factor.added.abs())],
                );
            }
        }
        product = graph.op("Mul", [product, own]);
    }
    let mut results = graph.weighted(kernel.readout.view(), graph.op("Add", [product, added]));
    if kernel.is_squared {
        results = graph.op("Mul", [results, results]);
    }
    graph.weighted(Array2::ones((1, kernel.readout.nrows())).view(), results)
}
