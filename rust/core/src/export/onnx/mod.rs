//! An expression as the nodes of an ONNX graph, of operator set 17. ONNX Runtime has all of them in float64.

mod graph;
mod kernel;
mod model;
mod operations;
mod values;

pub use graph::{Attribute, Constant, Graph, Node, Numbers, Tensor};
pub use model::{GAP_TEXTS, Input, OnnxModel};
