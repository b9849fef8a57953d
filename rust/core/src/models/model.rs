//! Any fitted model, as one value.

use crate::engine::predict::{Notes, Output, Predict};
use crate::engine::rows::Table;
use crate::errors::{Error, GroupError, Result, Unsupported};
use crate::expression::{Expression, Lower, Value};
use crate::inputs::Encoding;
use crate::models::bezier::Bezier;
use crate::models::grouped::Grouped;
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
    Grouped(Grouped<Model>),
}

impl Predict for Model {
    fn width(&self) -> usize {
        self.predictor().width()
    }

    fn outputs(&self) -> usize {
        self.predictor().outputs()
    }

    fn predict_into(&self, x: &Table, out: Output) -> Result<Notes> {
        self.predictor().predict_into(x, out)
    }
}

impl Predict for Grouped<Model> {
    fn width(&self) -> usize {
        self.width
    }

    fn predict_into(&self, x: &Table, out: Output) -> Result<Notes> {
        self.map_groups(x, 1, out, |model, x, out| model.predict_into(x, out.into()))
    }
}

impl Lower for Grouped<Model> {
    fn lower(&self, expression: &mut Expression) -> Result<Vec<Value>> {
        let prediction = self.lower_regressors(expression, |model| match model {
            Model::Regressor(regressor) | Model::RegressorSearch(RegressorSearch { regressor, .. }) => {
                Some(&regressor.predictor)
            }
            _ => None,
        });
        Ok(vec![prediction?])
    }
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
            Self::Grouped(grouped) => grouped,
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

    /// For a model that takes more than numbers, how each column is read. See [`Encoding::kinds`].
    pub fn column_kinds(&self) -> Option<Vec<&'static str>> {
        let Self::Grouped(grouped) = self else { return self.encoding().map(Encoding::kinds) };
        let (features, mut kinds) = (grouped.features(), vec!["levels"; grouped.width]);
        let takes_raw = grouped.models().next()?.encoding().is_some();
        features.iter().for_each(|&j| kinds[j] = if takes_raw { "ignored" } else { "number" });
        for encoding in grouped.models().map_while(Self::encoding) {
            features
                .iter()
                .zip(encoding.kinds())
                .filter(|(_, kind)| *kind != "ignored")
                .for_each(|(&j, kind)| kinds[j] = kind);
        }
        Some(kinds)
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
            Self::Grouped(grouped) => grouped,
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
            Self::Grouped(_) => Err(GroupError::NotRegressors.into()),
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

    /// The held-out errors of the first target or group, for a model that has them.
    pub fn residuals(&self) -> Option<&Residuals> {
        match self {
            Self::Regressor(_) | Self::Cascade(_) | Self::Bezier(_) => None,
            Self::Pursuit(pursuit) => Some(&pursuit.residuals),
            Self::KolmogorovGabor(model) => Some(&model.responses[0].residuals),
            Self::Grouped(grouped) => grouped.models().next()?.residuals(),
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
            Self::Grouped(grouped) => {
                grouped.map_groups(x, 2, out, |model, x, out| model.intervals_into(x, coverage, out.into()))
            }
            _ => forward_intervals(self.with_one_latent()?, margins, x, out),
        }
    }

    /// Writes the exact derivative of each row's prediction in each column, row by row.
    pub fn gradient_into(&self, x: &Table, out: Output) -> Result<Notes> {
        match self {
            Self::Pursuit(pursuit) => pursuit.gradient_into(x, out),
            Self::KolmogorovGabor(model) => model.gradient_into(x, out),
            Self::Grouped(grouped) => {
                let features = grouped.features();
                grouped.map_groups(x, grouped.width, out, |model, x, out| {
                    let mut slopes = vec![0.0; x.rows() * x.width()];
                    let notes = model.gradient_into(x, slopes.as_mut_slice().into())?;
                    for (out, slopes) in
                        out.chunks_exact_mut(grouped.width).zip(slopes.chunks_exact(x.width()))
                    {
                        features.iter().zip(slopes).for_each(|(&j, slope)| out[j] = *slope);
                    }
                    Ok(notes)
                })
            }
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
            Self::Grouped(grouped) => grouped.models().next()?.scores(),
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
            Self::Grouped(grouped) => {
                let kind = grouped.models().next().map(std::mem::discriminant);
                grouped.is_consistent(|model, width| {
                    let is_alike =
                        Some(std::mem::discriminant(model)) == kind && !matches!(model, Self::Grouped(_));
                    is_alike && (model.width(), model.outputs()) == (width, 1)
                })
            }
        }
    }
}
