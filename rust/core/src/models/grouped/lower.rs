//! The regressors of all groups as one expression, which looks up each number by the row's key.

use super::model::Grouped;
use crate::errors::{GroupError, Result, ensure};
use crate::expression::{Expression, Operation, Value};
use crate::models::regressor::RegressorPredictor;

/// The most entries in the table from the combinations of several keys to their groups.
const MOST_COMBINATIONS: usize = 1_000_000;
/// The limit of a model that has no band.
const NO_LIMIT: f64 = f64::MAX / 2.0;

impl<M> Grouped<M> {
    /// Adds each row's position among the groups, which is their number for a new key.
    fn lower_position(&self, expression: &mut Expression) -> Result<Value> {
        let (mut terms, mut places, mut stride) = (Vec::new(), vec![0; self.groups.len()], 1);
        for (k, key) in self.keys.iter().enumerate() {
            let texts = self.key_texts(k);
            let (gap, unseen) = (texts.len(), texts.len() + 1);
            for (place, group) in places.iter_mut().zip(&self.groups) {
                *place += stride
                    * group.key[k].as_ref().map_or(gap, |own| texts.partition_point(|text| text < own));
            }
            let index =
                Operation::LevelIndex { value: Value(key.position), texts: texts.into(), gap, unseen };
            terms.push((expression.add(None, index), stride as f64));
            stride *= unseen + 1;
            ensure!(
                k == 0 || stride <= MOST_COMBINATIONS,
                GroupError::TooManyCombinations(MOST_COMBINATIONS)
            );
        }
        let mut table = vec![self.groups.len() as u32; stride];
        places.into_iter().zip(0..).for_each(|(place, group)| table[place] = group);
        let index = expression.sum(0.0, terms);
        Ok(expression.add(None, Operation::Reindex { index, table }))
    }

    /// Adds the prediction, which is NaN for a key that has no model.
    pub(crate) fn lower_regressors(
        &self,
        expression: &mut Expression,
        regressor: impl Fn(&M) -> Option<&RegressorPredictor>,
    ) -> Result<Value> {
        ensure!(self.models().all(|model| regressor(model).is_some()), GroupError::NotRegressors);
        let own = self.groups.iter().map(|group| group.model.as_ref().ok()).chain([None]);
        let models: Vec<_> = own.map(|model| model.or(self.pooled.as_deref()).and_then(&regressor)).collect();
        let index = self.lower_position(expression)?;
        let look_up = |expression: &mut Expression, number: &dyn Fn(&RegressorPredictor) -> f64| {
            expression.add(
                None,
                Operation::Lookup {
                    index,
                    table: models.iter().map(|model| model.map_or(f64::NAN, number)).collect(),
                },
            )
        };

        let mut terms = vec![(look_up(expression, &|model| model.latent.offset), 1.0)];
        for (j, column) in self.features().into_iter().enumerate() {
            let [centre, slope] = [0, 1].map(|k| look_up(expression, &|model| model.latent.terms[j][k]));
            let centred = expression.sum(0.0, [(Value(column), 1.0), (centre, -1.0)]);
            terms.push((expression.product([slope, centred]), 1.0));
        }
        let (latent, centre) = (expression.sum(0.0, terms), look_up(expression, &|model| model.curve.centre));
        let mut terms = vec![(centre, 1.0)];
        for k in 0..=models.iter().flatten().map(|model| model.curve.degree()).max().unwrap_or(0) {
            let coefficient = look_up(expression, &|model| {
                model.curve.unit * model.curve.coefficients.get(k).unwrap_or(&0.0)
            });
            let factors = [(coefficient, 1), (latent, k)].into_iter().filter(|(_, power)| *power > 0);
            terms.push((expression.add(None, Operation::Product(factors.collect())), 1.0));
        }
        let (raw, slope) = (expression.sum(0.0, terms), look_up(expression, &|model| model.curve.slope));
        let rise = expression.product([slope, latent]);
        let trend = expression.sum(0.0, [(centre, 1.0), (rise, 1.0)]);
        let hold = |value: Value, end: usize| {
            let limit = look_up(expression, &|model| model.curve.band.unwrap_or([-NO_LIMIT, NO_LIMIT])[end]);
            let widened =
                expression.add(None, Operation::Extreme { values: [limit, trend], is_larger: end == 1 });
            expression.add(None, Operation::Extreme { values: [value, widened], is_larger: end == 0 })
        };
        Ok([0, 1].into_iter().fold(raw, hold))
    }
}
