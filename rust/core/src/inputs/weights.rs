//! Which rows are too light to count, and how much the heaviest may weigh.

/// A row counts as absent if it is lighter than this share of the row at this rank.
const NEGLIGIBLE: (f64, usize) = (1e-6, 4);
/// No row weighs more than this multiple of the row at this rank, so that a few rows never become the
/// whole sample.
const HEAVIEST: (f64, usize) = (10.0, 20);

/// The weight at `rank` from the heaviest, or at a quarter of the rows if that is lower.
fn weight_at(weights: &mut [f64], rank: usize) -> f64 {
    *weights.select_nth_unstable_by(rank.min(weights.len() / 4), |a, b| b.total_cmp(a)).1
}

/// The least weight that counts, and the most that one row counts for. There must be a row.
pub fn weight_limits(mut weights: Vec<f64>) -> [f64; 2] {
    let lightest = NEGLIGIBLE.0 * weight_at(&mut weights, NEGLIGIBLE.1);
    weights.retain(|&weight| weight >= lightest);
    [lightest, (HEAVIEST.0 * weight_at(&mut weights, HEAVIEST.1)).min(f64::MAX)]
}
