//! The parts of the kernel that read one column each. They are summed over the centres once, at the fit.

use itertools::izip;
use ndarray::aview1;
use serde::{Deserialize, Serialize};

use super::basis::{Basis, NumberBasis, rough_values};
use super::kernel::{ColumnKernel, Kernel};
use super::points::Points;
use crate::engine::linalg::dot;
use crate::models::pursuit::PursuitPredictor;

/// A function of one numeric column. The effects of levels are in the trend.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct MainEffect {
    /// Of the first smooth functions.
    pub coefficients: Vec<f64>,
    /// At each knot, or none.
    pub heights: Vec<f64>,
    pub line: Option<Line>,
}

/// The part of a column's slope that ends with the data: `slope * (value - centre)`, flat beyond the limits.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Line {
    pub centre: f64,
    pub slope: f64,
    pub limits: [f64; 2],
}

impl Line {
    /// Its value and its derivative.
    fn at(&self, value: f64) -> [f64; 2] {
        let held = value.max(self.limits[0]).min(self.limits[1]);
        [self.slope * (held - self.centre), if held == value { self.slope } else { 0.0 }]
    }
}

impl MainEffect {
    /// Its value in each row of `points`, whose own column holds `values`. Given the points' `slopes`, it is
    /// the derivative.
    pub fn evaluate(
        &self,
        (column, first): (&ColumnKernel, usize),
        points: &Points,
        slopes: Option<&Points>,
        values: &[f64],
    ) -> impl Iterator<Item = f64> {
        let up = first + column.basis.smooth_count() + 1;
        values[..points.count].iter().enumerate().map(move |(row, &value)| {
            let smooth: f64 = self
                .coefficients
                .iter()
                .zip(first..)
                .map(|(coefficient, slot)| coefficient * slopes.unwrap_or(points).value(row, slot))
                .sum();
            let smooth = smooth + self.line.map_or(0.0, |line| line.at(value)[usize::from(slopes.is_some())]);
            match &column.basis {
                // A gap has no rank.
                Basis::Number(number) if !self.heights.is_empty() && points.value(row, up) > 0.0 => {
                    smooth + number.along_knots(&self.heights, value)[usize::from(slopes.is_some())]
                }
                _ => smooth,
            }
        })
    }
}

/// The sum over the centres of their duals times the rough kernel, at each knot.
fn rough_at_knots(number: &NumberBasis, [means, ups, downs]: [Vec<f64>; 3], duals: &[f64]) -> Vec<f64> {
    let (mean, mut order): (_, Vec<_>) = (dot(&means, duals), (0..duals.len()).collect());
    order.sort_by(|&a, &b| ups[a].total_cmp(&ups[b]));
    // The kernel is a product of one exponential of each rank, so running sums serve every knot.
    let (mut below, mut above, mut later) = (0.0, dot(&downs, duals), order.into_iter().peekable());
    let at_knot = |&rank: &f64| {
        let [own_mean, up, down] = rough_values(rank)[0];
        while let Some(centre) = later.next_if(|&centre| ups[centre] <= up) {
            (below, above) = (below + duals[centre] * ups[centre], above - duals[centre] * downs[centre]);
        }
        down * below + up * above - own_mean * mean
    };
    number.ranks.iter().map(at_knot).collect()
}

/// Adds to `trend` the linear part and the levels' effects of the kernel with these weighted `centres`, and
/// returns each column's remaining effect. `beyond_data` is given a plain input and its weight within the data,
/// and returns its weight in the trend.
pub fn take_main_effects(
    kernel: &Kernel,
    centres: &Points,
    duals: &[f64],
    trend: &mut PursuitPredictor,
    beyond_data: impl Fn(usize, f64) -> f64,
) -> Vec<MainEffect> {
    let linear = centres.linear().dot(&aview1(duals));
    for (weight, (_, deviation), sum) in izip!(&mut trend.linear, &kernel.linear, &linear) {
        *weight += deviation * sum;
    }
    trend.centre += trend.unit * kernel.constant * linear[kernel.linear.len()];
    let of_column = |(column, first): (&ColumnKernel, usize)| {
        let (rough, slot) =
            (column.main * column.rough + column.main_rough, first + column.basis.smooth_count());
        let number = match &column.basis {
            Basis::Number(number) => number,
            Basis::Levels { column, shares } => {
                let level = trend
                    .levels
                    .iter_mut()
                    .find(|level| level.column == *column)
                    .expect("every column of levels");
                let mean = dot(&centres.values(slot), duals);
                level
                    .effects
                    .iter_mut()
                    .zip(shares)
                    .for_each(|(effect, share)| *effect -= rough * share * mean);
                centres
                    .values(slot + 1)
                    .iter()
                    .zip(duals)
                    .for_each(|(code, dual)| level.effects[*code as usize - 1] += rough * dual);
                return MainEffect::default();
            }
        };
        let sums: Vec<_> =
            (first..).take(column.variances.len()).map(|slot| dot(&centres.values(slot), duals)).collect();
        let mut effect = MainEffect {
            coefficients: sums.iter().map(|sum| column.main * sum).collect(),
            ..MainEffect::default()
        };
        if column.is_rough() {
            effect.heights = rough_at_knots(number, [0, 1, 2].map(|k| centres.values(slot + k)), duals)
                .iter()
                .map(|sum| rough * sum)
                .collect();
        }
        let input = kernel.linear.iter().position(|(warp, _)| warp.column == number.warp.column);
        if let Some(input) = input.filter(|_| !number.means.is_empty()) {
            // The polynomials are flat beyond the data, so the trend must carry the slope of the first.
            let first_degree =
                sums.get(number.gaps.len()).filter(|_| number.warp.bend.is_none()).unwrap_or(&0.0);
            let of_polynomial = (column.main + kernel.product) * first_degree * number.gain * 12f64.sqrt()
                / (number.range[1] - number.range[0]);
            let continued = beyond_data(input, trend.linear[input] + of_polynomial);
            let (plain, moved) =
                (kernel.linear[input].0, std::mem::replace(&mut trend.linear[input], continued) - continued);
            effect.line = Some(Line {
                centre: plain.centre,
                slope: moved * plain.slope,
                limits: number.range.map(|end| number.warp.invert(end).clamp(f64::MIN, f64::MAX)),
            });
        }
        effect
    };
    kernel.with_slots().map(of_column).collect()
}
