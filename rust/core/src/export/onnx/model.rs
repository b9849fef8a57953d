//! The whole graph: its inputs, the steps in batches, and its outputs.

use std::collections::HashMap;

use super::graph::{Attribute, Builder, Constant, Graph, Tensor};
use super::operations::{kind, run_batch};
use super::values::Values;
use crate::export::spellings::spellings;
use crate::expression::{Expression, Operation, Value};

/// A tensor of texts has no gaps, so these stand for one, unless they are levels. Python writes its gaps so.
pub const GAP_TEXTS: [&str; 5] = ["", "None", "nan", "<NA>", "NaT"];
/// A graph whose tallest matrix has more rows runs on blocks of the table, so that its memory is bounded.
const MOST_WHOLE_HEIGHT: usize = 64;
/// In a block, that matrix has about this many values, which keeps it in the cache.
const BLOCK_VALUES: usize = 1 << 15;
const LEAST_BLOCK_ROWS: usize = 16;

/// What a graph is given.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Input<'a> {
    /// One float64 matrix.
    Matrix,
    /// A list for each column: of texts where it holds levels, and otherwise of float64. Those of `ignored` may
    /// have any type.
    Columns {
        /// The columns that no step reads.
        ignored: &'a [usize],
    },
}

/// A graph whose one output has a row for each row of the table, and a column for each of the expression's.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub struct OnnxModel {
    pub graph: Graph,
    pub constants: Vec<Constant>,
}

type Batch<'a> = (Vec<Value>, Vec<&'a Operation>);

/// The steps, in batches that each have one kind and need only earlier batches.
fn batches(expression: &Expression) -> Vec<Batch<'_>> {
    let (mut depths, mut places) = (vec![0; expression.width() + expression.steps().len()], HashMap::new());
    let mut batches: Vec<(usize, Batch)> = Vec::new();
    for (own, operation) in expression.needed_steps() {
        depths[own.0] = 1 + operation.operands().iter().map(|operand| depths[operand.0]).max().unwrap_or(0);
        let place = *places.entry((depths[own.0], kind(operation))).or_insert_with(|| {
            batches.push((depths[own.0], Batch::default()));
            batches.len() - 1
        });
        let (_, (values, operations)) = &mut batches[place];
        values.push(own);
        operations.push(operation);
    }
    batches.sort_by_key(|(depth, _)| *depth);
    batches.into_iter().map(|(_, batch)| batch).collect()
}

/// The columns side by side, with each level as its index.
fn read_columns(graph: &Builder, expression: &Expression, inputs: &[Tensor], ignored: &[usize]) -> Tensor {
    let mut columns = inputs.to_vec();
    for step in expression.steps() {
        if let Operation::LevelIndex { value, texts, gap, unseen } = &step.operation {
            let mut indices = spellings(texts);
            GAP_TEXTS.iter().for_each(|&text| _ = indices.entry(text.into()).or_insert(*gap));
            let attributes = vec![
                ("values_int64s", Attribute::Integers(indices.values().map(|&index| index as i64).collect())),
                ("keys_strings", Attribute::Texts(indices.into_keys().collect())),
                ("default_int64", Attribute::Integer(*unseen as i64)),
            ];
            columns[value.0] = graph.real(graph.node("LabelEncoder", &[inputs[value.0]], attributes));
        }
    }
    for &j in ignored {
        columns[j] = graph.op("Expand", [graph.scalar(0.0), graph.op("Shape", [inputs[j]])]);
    }
    let axis = graph.integers([1]);
    graph
        .join(&columns.into_iter().map(|column| graph.op("Unsqueeze", [column, axis])).collect::<Vec<_>>(), 1)
}

/// Runs `body` on blocks of at most `block_rows` rows of `table`. The last is padded with zeros.
fn in_blocks(
    graph: &Builder,
    table: Tensor,
    [width, outputs, block_rows]: [usize; 3],
    body: impl FnOnce(Tensor) -> Tensor,
) -> Tensor {
    let (outer, input) = (graph.nodes.take(), graph.tensor());
    let output = body(input);
    let body = Graph { inputs: vec![input], nodes: graph.nodes.replace(outer), outputs: vec![output] };

    let (rows, [zero, one, width]) =
        (graph.length(table, 0), [0, 1, width as i64].map(|value| graph.integers([value])));
    let least = graph.op("Max", [rows, one]);
    let size = graph.op("Min", [least, graph.integers([block_rows as i64])]);
    let count = graph.op("Add", [graph.op("Div", [graph.op("Sub", [least, one]), size]), one]);
    let padding = graph.op("Sub", [graph.op("Mul", [count, size]), rows]);
    let padded =
        graph.join(&[table, graph.op("Expand", [graph.scalar(0.0), graph.join(&[padding, width], 0)])], 0);
    let blocks = graph.op("Reshape", [padded, graph.join(&[count, size, width], 0)]);
    let results = graph.node(
        "Scan",
        &[blocks],
        vec![("num_scan_inputs", Attribute::Integer(1)), ("body", Attribute::Graph(body))],
    );
    graph.op("Slice", [graph.reshape(results, [-1, outputs as i64]), zero, rows])
}

impl Expression {
    /// The graph that computes it.
    pub fn to_onnx(&self, input: Input) -> OnnxModel {
        let (graph, batches) = (Builder::default(), batches(self));
        let inputs: Vec<_> =
            (0..if input == Input::Matrix { 1 } else { self.width() }).map(|_| graph.tensor()).collect();
        let table = match input {
            Input::Matrix => inputs[0],
            Input::Columns { ignored } => read_columns(&graph, self, &inputs, ignored),
        };
        let run = |table: Tensor| {
            let mut values = Values::new(&graph, graph.op("Transpose", [table]), &self.inputs());
            for (own, batch) in &batches {
                let matrix = run_batch(&values, batch);
                values.place(own, matrix);
            }
            graph.op("Transpose", [values.stack(self.outputs().iter().copied())])
        };
        let height = |(_, batch): &Batch| {
            if let Operation::Kernel(kernel) = batch[0] { kernel.readout.ncols() } else { batch.len() }
        };
        let output = match batches.iter().map(height).max().filter(|&height| height > MOST_WHOLE_HEIGHT) {
            Some(height) => in_blocks(
                &graph,
                table,
                [self.width(), self.outputs().len(), (BLOCK_VALUES / height).max(LEAST_BLOCK_ROWS)],
                run,
            ),
            None => run(table),
        };
        OnnxModel {
            graph: Graph { inputs, nodes: graph.nodes.take(), outputs: vec![output] },
            constants: graph.constants.take(),
        }
    }
}
