//! Rows that are fitted group by group.

use eikg_core::{GroupSettings, KeyColumn};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::arrays::{Arrays, Features};
use crate::call::exception;

#[pyclass(frozen, module = "eikg._core")]
pub struct Partition(eikg_core::Partition);

#[pymethods]
impl Partition {
    #[new]
    fn new(x: Features<'_>, keys: Vec<usize>) -> PyResult<Self> {
        let table = x.table()?;
        x.py().detach(|| eikg_core::Partition::new(&table, &keys)).map(Self).map_err(exception)
    }

    /// The number of rows in each group.
    fn sizes(&self) -> Vec<usize> {
        self.0.groups().map(<[usize]>::len).collect()
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct GroupedRows<'py> {
    pub arrays: Arrays<'py>,
    /// Each key column's position, and the type of its values.
    keys: Vec<(usize, String)>,
    partition: Py<Partition>,
    pooled: bool,
}

impl GroupedRows<'_> {
    pub fn settings(&self) -> GroupSettings<'_> {
        let keys = self.keys.iter().cloned().map(|(position, value_type)| KeyColumn { position, value_type });
        GroupSettings { keys: keys.collect(), partition: &self.partition.get().0, pooled: self.pooled }
    }
}

type Factorised<'py> = (Bound<'py, PyArray1<i32>>, Bound<'py, PyArray1<usize>>);

/// A code for each value, and the row in which each code first appears.
#[pyfunction]
pub fn factorise(values: PyReadonlyArray1<'_, i64>) -> PyResult<Factorised<'_>> {
    let (py, values) = (values.py(), values.as_slice()?);
    let (codes, firsts) = py.detach(|| eikg_core::factorise(values.iter().copied()));
    Ok((Vec::from_iter(codes.into_iter().map(u32::cast_signed)).into_pyarray(py), firsts.into_pyarray(py)))
}
