//! A graph as plain data, and the builder that numbers its tensors.

use std::cell::{Cell, RefCell};

use ndarray::ArrayView2;

/// A tensor's number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Tensor(pub usize);

/// The content of a constant, in row-major order.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub enum Numbers {
    Reals(Vec<f64>),
    Integers(Vec<i64>),
}

/// A tensor that the model holds.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub struct Constant {
    pub tensor: Tensor,
    pub shape: Vec<usize>,
    pub numbers: Numbers,
}

/// A node's setting.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub enum Attribute {
    Integer(i64),
    Integers(Vec<i64>),
    Texts(Vec<String>),
    /// Its inputs and outputs are float64 matrices.
    Graph(Graph),
}

/// One operator. `LabelEncoder` belongs to the domain `ai.onnx.ml`, at version 2.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub struct Node {
    pub operator: &'static str,
    pub inputs: Vec<Tensor>,
    pub output: Tensor,
    pub attributes: Vec<(&'static str, Attribute)>,
}

/// Nodes in the order in which they can run.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub struct Graph {
    pub inputs: Vec<Tensor>,
    pub nodes: Vec<Node>,
    pub outputs: Vec<Tensor>,
}

/// ONNX's numbers for two types of elements.
const INT64: i64 = 7;
const DOUBLE: i64 = 11;

/// Collects nodes and constants. It needs no `&mut`, so that calls can nest.
#[derive(Default)]
pub struct Builder {
    count: Cell<usize>,
    pub nodes: RefCell<Vec<Node>>,
    pub constants: RefCell<Vec<Constant>>,
}

impl Builder {
    pub fn tensor(&self) -> Tensor {
        Tensor(self.count.replace(self.count.get() + 1))
    }

    pub fn node(
        &self,
        operator: &'static str,
        inputs: &[Tensor],
        attributes: Vec<(&'static str, Attribute)>,
    ) -> Tensor {
        let output = self.tensor();
        self.nodes.borrow_mut().push(Node { operator, inputs: inputs.to_vec(), output, attributes });
        output
    }

    pub fn op<const N: usize>(&self, operator: &'static str, inputs: [Tensor; N]) -> Tensor {
        self.node(operator, &inputs, Vec::new())
    }

    pub fn constant(&self, shape: Vec<usize>, numbers: Numbers) -> Tensor {
        let tensor = self.tensor();
        self.constants.borrow_mut().push(Constant { tensor, shape, numbers });
        tensor
    }

    /// A matrix of one column.
    pub fn column(&self, values: impl IntoIterator<Item = f64>) -> Tensor {
        let values: Vec<_> = values.into_iter().collect();
        self.constant(vec![values.len(), 1], Numbers::Reals(values))
    }

    pub fn scalar(&self, value: f64) -> Tensor {
        self.constant(Vec::new(), Numbers::Reals(vec![value]))
    }

    pub fn list(&self, values: Vec<f64>) -> Tensor {
        self.constant(vec![values.len()], Numbers::Reals(values))
    }

    pub fn integers(&self, values: impl IntoIterator<Item = i64>) -> Tensor {
        let values: Vec<_> = values.into_iter().collect();
        self.constant(vec![values.len()], Numbers::Integers(values))
    }

    /// `weights` times `matrix`.
    pub fn weighted(&self, weights: ArrayView2<f64>, matrix: Tensor) -> Tensor {
        self.op(
            "MatMul",
            [
                self.constant(weights.shape().to_vec(), Numbers::Reals(weights.iter().copied().collect())),
                matrix,
            ],
        )
    }

    pub fn real(&self, tensor: Tensor) -> Tensor {
        self.node("Cast", &[tensor], vec![("to", Attribute::Integer(DOUBLE))])
    }

    pub fn integer(&self, tensor: Tensor) -> Tensor {
        self.node("Cast", &[tensor], vec![("to", Attribute::Integer(INT64))])
    }

    pub fn join(&self, tensors: &[Tensor], axis: i64) -> Tensor {
        if let [only] = tensors {
            *only
        } else {
            self.node("Concat", tensors, vec![("axis", Attribute::Integer(axis))])
        }
    }

    pub fn reshape(&self, tensor: Tensor, shape: impl IntoIterator<Item = i64>) -> Tensor {
        self.op("Reshape", [tensor, self.integers(shape)])
    }

    /// The length of one axis, as a list of one integer.
    pub fn length(&self, tensor: Tensor, axis: i64) -> Tensor {
        self.op("Gather", [self.op("Shape", [tensor]), self.integers([axis])])
    }
}
