//! A pursuit model as an expression.

use super::model::Pursuit;
use super::predictor::{LevelEffects, PursuitPredictor, Term};
use super::uncertainty::LoweredStrangeness;
use crate::errors::Result;
use crate::expression::{Expression, Function, Lower, Operation, Value};
use crate::validation::Margins;

impl PursuitPredictor {
    /// Adds the prediction from the `encoded` columns, with `more` added to its sum before the band.
    pub fn lower_with(&self, expression: &mut Expression, encoded: &[Value], more: &[Value]) -> Value {
        let inputs = self.inputs.lower(expression, encoded);
        let (named, count) = (|letter: char, k: usize| Some(format!("{letter}{}", k + 1)), self.terms.len());
        let whole = |values: Vec<Value>| values.into_iter().map(|value| (value, 0.0, 1.0));
        let mut shifts = vec![Vec::new(); count];
        for level in self.levels.iter().filter(|level| !level.shifts.is_empty()) {
            let slot = Operation::Reindex { index: encoded[level.column], table: level.slots.clone() };
            let index = expression.add(Some(format!("slot{}", level.column)), slot);
            let lookup = |k: usize| {
                (
                    None,
                    Operation::Lookup {
                        index,
                        table: level.shifts.iter().skip(k).step_by(count).copied().collect(),
                    },
                )
            };
            shifts
                .iter_mut()
                .zip(expression.add_all((0..count).map(lookup)))
                .for_each(|(own, shift)| own.push(shift));
        }
        let latent = |(k, (term, shifts)): (usize, (&Term, Vec<Value>))| {
            let terms = term.inputs.iter().zip(&term.weights).map(|(&j, &weight)| (inputs[j], 0.0, weight));
            (named('s', k), Operation::affine(term.bias, terms.chain(whole(shifts))))
        };
        let latents = expression.add_all(self.terms.iter().zip(shifts).enumerate().map(latent));
        let squash = |(k, &value)| (named('v', k), Operation::Unary { function: Function::Squash, value });
        let squashed = expression.add_all(latents.iter().enumerate().map(squash));
        let in_units = |values: &[f64]| values.iter().map(|value| value * self.unit).collect::<Vec<_>>();
        let curve = |(k, term): (usize, &Term)| {
            (
                named('p', k),
                Operation::Polynomial { value: squashed[k], coefficients: in_units(&term.coefficients) },
            )
        };
        let parts = expression.add_all(self.terms.iter().enumerate().map(curve));
        let effect = |level: &LevelEffects| {
            (None, Operation::Lookup { index: encoded[level.column], table: in_units(&level.effects) })
        };
        let effects = expression.add_all(self.levels.iter().map(effect));
        let linear = inputs.iter().zip(in_units(&self.linear)).map(|(&input, weight)| (input, 0.0, weight));
        let trend = expression
            .add(Some("trend".into()), Operation::affine(self.centre, linear.chain(whole(effects))));
        let mut value = expression
            .add(Some("total".into()), Operation::affine(0.0, whole([&[trend], &parts[..], more].concat())));
        if let Some(limits) = self.band {
            value = expression
                .add(None, Operation::Clamp { value, limits, trend: self.follows_trend.then_some(trend) });
        }
        if self.has_log_link { expression.unary(Function::Exp, value) } else { value }
    }
}

impl Lower for PursuitPredictor {
    fn lower(&self, expression: &mut Expression) -> Result<Vec<Value>> {
        let encoded = self.inputs.encoding.lower(expression);
        Ok(vec![self.lower_with(expression, &encoded, &[])])
    }
}

impl Pursuit {
    /// Adds the prediction and the two ends of its interval.
    pub(crate) fn lower_interval(&self, expression: &mut Expression, margins: &Margins) -> Vec<Value> {
        let (model, encoded) = (&self.predictor, self.predictor.inputs.encoding.lower(expression));
        let prediction = model.lower_with(expression, &encoded, &[]);
        let strangeness = LoweredStrangeness::new(expression, model, &self.doubts, &encoded);
        let doubt = |expression: &mut Expression, usual_error| {
            strangeness.variance(expression, model.has_log_link.then_some(prediction), usual_error)
        };
        margins.lower(expression, prediction, &encoded, doubt).into()
    }
}
