//! A fitted model as a Python object.

use std::mem::MaybeUninit;

use eikg_core::{Notes, Output, Pursuit, Saved, Scores, Table};
use numpy::{IntoPyArray, PyArray1, PyArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::arrays::{Features, table};
use crate::call::{Context, exception};

#[pyclass(frozen, module = "eikg._core")]
pub struct Model(pub eikg_core::Model);

/// Values for each row, and what to warn of.
#[pyclass(frozen, get_all, module = "eikg._core")]
pub struct Prediction {
    values: Py<PyArray1<f64>>,
    /// The number of rows that were held to the band.
    bounded: usize,
    /// The columns whose scaled powers underflowed.
    underflowed: Vec<usize>,
    unexpected: Vec<Unexpected>,
}

/// The cells of one column that training gave no reason to expect.
#[pyclass(frozen, get_all, module = "eikg._core")]
#[derive(Clone)]
pub struct Unexpected {
    column: usize,
    gaps: usize,
    new_levels: usize,
}

/// One term of a pursuit model, at points along its latent.
#[pyclass(frozen, get_all, module = "eikg._core")]
pub struct TermCurve {
    latent: Vec<f64>,
    values: Vec<f64>,
    /// How much each column moves the latent.
    weights: Vec<f64>,
}

/// The content of a model file.
#[pyclass(frozen, get_all, module = "eikg._core")]
pub struct SavedModel {
    model: Py<Model>,
    /// The name of the estimator's class.
    estimator: String,
    /// The estimator's parameters, as JSON.
    parameters: String,
    feature_names: Option<Vec<String>>,
}

/// A new array of `outputs` values per row of `x`, which `fill` must write in full.
fn per_row(
    x: Features<'_>,
    outputs: usize,
    context: Context,
    fill: impl FnOnce(&Table, Output) -> eikg_core::Result<Notes> + Send,
) -> PyResult<Prediction> {
    let (py, x) = (x.py(), x.table()?);
    eikg_core::require_result_memory(x.rows(), outputs).map_err(exception)?;
    let len = x.rows() * outputs;
    // NumPy asks for huge pages, so it allocates large results faster than we can.
    // SAFETY: the array is returned only after `fill` has succeeded, and so has written every value.
    let values = unsafe { PyArray1::<f64>::new(py, len, false) };
    // SAFETY: the array owns `len` aligned values, nothing else refers to it, and none is read.
    let out = unsafe { std::slice::from_raw_parts_mut(values.data().cast::<MaybeUninit<f64>>(), len) };
    let notes = context.run(py, || fill(&x, out.into()))?;
    Ok(Prediction::new(values, notes))
}

impl Prediction {
    pub fn new(values: Bound<'_, PyArray1<f64>>, notes: Notes) -> Self {
        let unexpected = notes.unexpected.into_iter();
        Self {
            values: values.unbind(),
            bounded: notes.bounded,
            underflowed: notes.underflowed.into_iter().collect(),
            unexpected: unexpected
                .map(|(column, cells)| Unexpected { column, gaps: cells.gaps, new_levels: cells.new_levels })
                .collect(),
        }
    }
}

impl Model {
    fn pursuit(&self) -> PyResult<&Pursuit> {
        match &self.0 {
            eikg_core::Model::Pursuit(model) => Ok(model),
            _ => Err(PyValueError::new_err("this needs a PolynomialPursuitRegressor")),
        }
    }
}

#[pymethods]
impl Model {
    #[getter]
    fn width(&self) -> usize {
        self.0.predictor().width()
    }

    #[getter]
    fn outputs(&self) -> usize {
        self.0.predictor().outputs()
    }

    #[getter]
    fn kind(&self) -> &'static str {
        crate::describe::kind(&self.0)
    }

    /// How each column is read, for a model that takes raw tables.
    #[getter]
    fn column_kinds(&self) -> Option<Vec<&'static str>> {
        self.0.column_kinds()
    }

    #[getter]
    fn fold_count(&self) -> Option<usize> {
        self.0.scores().map(Scores::fold_count)
    }

    fn predict(&self, x: Features<'_>, context: Context) -> PyResult<Prediction> {
        per_row(x, self.outputs(), context, |x, out| self.0.predictor().predict_into(x, out))
    }

    fn gradient(&self, x: Features<'_>, context: Context) -> PyResult<Prediction> {
        per_row(x, self.width() * self.outputs(), context, |x, out| self.0.gradient_into(x, out))
    }

    /// Each row's predictions, and then their standard deviations.
    fn deviations(&self, x: Features<'_>, context: Context) -> PyResult<Prediction> {
        let eikg_core::Model::KolmogorovGabor(model) = &self.0 else {
            return Err(PyValueError::new_err("this needs a KolmogorovGaborRegressor"));
        };
        per_row(x, 2 * self.outputs(), context, |x, out| model.deviations_into(x, out))
    }

    /// For each term, `points` values of its latent over the training range, and its curve there.
    fn term_curves(&self, points: u32) -> PyResult<Vec<TermCurve>> {
        let curves = self.pursuit()?.term_curves(points).into_iter().zip(self.pursuit()?.term_weights());
        Ok(curves.map(|([latent, values], weights)| TermCurve { latent, values, weights }).collect())
    }

    /// The sorted texts of a column of levels.
    fn levels(&self, column: usize) -> Option<Vec<String>> {
        match &self.0 {
            eikg_core::Model::Grouped(grouped) => {
                Some(grouped.key_texts(grouped.keys.iter().position(|key| key.position == column)?))
            }
            model => model.encoding()?.texts(column).map(<[String]>::to_vec),
        }
    }

    /// The model that a grouped one uses for this key.
    fn model_for(&self, key: Vec<Option<String>>) -> PyResult<Self> {
        let eikg_core::Model::Grouped(grouped) = &self.0 else {
            return Err(PyValueError::new_err("this needs a GroupedRegressor"));
        };
        grouped.model_for(&key).cloned().map(Self).map_err(exception)
    }

    /// The position and the type of each key column of a grouped model, and the kind of its models.
    fn grouping(&self) -> Option<(Vec<(usize, &str)>, &'static str)> {
        let eikg_core::Model::Grouped(grouped) = &self.0 else { return None };
        Some((
            grouped.keys.iter().map(|key| (key.position, &*key.value_type)).collect(),
            crate::describe::kind(grouped.models().next()?),
        ))
    }

    fn latent<'py>(&self, x: &Bound<'py, PyAny>, context: Context) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let (py, x) = (x.py(), table(x)?);
        Ok(context.run(py, || self.0.latent(&x))?.into_pyarray(py))
    }

    fn curve(&self, latent: Vec<f64>) -> PyResult<Vec<f64>> {
        self.0.curve(&latent).map_err(exception)
    }

    /// Raises what `intervals` would for this coverage.
    fn check_coverage(&self, py: Python<'_>, coverage: f64) -> PyResult<()> {
        py.detach(|| self.0.margins(coverage).map(drop)).map_err(exception)
    }

    fn intervals(&self, x: Features<'_>, context: Context, coverage: f64) -> PyResult<Prediction> {
        per_row(x, 2 * self.outputs(), context, |x, out| self.0.intervals_into(x, coverage, out))
    }

    fn attributes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        crate::describe::attributes(py, &self.0)
    }

    fn ranking<'py>(
        &self,
        py: Python<'py>,
        names: Option<Bound<'py, PyTuple>>,
    ) -> PyResult<Vec<Bound<'py, PyDict>>> {
        crate::describe::ranking(py, &self.0, names.as_ref())
    }

    fn spectra<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        crate::describe::spectra(py, &self.0)
    }

    fn to_json(
        &self,
        py: Python<'_>,
        estimator: String,
        parameters: &str,
        feature_names: Option<Vec<String>>,
    ) -> PyResult<String> {
        let parameters =
            serde_json::from_str(parameters).map_err(|error| PyValueError::new_err(error.to_string()))?;
        Ok(py.detach(|| Saved { estimator, parameters, feature_names, model: self.0.clone() }.to_json()))
    }

    #[staticmethod]
    fn from_json(py: Python<'_>, text: &str) -> PyResult<SavedModel> {
        let saved = py.detach(|| Saved::from_json(text)).map_err(exception)?;
        Ok(SavedModel {
            model: Py::new(py, Self(saved.model))?,
            estimator: saved.estimator,
            parameters: serde_json::Value::from(saved.parameters).to_string(),
            feature_names: saved.feature_names,
        })
    }
}
