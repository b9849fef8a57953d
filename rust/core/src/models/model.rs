//! Any fitted model, as one value.

use crate::engine::predict::{Notes, Output, Predict};
use crate::engine::rows::Table;
use crate::errors::{Error, Result, Unsupported};
use crate::expression::{Expression, Lower};
use crate::inputs::Encoding;
use crate::models::bezier::Bezier;
use crate::models::kolmogorov_gabor::KolmogorovGabor;
use crate::models::networks::{Cascade, CascadeSearch, Stack};
use crate::models::pursuit::Pursuit;
use crate::models::regressor::{Forward, Regressor, forward_intervals, run_forward};
use crate::models::search::RegressorSearch;
use crate::validation::{Margins, Residuals, Scores};

/// A fitted model of any kind.
#[derive(Debug, Clone)]
#[allow(missing_docs, clippy::large_enum_variant)]
pub enum Model {
    Regressor(Regressor),
    RegressorSearch(RegressorSearch),
    Cascade(Cascade),
    CascadeSearch(CascadeSearch),
    Stack(Stack),
    Bezier(Bezier),
    Pursuit(Pursuit),
    KolmogorovGabor(KolmogorovGabor),
}

impl Model {
    /// The part that predicts.
    pub fn predictor(&self) -> &dyn Predict {
        match self {
            Self::Cascade(cascade) | Self::CascadeSearch(CascadeSearch { cascade, .. }) => cascade,
            Self::Stack(stack) => stack,
            Self::Bezier(bezier) => bezier,
            Self::Pursuit(pursuit) => pursuit,
            Self::KolmogorovGabor(model) => model,
            Self::Regressor(regressor) | Self::RegressorSearch(RegressorSearch { regressor, .. }) => {
                regressor
            }
        }
    }

    /// How raw columns are read, for a model that takes them.
    pub fn encoding(&self) -> Option<&Encoding> {
        match self {
            Self::Pursuit(pursuit) => Some(&pursuit.predictor.inputs.encoding),
            Self::KolmogorovGabor(model) => Some(model.encoding()),
            _ => None,
        }
    }

    fn lowering(&self) -> &dyn Lower {
        match self {
            Self::Regressor(regressor) | Self::RegressorSearch(RegressorSearch { regressor, .. }) => {
                &regressor.predictor
            }
            Self::Cascade(cascade) | Self::CascadeSearch(CascadeSearch { cascade, .. }) => cascade,
            Self::Stack(stack) => &stack.predictor,
            Self::Bezier(bezier) => bezier,
            Self::Pursuit(pursuit) => &pursuit.predictor,
            Self::KolmogorovGabor(model) => model,
        }
    }

    /// What the model computes, as data.
    pub fn expression(&self) -> Result<Expression> {
        Expression::new(self.predictor().width(), |expression| self.lowering().lower(expression))
    }

    /// The same with more outputs: after the predictions come their intervals' lower ends, and then the upper.
    pub fn interval_expression(&self, coverage: f64) -> Result<Expression> {
        let margins = self.margins(coverage)?;
        Expression::new(self.predictor().width(), |expression| match self {
            Self::Pursuit(pursuit) => Ok(pursuit.lower_interval(expression, &margins)),
            Self::KolmogorovGabor(model) => model.lower_intervals(expression, coverage),
            _ => {
                let (prediction, columns) = (self.lowering().lower(expression)?[0], expression.inputs());
                Ok(margins
                    .lower(expression, prediction, &columns, |expression, _| expression.sum(0.0, []))
                    .into())
            }
        })
    }

    /// The held-out errors of the first target, for a model that has them.
    pub fn residuals(&self) -> Option<&Residuals> {
        match self {
            Self::Regressor(_) | Self::Cascade(_) | Self::Bezier(_) => None,
            Self::Pursuit(pursuit) => Some(&pursuit.residuals),
            Self::KolmogorovGabor(model) => Some(&model.responses[0].residuals),
            Self::RegressorSearch(search) => Some(&search.residuals),
            Self::CascadeSearch(search) => Some(&search.residuals),
            Self::Stack(stack) => Some(&stack.second_level.residuals),
        }
    }

    /// The intervals that are meant to hold `coverage` of new rows.
    pub fn margins(&self, coverage: f64) -> Result<Margins<'_>> {
        self.residuals().ok_or(Unsupported::NoIntervals)?.intervals().at(coverage)
    }

    /// Writes the lower and the upper end of each row's interval, row by row.
    pub fn intervals_into(&self, x: &Table, coverage: f64, out: Output) -> Result<Notes> {
        let margins = &self.margins(coverage)?;
        match self {
            Self::Pursuit(pursuit) => pursuit.intervals_into(margins, x, out),
            Self::KolmogorovGabor(model) => model.intervals_into(x, coverage, out),
            _ => forward_intervals(self.with_one_latent()?, margins, x, out),
        }
    }

    /// Writes the exact derivative of each row's prediction in each column, row by row.
    pub fn gradient_into(&self, x: &Table, out: Output) -> Result<Notes> {
        match self {
            Self::Pursuit(pursuit) => pursuit.gradient_into(x, out),
            Self::KolmogorovGabor(model) => model.gradient_into(x, out),
            _ => {
                // The prediction checks the rows, and notes those that a band holds.
                let predictor = self.predictor();
                let notes = predictor
                    .predict_into(x, vec![0.0; x.rows() * predictor.outputs()].as_mut_slice().into())?;
                self.expression()?.gradient_into(x, out).map(|_| notes)
            }
        }
    }

    /// The scores of its first degree search, for a model that made one.
    pub fn scores(&self) -> Option<&Scores> {
        match self {
            Self::Regressor(_)
            | Self::Cascade(_)
            | Self::Bezier(_)
            | Self::Pursuit(_)
            | Self::KolmogorovGabor(_) => None,
            Self::RegressorSearch(search) => Some(&search.scores),
            Self::CascadeSearch(search) => search.scores.first(),
            Self::Stack(stack) => stack.selected.first().map(|search| &search.scores),
        }
    }

    fn with_one_latent(&self) -> Result<&dyn Forward> {
        match self {
            Self::Regressor(regressor) | Self::RegressorSearch(RegressorSearch { regressor, .. }) => {
                Ok(regressor)
            }
            Self::Cascade(cascade) | Self::CascadeSearch(CascadeSearch { cascade, .. }) => Ok(cascade),
            Self::Stack(stack) => Ok(&stack.predictor),
            _ => Err(Error::from(Unsupported::NoSingleLatent)),
        }
    }

    /// Each row's standardised latent in the last regressor.
    pub fn latent(&self, x: &Table) -> Result<Vec<f64>> {
        let mut out = vec![0.0; x.rows()];
        run_forward(self.with_one_latent()?, x, out.as_mut_slice().into(), |row_values| row_values.latent)?;
        Ok(out)
    }

    /// The last regressor's prediction at these values of its latent.
    pub fn curve(&self, latent: &[f64]) -> Result<Vec<f64>> {
        let curve = self.with_one_latent()?.last_curve();
        Ok(latent.iter().map(|&u| curve.evaluate(pulp::Scalar::new(), [u], None).bounded[0]).collect())
    }

    /// Whether the sizes of its parts agree, so that using it cannot panic.
    pub(crate) fn is_consistent(&self) -> bool {
        match self {
            Self::Regressor(regressor) => regressor.is_consistent(),
            Self::RegressorSearch(search) => search.is_consistent(),
            Self::Cascade(cascade) => cascade.is_consistent(),
            Self::CascadeSearch(search) => search.is_consistent(),
            Self::Stack(stack) => stack.is_consistent(),
            Self::Bezier(bezier) => bezier.is_consistent(),
            Self::Pursuit(pursuit) => pursuit.is_consistent(),
            Self::KolmogorovGabor(model) => model.is_consistent(),
        }
    }
}
