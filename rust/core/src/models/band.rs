//! The band around the training targets to which predictions are held.

use crate::engine::summary::ColumnStats;

/// The band's margin, as a share of the target's range, for a fit that explains nothing.
pub const BAND_MARGIN: f64 = 0.1;

/// A clamp that moves a value by less than this share of its distance from the centre is rounding,
/// or the default ridge's shrinkage.
pub const NEGLIGIBLE_MOVE: f64 = 1e-8;

/// What is known of a fit's error on its training rows.
pub enum Closeness {
    /// The rows are too few for a good fit to prove anything.
    Unproven,
    /// The error is rounding.
    Exact,
    /// The target's spread over the error: `1 / √(1 - R²)`.
    Ratio(f64),
}

impl Closeness {
    /// Whether `count` rows of total `weight` are too few to judge a fit of `rank` coefficients by.
    pub fn is_unproven(count: usize, weight: f64, rank: usize) -> bool {
        weight.max(count as f64) <= 2.0 * rank as f64
    }
}

/// The training range, widened the more the better the fit is. An exact fit has no band.
pub fn band(target: &ColumnStats, closeness: Closeness) -> Option<[f64; 2]> {
    let least = BAND_MARGIN * (target.high - target.low);
    let margin = match closeness {
        _ if target.is_constant() => 0.0,
        Closeness::Unproven => least,
        Closeness::Exact => return None,
        Closeness::Ratio(ratio) => least * ratio,
    };
    Some([target.low - margin, target.high + margin]).filter(|[low, high]| (high - low).is_finite())
}
