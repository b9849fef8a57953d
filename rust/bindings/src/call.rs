//! One call into the core: threads, Ctrl-C, progress and errors.

use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};

use eikg_core::{Error, Options};
use pyo3::exceptions::{PyFloatingPointError, PyKeyboardInterrupt, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

pub fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Overflow(_) => PyFloatingPointError::new_err(message),
        Error::Lapack(_) => PyRuntimeError::new_err(message),
        Error::Cancelled => PyKeyboardInterrupt::new_err(message),
        _ => PyValueError::new_err(message),
    }
}

/// The variant of one of the core's enums that has this name.
pub fn named<T: serde::de::DeserializeOwned>(name: &str) -> PyResult<T> {
    serde_json::from_value(name.into()).map_err(|error| PyValueError::new_err(error.to_string()))
}

/// How one call is to run.
#[derive(FromPyObject, Default)]
#[pyo3(from_item_all)]
pub struct Context {
    threads: Option<usize>,
    /// The names of X's columns, for error messages.
    names: Option<Py<PyAny>>,
    /// Called with the share of the work that is done.
    progress: Option<Py<PyAny>>,
}

impl Context {
    /// Runs `work` without the GIL.
    pub fn run<T: Send>(
        self,
        py: Python<'_>,
        work: impl FnOnce() -> eikg_core::Result<T> + Send,
    ) -> PyResult<T> {
        let Self { threads, names, progress } = self;
        let raised = Arc::new(OnceLock::new());
        let slot = Arc::clone(&raised);
        let observe = move |share: f64| {
            let reported = Python::attach(|py| {
                py.check_signals()?;
                progress.as_ref().map_or(Ok(()), |progress| progress.call1(py, (share,)).map(drop))
            });
            if let Err(error) = reported {
                slot.get_or_init(|| error);
                return ControlFlow::Break(());
            }
            ControlFlow::Continue(())
        };
        let result =
            py.detach(|| eikg_core::run(Options { threads, observer: Some(Box::new(observe)) }, work));
        if let Some(error) = raised.get() {
            return Err(PyErr::clone_ref(error, py));
        }
        result.map_err(|mut error| {
            let column = match &mut error {
                Error::NonFinite { input, column, .. } if input == "X" => column.as_mut(),
                Error::Column { column, .. } => Some(column),
                _ => None,
            };
            if let Some((column, names)) = column.zip(names) {
                let name = names.bind(py).get_item(column.position).and_then(|name| name.repr());
                column.name = name.ok().map(|name| name.to_string());
            }
            exception(error)
        })
    }
}
