//! Where a fit's rows come from: arrays, or a Python function that runs each pass elsewhere.

use std::sync::OnceLock;

use eikg_core::{Driver, Error, Folds, Grouped, Model, Portable, Remote, Rows, Summaries};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::arrays::Arrays;
use crate::call::{Context, exception};
use crate::groups::GroupedRows;

/// Rows that only Python can reach.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct RemoteRows {
    width: usize,
    targets: usize,
    /// `run_pass(request, start, end)` returns the summary of all rows.
    run_pass: Py<PyAny>,
}

#[derive(FromPyObject)]
pub enum Data<'py> {
    InMemory(Arrays<'py>),
    Remote(RemoteRows),
    Grouped(GroupedRows<'py>),
}

#[expect(clippy::large_enum_variant, reason = "a call makes one, and a box would slow the smallest fits")]
pub enum Source<'a> {
    InMemory(Rows<'a>),
    Remote { rows: &'a RemoteRows, raised: &'a OnceLock<PyErr> },
}

/// A model, and the out-of-fold predictions of each level of its search.
pub type Outcome = (Model, Vec<Vec<f64>>);

impl Data<'_> {
    /// Runs `fit` on the rows or on each of their groups, without the GIL.
    pub fn fit(
        &self,
        py: Python<'_>,
        context: Context,
        fit: impl Fn(&Source) -> eikg_core::Result<Outcome> + Sync,
    ) -> PyResult<Outcome> {
        let raised = OnceLock::new();
        let source = match self {
            Self::InMemory(arrays) => Source::InMemory(arrays.rows()?),
            Self::Remote(rows) => Source::Remote { rows, raised: &raised },
            Self::Grouped(groups) => {
                let (rows, settings) = (groups.arrays.rows()?, groups.settings());
                let fit = |rows: &Rows| Ok(fit(&Source::InMemory(rows.clone()))?.0);
                return context
                    .run(py, || Ok((Model::Grouped(Grouped::fit(&rows, settings, fit)?), Vec::new())));
            }
        };
        let result = context.run(py, || fit(&source));
        raised.into_inner().map_or(result, Err)
    }
}

impl Driver for Source<'_> {
    fn width(&self) -> usize {
        match self {
            Self::InMemory(rows) => rows.width(),
            Self::Remote { rows, .. } => rows.width,
        }
    }

    fn targets(&self) -> usize {
        match self {
            Self::InMemory(rows) => rows.targets(),
            Self::Remote { rows, .. } => rows.targets,
        }
    }

    fn in_memory(&self) -> Option<&Rows<'_>> {
        if let Self::InMemory(rows) = self { Some(rows) } else { None }
    }

    fn run<P: Portable>(&self, folds: &Folds, pass: &P) -> eikg_core::Result<Summaries<P>> {
        match *self {
            Self::InMemory(ref rows) => rows.run(folds, pass),
            Self::Remote { rows, raised } => {
                let send = |request: &[u8], [start, end]: [f64; 2]| {
                    let reply = Python::attach(|py| {
                        let summary = rows.run_pass.bind(py).call1((request, start, end))?;
                        Ok(summary.cast::<PyBytes>()?.as_bytes().to_vec())
                    });
                    reply.map_err(|error: PyErr| {
                        raised.get_or_init(|| error);
                        Error::Cancelled
                    })
                };
                Remote { width: rows.width, targets: rows.targets, send }.run(folds, pass)
            }
        }
    }
}

#[pyclass(module = "eikg._core")]
pub struct Accumulator(eikg_core::Accumulator);

#[pymethods]
impl Accumulator {
    #[new]
    fn new(request: &[u8]) -> PyResult<Self> {
        eikg_core::Accumulator::new(request).map(Self).map_err(exception)
    }

    fn add(&mut self, py: Python<'_>, data: Arrays<'_>, offset: usize, context: Context) -> PyResult<u64> {
        let rows = data.rows()?;
        context.run(py, || self.0.add(&rows, offset))
    }

    fn absorb(&mut self, py: Python<'_>, summary: &[u8]) -> PyResult<()> {
        py.detach(|| self.0.absorb(summary)).map_err(exception)
    }

    fn summary(&self) -> Vec<u8> {
        self.0.summary()
    }
}
