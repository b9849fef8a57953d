//! NumPy's memory, read in place.

use std::sync::Arc;

use eikg_core::{Column, ColumnKind, Dictionary, NumberType, Rows, Table};
use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyDict, PyTuple};

fn first_column(array: &Bound<'_, PyUntypedArray>) -> PyResult<Column> {
    let dtype = array.dtype();
    let kind = match (dtype.kind(), dtype.itemsize(), dtype.is_native_byteorder().unwrap_or(true)) {
        (b'f', 8, true) => NumberType::F64,
        (b'f', 4, true) => NumberType::F32,
        (b'i', 8, true) => NumberType::I64,
        (b'i', 4, true) => NumberType::I32,
        (b'i', 2, true) => NumberType::I16,
        (b'i', 1, true) => NumberType::I8,
        (b'u', 8, true) => NumberType::U64,
        (b'u', 4, true) => NumberType::U32,
        (b'u', 2, true) => NumberType::U16,
        (b'u', 1, true) => NumberType::U8,
        (b'b', 1, true) => NumberType::Bool,
        _ => return Err(PyTypeError::new_err(format!("cannot read an array of dtype {dtype}"))),
    };
    if !(1..=2).contains(&array.ndim()) {
        return Err(PyValueError::new_err("expected an array of one or two dimensions"));
    }
    // SAFETY: `array` is a live NumPy array, so its struct is readable.
    let start = unsafe { (*array.as_array_ptr()).fields.data };
    Ok(Column { start: start.cast_const().cast(), stride: array.strides()[0], kind })
}

/// A table's numbers, with what each column's numbers stand for.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct RawTable<'py> {
    values: Bound<'py, PyAny>,
    kinds: Vec<PyBackedStr>,
    levels: Vec<Option<Vec<String>>>,
}

/// X as Python passed it. It holds the arrays for as long as a table reads them.
pub struct Features<'py> {
    values: Bound<'py, PyAny>,
    kinds: Option<Arc<[ColumnKind]>>,
}

impl<'py> FromPyObject<'_, 'py> for Features<'py> {
    type Error = PyErr;

    fn extract(source: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if !source.is_instance_of::<PyDict>() {
            return Ok(Self { values: source.to_owned(), kinds: None });
        }
        let RawTable { values, kinds, levels } = source.extract()?;
        let kind = |(kind, texts): (&PyBackedStr, Option<Vec<String>>)| match (&**kind, texts) {
            (kind, Some(texts)) => ColumnKind::Levels(Dictionary::new(texts, kind == "category")),
            ("time", None) => ColumnKind::Time,
            (_, None) => ColumnKind::Number,
        };
        Ok(Self { values, kinds: Some(kinds.iter().zip(levels).map(kind).collect()) })
    }
}

impl<'py> Features<'py> {
    pub fn py(&self) -> Python<'py> {
        self.values.py()
    }

    pub fn table(&self) -> PyResult<Table<'_>> {
        let values = table(&self.values)?;
        match &self.kinds {
            Some(kinds) => values.with_kinds(kinds.clone()).map_err(crate::call::exception),
            None => Ok(values),
        }
    }
}

/// A table over an array of one or two dimensions, or over a tuple of equally long columns.
pub fn table<'a>(source: &'a Bound<'_, PyAny>) -> PyResult<Table<'a>> {
    if let Ok(array) = source.cast::<PyUntypedArray>() {
        let (first, shape) = (first_column(array)?, array.shape());
        let (width, step) = if array.ndim() == 2 { (shape[1], array.strides()[1]) } else { (1, 0) };
        // SAFETY: these are the array's own cells, and `source` keeps it alive for `'a`. As with
        // NumPy's own functions, the user must not write to it from another thread meanwhile.
        return Ok(unsafe { Table::from_matrix(shape[0], width, first, step) });
    }
    let (mut rows, mut columns) = (None, Vec::new());
    for item in source.cast::<PyTuple>()? {
        let array = item.cast::<PyUntypedArray>()?;
        if array.ndim() != 1 || *rows.get_or_insert(array.len()) != array.len() {
            return Err(PyValueError::new_err("columns must have one dimension, and one length"));
        }
        columns.push(first_column(array)?);
    }
    // SAFETY: as above. A tuple cannot let go of its items, and each has `rows` cells.
    Ok(unsafe { Table::from_columns(rows.unwrap_or(0), columns) })
}

/// Rows in memory.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Arrays<'py> {
    x: Features<'py>,
    y: Bound<'py, PyAny>,
    weights: Option<Bound<'py, PyAny>>,
}

impl Arrays<'_> {
    pub fn rows(&self) -> PyResult<Rows<'_>> {
        let rows = Rows::new(self.x.table()?, table(&self.y)?);
        match &self.weights {
            Some(weights) => {
                let weights = table(weights)?;
                rows.and_then(|rows| rows.weighted(weights))
            }
            None => rows,
        }
        .map_err(crate::call::exception)
    }
}
