//! What a fit minimises: a deviance, with its gradient, its curvature and its link.

use serde::{Deserialize, Serialize};

use crate::inputs::TargetDomain;

/// Beyond this size, the exponential of a standardised prediction is held, so that no square overflows.
const LARGEST_EXPONENT: f64 = 100.0;

/// A loss, and with it the link between the model's sum and the mean that it predicts.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Loss {
    /// With no link.
    SquaredError,
    /// For counts and rates, with a log link.
    Poisson,
    /// For positive amounts whose noise is proportional, with a log link.
    Gamma,
}

/// A loss at one row, as a function of the model's sum.
pub struct LossAt {
    pub deviance: f64,
    /// Minus half its derivative. For squared errors, it is the residual.
    pub pull: f64,
    /// Half its expected second derivative.
    pub curvature: f64,
}

impl Loss {
    pub(crate) fn is_log(self) -> bool {
        self != Self::SquaredError
    }

    pub(crate) fn domain(self) -> TargetDomain {
        match self {
            Self::SquaredError => TargetDomain::Any,
            Self::Poisson => TargetDomain::NonNegative("poisson".into()),
            Self::Gamma => TargetDomain::Positive("gamma".into()),
        }
    }

    /// The mean that the model's sum stands for.
    #[inline(always)]
    pub(crate) fn mean(self, sum: f64) -> f64 {
        if self.is_log() { sum.clamp(-LARGEST_EXPONENT, LARGEST_EXPONENT).exp() } else { sum }
    }

    /// How the standard deviation of the noise grows with the mean.
    pub(crate) fn deviation(self, mean: f64) -> f64 {
        match self {
            Self::SquaredError => 1.0,
            Self::Poisson => mean.sqrt(),
            Self::Gamma => mean,
        }
    }

    #[inline(always)]
    pub(crate) fn at(self, sum: f64, target: f64) -> LossAt {
        let mean = self.mean(sum);
        match self {
            Self::SquaredError => {
                LossAt { deviance: (target - mean).powi(2), pull: target - mean, curvature: 1.0 }
            }
            Self::Poisson => {
                let surprise =
                    if target > 0.0 { target * (target.ln() - sum.min(LARGEST_EXPONENT)) } else { 0.0 };
                LossAt { deviance: 2.0 * (surprise - target + mean), pull: target - mean, curvature: mean }
            }
            Self::Gamma => {
                let ratio = target / mean;
                LossAt { deviance: 2.0 * (ratio - ratio.ln() - 1.0), pull: ratio - 1.0, curvature: 1.0 }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pull_and_curvature_are_the_derivatives_of_the_deviance() {
        for loss in [Loss::SquaredError, Loss::Poisson, Loss::Gamma] {
            let slope = |of: &dyn Fn(f64) -> f64| (of(0.3 + 1e-6) - of(0.3 - 1e-6)) / 2e-6;
            assert!((loss.at(0.3, 2.0).pull + slope(&|sum| loss.at(sum, 2.0).deviance) / 2.0).abs() < 1e-8);
            let mean = loss.mean(0.3);
            assert!((loss.at(0.3, mean).curvature + slope(&|sum| loss.at(sum, mean).pull)).abs() < 1e-8);
            assert!(loss.at(0.3, mean).deviance.abs() < 1e-15);
        }
    }
}
