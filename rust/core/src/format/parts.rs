//! Conversions, in both directions, of the small parts that several models have.

use super::{v1, v2};
use crate::inputs::{ColumnEncoding, LevelEncoding, NumberEncoding};
use crate::models::bezier::{Domain, TargetBand};
use crate::models::kolmogorov_gabor::Line;
use crate::models::networks::Candidate;
use crate::models::pursuit::{LevelEffects, Term, Warp};
use crate::models::regressor::{Curve, Latent, Regressor, RegressorPredictor, Report, Spectrum};
use crate::validation::{Intervals, Noise, NoiseFactor, Residuals, Scores, Scoring};

/// Conversions between a stored struct and a live one whose fields have the same names and types.
macro_rules! same_fields {
    ($stored:path, $live:path: $($field:ident),+) => {
        impl From<$stored> for $live {
            fn from(stored: $stored) -> Self {
                Self { $($field: stored.$field),+ }
            }
        }

        impl From<&$live> for $stored {
            fn from(live: &$live) -> Self {
                Self { $($field: Clone::clone(&live.$field)),+ }
            }
        }
    };
}

same_fields!(v1::Latent, Latent: offset, terms);
same_fields!(v1::Domain, Domain: bounds, in_simplex);
same_fields!(v2::NoiseFactor, NoiseFactor: column, knots, values);
same_fields!(v1::Warp, Warp: column, centre, slope, bend);
same_fields!(v2::Band, TargetBand: limits, intercept, slopes);
same_fields!(v2::Line, Line: centre, slope, limits);
same_fields!(v2::Term, Term: inputs, weights, bias, coefficients);
same_fields!(v2::LevelEffects, LevelEffects: column, effects, slots, shifts);

/// Converts every item of a list.
pub fn each<A, B: From<A>>(items: impl IntoIterator<Item = A>) -> Vec<B> {
    items.into_iter().map(B::from).collect()
}

impl From<&RegressorPredictor> for v1::Predictor {
    fn from(RegressorPredictor { latent, curve }: &RegressorPredictor) -> Self {
        let Curve { centre, unit, ref coefficients, slope, band, .. } = *curve;
        Self {
            latent: latent.into(),
            curve: v1::Curve { centre, unit, coefficients: coefficients.clone(), slope, band },
        }
    }
}

impl From<(v1::Predictor, v1::Report)> for Regressor {
    fn from((predictor, report): (v1::Predictor, v1::Report)) -> Self {
        let v1::Curve { centre, unit, coefficients, slope, band } = predictor.curve;
        let curve = Curve { centre, unit, coefficients, slope, band, rank: report.rank_latent };
        let report = Report {
            beta: report.beta,
            intercept_1: report.intercept_1,
            latent_mean: report.latent_mean,
            latent_scale: report.latent_scale,
            alpha: report.alpha,
            intercept_2: report.intercept_2,
            rank: report.rank,
            rank_latent: report.rank_latent,
            singular_values: Spectrum::known(report.singular_values),
            singular_values_latent: Spectrum::known(report.singular_values_latent),
        };
        Self { predictor: RegressorPredictor { latent: predictor.latent.into(), curve }, report }
    }
}

impl From<&Report> for v1::Report {
    fn from(report: &Report) -> Self {
        Self {
            beta: report.beta.clone(),
            intercept_1: report.intercept_1,
            latent_mean: report.latent_mean,
            latent_scale: report.latent_scale,
            alpha: report.alpha.clone(),
            intercept_2: report.intercept_2,
            rank: report.rank,
            rank_latent: report.rank_latent,
            singular_values: report.singular_values.values().to_vec(),
            singular_values_latent: report.singular_values_latent.values().to_vec(),
        }
    }
}

impl From<v1::Scores> for Scores {
    fn from(v1::Scores { scoring, unit, folds, losses, selected_degree }: v1::Scores) -> Self {
        let scoring = match scoring {
            v1::Scoring::NegMeanSquaredError => Scoring::NegMeanSquaredError,
            v1::Scoring::NegRootMeanSquaredError => Scoring::NegRootMeanSquaredError,
            v1::Scoring::NegMeanAbsoluteError => Scoring::NegMeanAbsoluteError,
            v1::Scoring::R2 => Scoring::R2,
        };
        Self { scoring, unit, folds, losses, selected_degree }
    }
}

impl From<&Scores> for v1::Scores {
    fn from(&Scores { scoring, unit, folds, ref losses, selected_degree }: &Scores) -> Self {
        let scoring = match scoring {
            Scoring::NegMeanSquaredError => v1::Scoring::NegMeanSquaredError,
            Scoring::NegRootMeanSquaredError => v1::Scoring::NegRootMeanSquaredError,
            Scoring::NegMeanAbsoluteError => v1::Scoring::NegMeanAbsoluteError,
            Scoring::R2 => v1::Scoring::R2,
        };
        Self { scoring, unit, folds, losses: losses.clone(), selected_degree }
    }
}

impl From<v1::Candidate> for Candidate {
    fn from(v1::Candidate { combination, degree, losses }: v1::Candidate) -> Self {
        Self { combination: combination.into(), degree, losses }
    }
}

impl From<&Candidate> for v1::Candidate {
    fn from(Candidate { combination, degree, losses }: &Candidate) -> Self {
        Self { combination: combination.to_vec(), degree: *degree, losses: losses.clone() }
    }
}

impl From<v2::Noise> for Noise {
    fn from(v2::Noise { factors, limits }: v2::Noise) -> Self {
        Self { factors: each(factors), limits }
    }
}

impl From<&Noise> for v2::Noise {
    fn from(Noise { factors, limits }: &Noise) -> Self {
        Self { factors: each(factors), limits: *limits }
    }
}

impl From<v2::Intervals> for Residuals {
    fn from(
        v2::Intervals { quantiles, observations, tail, noise, sides, stops_at_zero }: v2::Intervals,
    ) -> Self {
        let observations = observations.unwrap_or(f64::INFINITY);
        Intervals {
            quantiles,
            observations,
            tail,
            noise: noise.into(),
            sides: sides.map(Noise::from),
            stops_at_zero,
        }
        .into()
    }
}

impl From<&Residuals> for v2::Intervals {
    fn from(residuals: &Residuals) -> Self {
        let Intervals { quantiles, observations, tail, noise, sides, stops_at_zero } = residuals.intervals();
        Self {
            quantiles: quantiles.clone(),
            observations: observations.is_finite().then_some(*observations),
            tail: *tail,
            noise: noise.into(),
            sides: sides.each_ref().map(v2::Noise::from),
            stops_at_zero: *stops_at_zero,
        }
    }
}

impl From<&v2::Column> for ColumnEncoding {
    fn from(column: &v2::Column) -> Self {
        match *column {
            v2::Column::Ignored => Self::Ignored,
            v2::Column::Number { is_time, has_gaps, ref codes, fill, range } => {
                Self::Number(NumberEncoding { is_time, has_gaps, codes: codes.clone(), fill, range })
            }
            v2::Column::Levels { ref texts, has_gaps, rare_share } => {
                Self::Levels(LevelEncoding { texts: texts.clone().into(), has_gaps, rare_share })
            }
        }
    }
}

impl From<&ColumnEncoding> for v2::Column {
    fn from(column: &ColumnEncoding) -> Self {
        match *column {
            ColumnEncoding::Ignored => Self::Ignored,
            ColumnEncoding::Number(NumberEncoding { is_time, has_gaps, ref codes, fill, range }) => {
                Self::Number { is_time, has_gaps, codes: codes.clone(), fill, range }
            }
            ColumnEncoding::Levels(LevelEncoding { ref texts, has_gaps, rare_share }) => {
                Self::Levels { texts: texts.to_vec(), has_gaps, rare_share }
            }
        }
    }
}
