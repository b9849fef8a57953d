//! A model as a formula, a query or the parts of an ONNX graph.

use eikg_core::Query;
use eikg_core::onnx::{Attribute, Constant, GAP_TEXTS, Graph, Input, Node, Numbers, OnnxModel, Tensor};
use numpy::IntoPyArray;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::Features;
use crate::call::{Context, exception, named};
use crate::describe::dict;
use crate::model::Model;

#[pyfunction]
pub fn formula(model: &Model, inputs: Vec<String>, style: &str, digits: Option<usize>) -> PyResult<String> {
    let expression = model.0.expression().map_err(exception)?;
    digits
        .map(|digits| expression.rounded(digits))
        .unwrap_or(expression)
        .to_formula(&inputs, named(style)?)
        .map_err(exception)
}

#[pyfunction]
pub fn rounding_move<'py>(
    model: &Bound<'py, Model>,
    x: Option<Features<'py>>,
    context: Context,
    digits: usize,
) -> PyResult<Bound<'py, PyDict>> {
    let (py, model, x) = (model.py(), &model.get().0, x.as_ref().map(Features::table).transpose()?);
    let result = context.run(py, || model.rounding_move(&model.expression()?.rounded(digits), x.as_ref()))?;
    Ok(dict!(py, rows: result.rows, median: result.median, largest: result.largest))
}

/// The fields of [`Query`].
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct QueryPlan {
    dialect: String,
    table: Vec<String>,
    columns: Vec<String>,
    times: Vec<usize>,
    kept: Vec<String>,
}

impl QueryPlan {
    pub fn query(&self) -> PyResult<Query<'_>> {
        let Self { dialect, table, columns, times, kept } = self;
        Ok(Query { dialect: named(dialect)?, table, columns, times, kept })
    }
}

#[pyfunction]
pub fn sql(model: &Model, plan: QueryPlan) -> PyResult<String> {
    model.0.expression().map_err(exception)?.to_sql(&plan.query()?).map_err(exception)
}

fn numbers(tensors: Vec<Tensor>) -> Vec<usize> {
    tensors.into_iter().map(|tensor| tensor.0).collect()
}

fn graph(py: Python<'_>, Graph { inputs, nodes, outputs }: Graph) -> PyResult<Bound<'_, PyDict>> {
    let node = |Node { operator, inputs, output, attributes }| {
        let settings = PyDict::new(py);
        for (name, attribute) in attributes {
            let value = match attribute {
                Attribute::Integer(value) => value.into_bound_py_any(py),
                Attribute::Integers(values) => values.into_bound_py_any(py),
                Attribute::Texts(texts) => texts.into_bound_py_any(py),
                Attribute::Graph(body) => graph(py, body).map(Bound::into_any),
            };
            settings.set_item(name, value?)?;
        }
        Ok(dict!(py, operator: operator, inputs: numbers(inputs), output: output.0, attributes: settings))
    };
    let nodes = nodes.into_iter().map(node).collect::<PyResult<Vec<_>>>()?;
    Ok(dict!(py, inputs: numbers(inputs), nodes: nodes, outputs: numbers(outputs)))
}

/// With `ignored`, which lists the columns that no step reads, the graph has one input for each column.
#[pyfunction]
pub fn onnx<'py>(
    model: &Bound<'py, Model>,
    coverage: Option<f64>,
    ignored: Option<Vec<usize>>,
) -> PyResult<Bound<'py, PyDict>> {
    let (py, model) = (model.py(), &model.get().0);
    let input = ignored.as_deref().map_or(Input::Matrix, |ignored| Input::Columns { ignored });
    let build = || {
        Ok(coverage.map_or_else(|| model.expression(), |own| model.interval_expression(own))?.to_onnx(input))
    };
    let OnnxModel { graph: whole, constants } = Context::default().run(py, build)?;
    let constant = |Constant { tensor, shape, numbers }| {
        let values = match numbers {
            Numbers::Reals(values) => values.into_pyarray(py).into_any(),
            Numbers::Integers(values) => values.into_pyarray(py).into_any(),
        };
        (tensor.0, shape, values)
    };
    Ok(dict!(py, graph: graph(py, whole)?, constants: Vec::from_iter(constants.into_iter().map(constant))))
}

#[pyfunction]
pub fn onnx_gap_texts() -> [&'static str; 5] {
    GAP_TEXTS
}
