//! The numbers from which one regressor predicts.

use serde::{Deserialize, Serialize};

use super::curve::Curve;
use super::latent::Latent;
use super::scratch::StageInput;
use crate::errors::Result;
use crate::expression::{Expression, Lower, Operation, Value};

/// The latent's own size is 1, so an offset below this is rounding, and would only clutter a formula.
const NEGLIGIBLE_OFFSET: f64 = 1e-14;

/// All that predicting needs.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct RegressorPredictor {
    pub latent: Latent,
    pub curve: Curve,
}

impl RegressorPredictor {
    /// Fills the latents and the predictions.
    pub fn apply(&self, inputs: &mut StageInput) {
        self.latent.project(inputs.columns, inputs.row_values.latent);
        self.curve.apply(&mut inputs.row_values, inputs.has_trend);
    }

    pub fn row_cost(&self) -> usize {
        // A rough count of multiply-adds: the latent, the polynomial, and a dozen for the clamps.
        2 * self.latent.width() + self.curve.degree() + 12
    }

    /// Adds this regressor of `inputs` to an expression, with names that end in `suffix`. Returns its
    /// prediction, under `name`, and its linear prediction if `needs_linear` asks for that.
    pub fn lower_as(
        &self,
        expression: &mut Expression,
        inputs: &[Value],
        suffix: &str,
        name: Option<String>,
        needs_linear: bool,
    ) -> (Value, Option<Value>) {
        let (Self { latent, curve }, named) = (self, |letter: char| Some(format!("{letter}{suffix}")));
        let terms = inputs.iter().zip(&latent.terms).map(|(&input, &[centre, slope])| (input, centre, slope));
        let offset = if latent.offset.abs() < NEGLIGIBLE_OFFSET { 0.0 } else { latent.offset };
        let t = expression.add(named('t'), Operation::affine(offset, terms));
        let mut coefficients: Vec<_> = curve.coefficients.iter().map(|value| value * curve.unit).collect();
        coefficients[0] += curve.centre;
        let raw = expression.add(named('p'), Operation::Polynomial { value: t, coefficients });
        let linear = (curve.band.is_some() || needs_linear)
            .then(|| expression.add(named('z'), Operation::affine(curve.centre, [(t, 0.0, curve.slope)])));
        (curve.lower_clamp(expression, name, raw, linear), linear.filter(|_| needs_linear))
    }
}

impl Lower for RegressorPredictor {
    fn lower(&self, expression: &mut Expression) -> Result<Vec<Value>> {
        let inputs = expression.inputs();
        Ok(vec![self.lower_as(expression, &inputs, "", None, false).0])
    }
}
