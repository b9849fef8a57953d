//! Bézier spaces, fits and cross-validation.

use std::collections::BTreeMap;

use eikg_core::bezier::{self, Bezier, BezierFit, Domain, FitOptions, MatrixReport, Status};
use num_bigint::BigUint;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{Arrays, table};
use crate::call::{Context, exception};
use crate::describe::dict;
use crate::folds::Splits;
use crate::metrics::Errors;
use crate::model::Model;

type Values<'py> = Bound<'py, PyArray1<f64>>;

/// The fields of [`FitOptions`].
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct BezierOptions {
    ridge: f64,
    smoothness: f64,
    rcond: Option<f64>,
    full_diagnostics: bool,
    fixed: BTreeMap<usize, Vec<f64>>,
}

impl From<BezierOptions> for FitOptions {
    fn from(BezierOptions { ridge, smoothness, rcond, full_diagnostics, fixed }: BezierOptions) -> Self {
        Self { ridge, smoothness, rcond, full_diagnostics, fixed }
    }
}

/// A fold's fit, and its errors on the rows that it did not see.
#[pyclass(frozen, get_all, module = "eikg._core")]
pub struct BezierFold {
    fit: Py<PyDict>,
    errors: Py<Errors>,
}

fn describe(py: Python<'_>, fit: BezierFit) -> PyResult<Bound<'_, PyDict>> {
    let report = |report: &MatrixReport| -> PyResult<_> {
        Ok(dict!(py,
            shape: report.shape,
            rank: report.rank,
            rank_threshold: report.rank_threshold,
            singular_values: report.singular_values.as_ref().map(|values| PyArray1::from_slice(py, values)),
            condition_number: report.condition_number,
        ))
    };
    Ok(dict!(py,
        status: match fit.status {
            Status::Solved => "solved",
            Status::AllFixed => "all_fixed",
            Status::DiagnosticFailure => "diagnostic_failure",
            Status::NumericalFailure => "numerical_failure",
        },
        metrics: dict!(py,
            data_loss: fit.data_loss,
            ridge_penalty: fit.ridge_penalty,
            smoothness_penalty: fit.smoothness_penalty,
            objective: fit.objective(),
            data_mse: fit.data_loss / fit.output_success.len() as f64,
        ),
        weight_sum: fit.weight_sum,
        system: report(&fit.system)?,
        data: report(&fit.data)?,
        output_success: fit.output_success,
        controls: fit.controls.into_pyarray(py),
    ))
}

#[pyclass(frozen, module = "eikg._core")]
pub struct Space(pub bezier::Space);

#[pymethods]
impl Space {
    #[new]
    fn new(dimensions: Vec<usize>, degrees: Vec<usize>) -> PyResult<Self> {
        bezier::Space::new(&dimensions, &degrees).map(Self).map_err(exception)
    }

    #[getter]
    fn controls(&self) -> BigUint {
        self.0.controls().clone()
    }

    #[getter]
    fn width(&self) -> usize {
        self.0.width()
    }

    #[getter]
    fn edge_count(&self) -> f64 {
        self.0.edge_count().round()
    }

    fn control_index(&self, index: Vec<Vec<usize>>) -> PyResult<BigUint> {
        self.0.control_index(&index).map_err(exception)
    }

    fn edges<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<usize>>> {
        Ok(Context::default().run(py, || self.0.edges())?.into_flattened().into_pyarray(py))
    }

    fn basis<'py>(&self, points: &Bound<'py, PyAny>) -> PyResult<Values<'py>> {
        let (py, points) = (points.py(), table(points)?);
        Ok(Context::default().run(py, || self.0.basis_at(&points))?.into_pyarray(py))
    }

    fn model(&self, outputs: usize, members: Vec<PyReadonlyArray1<'_, f64>>) -> PyResult<Model> {
        let members = members.iter().map(|controls| controls.as_array().to_vec()).collect();
        let model = Bezier::new(self.0.clone(), outputs, members).map_err(exception)?;
        Ok(Model(eikg_core::Model::Bezier(model)))
    }

    fn fit<'py>(
        &self,
        py: Python<'py>,
        data: Arrays<'py>,
        context: Context,
        options: BezierOptions,
    ) -> PyResult<Bound<'py, PyDict>> {
        let rows = data.rows()?;
        describe(py, context.run(py, || BezierFit::new(&self.0, &rows, &options.into()))?)
    }
}

#[pyfunction]
pub fn cross_validate_bezier<'py>(
    py: Python<'py>,
    spaces: Vec<Py<Space>>,
    data: Arrays<'py>,
    splits: Splits<'py>,
    options: BezierOptions,
) -> PyResult<Vec<Vec<BezierFold>>> {
    let spaces: Vec<_> = spaces.iter().map(|space| space.get().0.clone()).collect();
    let (rows, splits) = (data.rows()?, splits.slices()?);
    let results =
        Context::default().run(py, || bezier::cross_validate(&spaces, &rows, &splits, &options.into()))?;
    let fold = |bezier::FoldFit { fit, errors }| {
        Ok(BezierFold { fit: describe(py, fit)?.unbind(), errors: Py::new(py, Errors::from(errors))? })
    };
    results.into_iter().map(|folds| folds.into_iter().map(fold).collect()).collect()
}

/// The rows of `x` as points of a product of segments, between the `bounds` given or their own.
#[pyfunction]
pub fn barycentric<'py>(
    x: &Bound<'py, PyAny>,
    bounds: Option<Vec<[f64; 2]>>,
    context: Context,
) -> PyResult<Values<'py>> {
    let (py, x) = (x.py(), table(x)?);
    Ok(context.run(py, || Domain::around(&x, bounds)?.points(&x))?.into_pyarray(py))
}
