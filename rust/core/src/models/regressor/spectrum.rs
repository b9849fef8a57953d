//! Singular values that are computed when they are first read.

use std::sync::OnceLock;

use ndarray::Array2;

use crate::engine::linalg::singular_values;
use crate::engine::runtime::computed_once;

/// A design matrix's singular values. They cost as much as a small fit, so they wait until read.
#[derive(Debug, Clone, Default)]
pub struct Spectrum {
    factor: Array2<f64>,
    len: usize,
    values: OnceLock<Vec<f64>>,
}

impl Spectrum {
    pub(crate) fn new(factor: Array2<f64>, len: usize) -> Self {
        let spectrum = Self { factor, len, values: OnceLock::new() };
        // The factor of a wide table is as large as the table, and a model must not hold that.
        if spectrum.factor.ncols() > 2 * spectrum.factor.nrows() {
            return Self::known(spectrum.values().to_vec());
        }
        spectrum
    }

    pub(crate) fn known(values: Vec<f64>) -> Self {
        Self { values: values.into(), ..Self::default() }
    }

    /// The `min(rows, columns)` values, largest first; NaN if the matrix exceeds float64.
    pub fn values(&self) -> &[f64] {
        computed_once(&self.values, || {
            let mut values =
                singular_values(self.factor.clone()).unwrap_or_else(|_| vec![f64::NAN; self.len]);
            values.resize(self.len, 0.0);
            values
        })
        .as_slice()
    }

    /// The largest value over the smallest; infinite where that is 0.
    pub fn condition_number(&self) -> f64 {
        match (self.values().first(), self.values().last()) {
            (Some(largest), Some(&smallest)) if smallest != 0.0 => largest / smallest,
            _ => f64::INFINITY,
        }
    }
}
