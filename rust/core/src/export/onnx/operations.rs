//! A batch of steps of one kind, as a few operators on whole matrices.

use std::collections::HashMap;

use itertools::Itertools;
use ndarray::Array2;

use super::graph::{Attribute, Builder, Numbers, Tensor};
use super::kernel::kernel_sum;
use super::values::Values;
use crate::expression::{Function, Operation, Summand, Value};

/// Summands that no other step shares are multiplied one by one, if this many steps have one more of them.
const LEAST_SEPARATE_STEPS: usize = 8;

/// For each operation of a batch, some of its fields.
macro_rules! fields {
    ($batch:expr, $pattern:pat => $fields:expr) => {
        $batch
            .iter()
            .filter_map(|operation| if let $pattern = operation { Some($fields) } else { None })
            .collect::<Vec<_>>()
    };
}

/// Operations with equal kinds can share a batch.
pub fn kind(operation: &Operation) -> impl Eq + std::hash::Hash + use<> {
    let detail = match operation {
        Operation::Clamp { trend, .. } => usize::from(trend.is_some()),
        Operation::Unary { function, .. } => *function as usize,
        Operation::Extreme { is_larger, .. } => usize::from(*is_larger),
        Operation::Lookup { index, .. } | Operation::Reindex { index, .. } => index.0,
        Operation::Kernel(kernel) => std::sync::Arc::as_ptr(kernel).addr(),
        _ => 0,
    };
    (std::mem::discriminant(operation), detail)
}

/// A row for each summand: its value less its centre, or 1 for `None`.
fn centred(values: &Values, summands: &[Option<&Summand>]) -> Tensor {
    let (graph, stacked) =
        (values.graph, values.stack(summands.iter().map(|term| term.map(|term| term.value))));
    let centres = summands.iter().map(|term| term.map_or(0.0, |term| term.centre));
    if centres.clone().all(|centre| centre == 0.0) {
        stacked
    } else {
        graph.op("Sub", [stacked, graph.column(centres)])
    }
}

fn affine(values: &Values, steps: &[(f64, &Vec<Summand>)]) -> Tensor {
    let (graph, key) = (values.graph, |term: &Summand| (term.value, term.centre.to_bits()));
    let uses = steps.iter().flat_map(|(_, summands)| summands.iter()).counts_by(key);
    let (mut own, mut shared): (Vec<Vec<&Summand>>, Vec<Vec<_>>) =
        steps.iter().map(|(_, summands)| summands.iter().partition(|term| uses[&key(term)] == 1)).unzip();
    let mut parts = Vec::new();
    while own.iter().filter(|terms| !terms.is_empty()).count() >= LEAST_SEPARATE_STEPS {
        let terms: Vec<_> = own.iter_mut().map(Vec::pop).collect();
        let slopes = graph.column(terms.iter().map(|term| term.map_or(0.0, |term| term.slope)));
        parts.push(graph.op("Mul", [centred(values, &terms), slopes]));
    }
    shared.iter_mut().zip(own).for_each(|(shared, own)| shared.extend(own));

    // The other summands and the constants make one product of matrices.
    let distinct: Vec<_> = shared.iter().flatten().copied().unique_by(|term| key(term)).collect();
    let places: HashMap<_, _> = distinct.iter().map(|term| key(term)).zip(0..).collect();
    let mut weights = Array2::zeros((steps.len(), distinct.len() + 1));
    for (mut row, (terms, (constant, _))) in weights.rows_mut().into_iter().zip(shared.iter().zip(steps)) {
        terms.iter().for_each(|term| row[places[&key(term)]] += term.slope);
        row[distinct.len()] = *constant;
    }
    let rows: Vec<_> = distinct.into_iter().map(Some).chain([None]).collect();
    parts.into_iter().fold(graph.weighted(weights.view(), centred(values, &rows)), |sum, part| {
        graph.op("Add", [sum, part])
    })
}

fn unary(graph: &Builder, function: Function, x: Tensor) -> Tensor {
    let root = || graph.op("Sqrt", [graph.op("Add", [graph.op("Mul", [x, x]), graph.scalar(1.0)])]);
    match function {
        // ONNX Runtime has `Asinh` only in float32.
        Function::Asinh => graph.op(
            "Mul",
            [graph.op("Sign", [x]), graph.op("Log", [graph.op("Add", [graph.op("Abs", [x]), root()])])],
        ),
        Function::Squash => graph.op("Div", [x, root()]),
        Function::Exp => graph.op("Exp", [x]),
        Function::Sqrt => graph.op("Sqrt", [x]),
    }
}

/// Every table's entry at one index.
fn lookup(values: &Values, index: Value, tables: Vec<Vec<f64>>) -> Tensor {
    let (graph, shape) = (values.graph, vec![tables.len(), tables.iter().map(Vec::len).max().unwrap_or(0)]);
    let entries =
        tables.into_iter().flat_map(|table| table.into_iter().pad_using(shape[1], |_| f64::NAN)).collect();
    let indices = graph.integer(graph.reshape(values.stack([index]), [-1]));
    graph.node(
        "Gather",
        &[graph.constant(shape, Numbers::Reals(entries)), indices],
        vec![("axis", Attribute::Integer(1))],
    )
}

/// Finds each value's knot by bisection, in lists that are padded to one length.
fn broken_lines(graph: &Builder, x: Tensor, lines: &[(&Vec<f64>, &Vec<f64>)]) -> Tensor {
    let length = lines.iter().map(|(knots, _)| knots.len()).max().unwrap_or(0).next_power_of_two().max(2);
    let (mut knots, mut heights, mut slopes) = (Vec::new(), Vec::new(), Vec::new());
    for (own, values) in lines {
        let slope = |i: usize| (values[i] - values[i - 1]) / (own[i] - own[i - 1]);
        knots.extend(own.iter().copied().pad_using(length, |_| f64::INFINITY));
        heights.extend(values.iter().copied().pad_using(length, |_| 0.0));
        slopes.extend((1..own.len()).map(slope).pad_using(length, |_| 0.0));
    }
    let [knots, heights, slopes] = [knots, heights, slopes].map(|table| graph.list(table));
    let x = graph.op("Max", [x, graph.column(lines.iter().map(|(knots, _)| knots[0]))]);
    let starts = (0..lines.len()).map(|line| (line * length) as i64).collect();
    let mut places = graph.constant(vec![lines.len(), 1], Numbers::Integers(starts));
    for step in (0..length.ilog2()).rev() {
        let further = graph.op("Add", [places, graph.integers([1 << step])]);
        places = graph.op(
            "Where",
            [graph.op("LessOrEqual", [graph.op("Gather", [knots, further]), x]), further, places],
        );
    }
    let [knots, heights, slopes] = [knots, heights, slopes].map(|table| graph.op("Gather", [table, places]));
    graph.op("Add", [heights, graph.op("Mul", [slopes, graph.op("Sub", [x, knots])])])
}

/// A matrix with a row for each operation. All must have one [`kind`].
pub fn run_batch(values: &Values, batch: &[&Operation]) -> Tensor {
    let (graph, x) = (values.graph, || values.stack(batch.iter().map(|operation| operation.operands()[0])));
    let entries = |lists: &[&Vec<f64>], k: usize, padding: f64| {
        graph.column(lists.iter().map(|list| *list.get(k).unwrap_or(&padding)))
    };
    let longest = |lists: &[&Vec<f64>]| lists.iter().map(|list| list.len()).max().unwrap_or(0);
    match batch[0] {
        Operation::Affine { .. } => {
            affine(values, &fields!(batch, Operation::Affine { constant, summands } => (*constant, summands)))
        }
        Operation::Polynomial { .. } => {
            let lists = fields!(batch, Operation::Polynomial { coefficients, .. } => coefficients);
            let columns = (0..longest(&lists).max(2)).rev().map(|k| entries(&lists, k, 0.0));
            columns
                .reduce(|sum, column| graph.op("Add", [graph.op("Mul", [sum, x()]), column]))
                .expect("two columns")
        }
        Operation::Clamp { trend, .. } => {
            let (limits, trends): (Vec<&[f64; 2]>, Vec<_>) =
                fields!(batch, Operation::Clamp { limits, trend, .. } => (limits, *trend))
                    .into_iter()
                    .unzip();
            let [mut low, mut high] = [0, 1].map(|end| graph.column(limits.iter().map(|limits| limits[end])));
            if let Some(trends) = trend.map(|_| values.stack(trends)) {
                (low, high) = (graph.op("Min", [low, trends]), graph.op("Max", [high, trends]));
            }
            graph.op("Min", [graph.op("Max", [x(), low]), high])
        }
        Operation::Extreme { is_larger, .. } => graph.op(
            if *is_larger { "Max" } else { "Min" },
            [x(), values.stack(batch.iter().map(|own| own.operands()[1]))],
        ),
        Operation::Unary { function, .. } => unary(graph, *function, x()),
        Operation::Product(_) => {
            let repeated = |factors: &Vec<(Value, usize)>| {
                factors
                    .iter()
                    .flat_map(|&(value, power)| std::iter::repeat_n(value, power))
                    .collect::<Vec<_>>()
            };
            let lists = fields!(batch, Operation::Product(factors) => repeated(factors));
            let factors = (0..lists.iter().map(Vec::len).fold(1, usize::max))
                .map(|k| values.stack(lists.iter().map(|list| list.get(k).copied())));
            factors.reduce(|product, factor| graph.op("Mul", [product, factor])).expect("a factor")
        }
        Operation::Fill { .. } => {
            let (codes, fills): (Vec<_>, Vec<_>) =
                fields!(batch, Operation::Fill { codes, fill, .. } => (codes, *fill)).into_iter().unzip();
            let or_code =
                |is_gap, k| graph.op("Or", [is_gap, graph.op("Equal", [x(), entries(&codes, k, f64::NAN)])]);
            graph.op(
                "Where",
                [(0..longest(&codes)).fold(graph.op("IsNaN", [x()]), or_code), graph.column(fills), x()],
            )
        }
        Operation::Indicator { .. } => {
            let codes =
                graph.column(fields!(batch, Operation::Indicator { code, .. } => code.unwrap_or(f64::NAN)));
            let is_gap = graph.op("And", [graph.op("IsNaN", [x()]), graph.op("IsNaN", [codes])]);
            graph.real(graph.op("Or", [is_gap, graph.op("Equal", [x(), codes])]))
        }
        // Texts became indices as the inputs were read.
        Operation::LevelIndex { .. } => x(),
        Operation::Lookup { index, .. } => {
            lookup(values, *index, fields!(batch, Operation::Lookup { table, .. } => table.clone()))
        }
        Operation::Reindex { index, .. } => lookup(
            values,
            *index,
            fields!(batch, Operation::Reindex { table, .. } => table.iter().map(|&entry| entry.into()).collect()),
        ),
        Operation::BrokenLine { .. } => broken_lines(
            graph,
            x(),
            &fields!(batch, Operation::BrokenLine { knots, heights, .. } => (knots, heights)),
        ),
        Operation::Kernel(kernel) => kernel_sum(values, kernel),
    }
}
