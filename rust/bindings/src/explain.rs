//! Explanations, as dicts of arrays whose last axis is the targets'.

use eikg_core::{ShapleySettings, SobolSettings};
use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::Features;
use crate::call::Context;
use crate::describe::dict;
use crate::model::{Model, Prediction};

#[pyfunction]
pub fn contributions<'py>(
    model: &Model,
    x: Features<'py>,
    background: Option<Features<'py>>,
    context: Context,
    repeats: Option<usize>,
    seed: u64,
) -> PyResult<Bound<'py, PyDict>> {
    let (py, x, background) = (x.py(), x.table()?, background.as_ref().map(Features::table).transpose()?);
    let result = context
        .run(py, || model.0.contributions(&x, background.as_ref(), &ShapleySettings { repeats, seed }))?;
    Ok(dict!(py,
        values: Prediction::new(result.values.into_raw_vec_and_offset().0.into_pyarray(py), result.notes),
        errors: result.errors.into_pyarray(py),
        base_values: result.base_values.into_pyarray(py),
        cells: result.cells.into_pyarray(py),
    ))
}

#[pyfunction]
pub fn sobol_indices<'py>(
    model: &Bound<'py, Model>,
    x: Option<Features<'py>>,
    context: Context,
    bounds: Vec<Option<[f64; 2]>>,
    samples: usize,
    seed: u64,
) -> PyResult<Bound<'py, PyDict>> {
    let (py, model, x) = (model.py(), model.get(), x.as_ref().map(Features::table).transpose()?);
    let result =
        context.run(py, || model.0.sobol_indices(x.as_ref(), &SobolSettings { bounds, samples, seed }))?;
    Ok(dict!(py,
        first: result.first.into_pyarray(py),
        total: result.total.into_pyarray(py),
        pairs: Vec::from_iter(result.pairs.into_iter().map(|(columns, shares)| (columns, shares.into_pyarray(py)))),
    ))
}

#[pyfunction]
pub fn effects<'py>(
    model: &Model,
    x: Features<'py>,
    context: Context,
    columns: Vec<usize>,
    seed: u64,
) -> PyResult<Bound<'py, PyDict>> {
    let (py, x) = (x.py(), x.table()?);
    let result = context.run(py, || model.0.effects(&x, &columns, seed))?;
    let columns =
        result.columns.into_iter().map(|own| (own.values.into_pyarray(py), own.effects.into_pyarray(py)));
    Ok(dict!(py, base_values: result.base_values.into_pyarray(py), columns: Vec::from_iter(columns)))
}
