//! The numbers from which a combinatorial network predicts.

use std::sync::Arc;

use crate::engine::rows::{Columns, Piece};
use crate::errors::Result;
use crate::expression::{Expression, Lower, Value};
use crate::models::regressor::{Curve, Forward, RegressorPredictor, Scratch, StageInput};

/// A few regressors, each on its own columns, and one more on their predictions.
#[derive(Debug, Clone)]
pub(crate) struct StackPredictor {
    pub width: usize,
    /// The columns and the regressor of each kept subset, best first.
    pub members: Vec<(Arc<[usize]>, RegressorPredictor)>,
    pub second_level: RegressorPredictor,
}

impl Forward for StackPredictor {
    fn features(&self) -> usize {
        self.width
    }

    fn row_cost(&self) -> usize {
        let members: usize = self.members.iter().map(|(_, member)| member.row_cost()).sum();
        self.width + members + self.second_level.row_cost()
    }

    fn last_curve(&self) -> &Curve {
        &self.second_level.curve
    }

    fn predict_block(&self, x: &Piece, scratch: &mut Scratch) {
        if scratch.wanted.is_empty() {
            scratch.wanted.resize(self.width, false);
            self.members
                .iter()
                .flat_map(|(columns, _)| columns.iter())
                .for_each(|&j| scratch.wanted[j] = true);
        }
        scratch.kept.reshape(x.len(), self.width);
        let is_finite = x.columns(None).copy_wanted(&scratch.wanted, &mut scratch.kept);
        scratch.row_values.start(x.len());
        scratch.built.reshape(x.len(), self.members.len());
        for (index, (columns, member)) in self.members.iter().enumerate() {
            let columns = Columns::of_block(&scratch.kept, Some(columns));
            let mut inputs = StageInput { columns, row_values: scratch.row_values.get(), has_trend: false };
            member.apply(&mut inputs);
            if index == 0 {
                member.curve.set_trend(&mut inputs.row_values);
            }
            scratch.built.column_mut(index).copy_from_slice(inputs.row_values.value);
        }
        let mut inputs = StageInput {
            columns: (&scratch.built).into(),
            row_values: scratch.row_values.get(),
            has_trend: true,
        };
        self.second_level.apply(&mut inputs);
        // A NaN or an infinity is an error even in a column that no kept subset reads.
        if !is_finite {
            inputs.row_values.value.fill(f64::NAN);
        }
    }
}

impl Lower for StackPredictor {
    fn lower(&self, expression: &mut Expression) -> Result<Vec<Value>> {
        let (inputs, has_band) = (expression.inputs(), self.second_level.curve.band.is_some());
        let (mut outputs, mut trend) = (Vec::new(), None);
        for ((columns, member), rank) in self.members.iter().zip(1..) {
            expression.title(format!("candidate {rank}"));
            let (columns, name): (Vec<_>, _) =
                (columns.iter().map(|&j| inputs[j]).collect(), format!("y{rank}"));
            let (value, linear) =
                member.lower_as(expression, &columns, &rank.to_string(), Some(name), rank == 1 && has_band);
            outputs.push(value);
            trend = trend.or(linear);
        }
        expression.title("second level".into());
        let (value, _) = self.second_level.lower_as(expression, &outputs, "", Some("stacked".into()), false);
        Ok(vec![self.second_level.curve.lower_clamp(expression, None, value, trend)])
    }
}
