//! How far to go from a safe fit towards a bolder one.

use super::training::Training;
use super::tuning::TUNING;

/// The shares that are tried, in this many equal parts.
const SHARES_TRIED: u32 = 20;

/// The share of the way that the two fits' held-out sums support, less `caution` standard errors.
pub fn supported_share(training: &Training, safer: &[f64], bolder: &[f64], caution: f64) -> f64 {
    let rows = || training.working().zip(safer.iter().zip(bolder));
    let at = |share: f64, target: f64, (safer, bolder): (&f64, &f64)| {
        training.loss.at(safer + share * (bolder - safer), target)
    };
    // A row on which either fit is wild must not decide for all the others.
    let most = (2.0 * training.limit).max(training.error(safer, f64::INFINITY).sqrt()).powi(2);
    let error = |share: f64| {
        rows()
            .map(|((target, weight), sums)| weight * at(share, target, sums).deviance.min(most))
            .sum::<f64>()
    };
    let shares = (0..=SHARES_TRIED).map(|part| f64::from(part) / f64::from(SHARES_TRIED));
    let best = shares
        .map(|share| (error(share), share))
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .map_or(0.0, |best| best.1);
    let (mut scatter, mut curvature) = (0.0, 0.0);
    for ((target, weight), sums) in
        rows().filter(|((target, _), sums)| at(best, *target, *sums).deviance < most)
    {
        let (loss, gap) = (at(best, target, sums), sums.1 - sums.0);
        scatter += (weight * loss.pull * gap).powi(2) / weight.max(1.0);
        curvature += weight * loss.curvature * gap * gap;
    }
    let cautious = if curvature > 0.0 { best - caution * scatter.sqrt() / curvature } else { 0.0 };
    (cautious / TUNING.whole_share).clamp(0.0, 1.0)
}

/// A caution that grows as the rows get fewer, since a standard error is then itself uncertain.
pub fn caution_on_few_rows(training: &Training) -> f64 {
    TUNING.caution + TUNING.small_caution / training.observations().sqrt()
}
