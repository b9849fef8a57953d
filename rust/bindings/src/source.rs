//! Where a fit's rows come from: arrays, or a Python function that runs each pass elsewhere.

use std::sync::OnceLock;

use eikg_core::{Driver, Error, Folds, Portable, Remote, Rows, Summaries};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::arrays::Arrays;
use crate::call::{Context, exception};

#[derive(FromPyObject)]
pub enum Data<'py> {
    Arrays(Arrays<'py>),
    /// The numbers of features and targets, and `send(request, start, end)`, which returns a summary.
    Elsewhere([usize; 2], Py<PyAny>),
}

pub enum Source<'a> {
    Here(Rows<'a>),
    Elsewhere { width: usize, targets: usize, send: &'a Py<PyAny>, raised: &'a OnceLock<PyErr> },
}

impl Data<'_> {
    /// Runs `work` on the rows, without the GIL.
    pub fn drive<T: Send>(
        &self,
        py: Python<'_>,
        context: Context,
        work: impl FnOnce(&Source) -> eikg_core::Result<T> + Send,
    ) -> PyResult<T> {
        let raised = OnceLock::new();
        let source = match self {
            Self::Arrays(arrays) => Source::Here(arrays.rows()?),
            Self::Elsewhere([width, targets], send) => {
                Source::Elsewhere { width: *width, targets: *targets, send, raised: &raised }
            }
        };
        let result = context.run(py, || work(&source));
        raised.into_inner().map_or(result, Err)
    }
}

impl Driver for Source<'_> {
    fn width(&self) -> usize {
        match self {
            Self::Here(rows) => rows.width(),
            Self::Elsewhere { width, .. } => *width,
        }
    }

    fn targets(&self) -> usize {
        match self {
            Self::Here(rows) => rows.targets(),
            Self::Elsewhere { targets, .. } => *targets,
        }
    }

    fn in_memory(&self) -> Option<&Rows<'_>> {
        if let Self::Here(rows) = self { Some(rows) } else { None }
    }

    fn run<P: Portable>(&self, folds: &Folds, pass: &P) -> eikg_core::Result<Summaries<P>> {
        match *self {
            Self::Here(ref rows) => rows.run(folds, pass),
            Self::Elsewhere { width, targets, send, raised } => {
                let send = |request: &[u8], [start, end]: [f64; 2]| {
                    let reply = Python::attach(|py| {
                        Ok(send.bind(py).call1((request, start, end))?.cast::<PyBytes>()?.as_bytes().to_vec())
                    });
                    reply.map_err(|error: PyErr| {
                        raised.get_or_init(|| error);
                        Error::Cancelled
                    })
                };
                Remote { width, targets, send }.run(folds, pass)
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
