//! From free parameters to the kernel's variances, and what is believed of them before the data.
//!
//! Each logarithm of a variance is a part that all columns share, a deviation for its column, and for a degree
//! a deviation of its own. So a few rows settle what is shared, and more rows tell the columns apart.

use std::iter::repeat_n;

use itertools::izip;

use super::evidence::{Evidence, Variances};
use super::kernel::{ColumnKernel, Kernel};
use super::observations::NoiseVariances;
use super::points::Points;
use super::tuning::TUNING;
use crate::engine::descent::Point;
use crate::engine::linalg::dot;

/// The places of the shared parameters. Those up to `MAIN_ROUGH` also have a deviation for each column.
const SIZE: usize = 0;
const DECAY: usize = 1;
const ROUGH: usize = 2;
const MAIN: usize = 3;
const MAIN_ROUGH: usize = 4;
const AMPLITUDE: usize = 5;
const LINEAR: usize = 6;
const READING: usize = 7;
const SITE: usize = 8;
const PER_COLUMN: usize = MAIN_ROUGH + 1;
const SHARED: usize = SITE + 1;

/// Logarithms are held to this size, so that no variance overflows.
const LARGEST_LOGARITHM: f64 = 60.0;

fn variance(logarithm: f64) -> f64 {
    logarithm.clamp(-LARGEST_LOGARITHM, LARGEST_LOGARITHM).exp()
}

/// What one column's variances are made from.
struct ColumnPrior {
    /// The place of its first parameter.
    first: usize,
    /// The degree less 1, and the mean square, of each smooth function. A gap's counts as linear.
    degrees: Vec<f64>,
    squares: Vec<f64>,
    rough_square: f64,
}

pub struct Hyperprior {
    /// Its linear part has the variances of the linear stage, and the rest has none yet.
    kernel: Kernel,
    columns: Vec<ColumnPrior>,
    has_sites: bool,
    pub means: Vec<f64>,
    precisions: Vec<f64>,
    /// About how sharply the data settle each parameter.
    curvatures: Vec<f64>,
}

impl Hyperprior {
    /// `points` are typical rows, and `unexplained` is the variance that the linear stage leaves. The
    /// evidence often has one peak at a smooth kernel and one at a rough one, and `is_rough` starts near that.
    pub fn new(kernel: Kernel, points: &Points, unexplained: f64, has_sites: bool, is_rough: bool) -> Self {
        let few = -(kernel.columns.len().max(1) as f64).ln();
        let ([rough, main_rough], mut beliefs) =
            (if is_rough { TUNING.rough } else { TUNING.smooth_rough }, vec![[0.0; 2]; SHARED]);
        beliefs[SIZE] = [few + TUNING.size[0], TUNING.size[1]];
        beliefs[DECAY] = [TUNING.decay[0].ln(), TUNING.decay[1]];
        beliefs[ROUGH] = [few + rough, TUNING.rough_deviation];
        beliefs[MAIN] = TUNING.main;
        beliefs[MAIN_ROUGH] = [few + main_rough, TUNING.rough_deviation];
        beliefs[AMPLITUDE] = [0.0, TUNING.amplitude_deviation];
        beliefs[LINEAR] = [TUNING.linear[0] - unexplained.ln(), TUNING.linear[1]];
        beliefs[READING] = TUNING.noise;
        beliefs[SITE] = TUNING.noise;
        let mut curvatures = TUNING.shared_curvatures.to_vec();
        let mean =
            |term: &dyn Fn(usize) -> f64| (0..points.count).map(term).sum::<f64>() / points.count as f64;
        let mut columns = Vec::new();
        for (ColumnKernel { basis, .. }, slot) in kernel.with_slots() {
            let (count, rough) = (basis.smooth_count(), slot + basis.smooth_count());
            let own_rough = |row: usize| {
                f64::from(u8::from(points.value(row, rough + 1) > 0.0)) - points.value(row, rough).powi(2)
            };
            columns.push(ColumnPrior {
                first: beliefs.len(),
                degrees: (0..count).map(|k| k.saturating_sub(basis.gaps().len()) as f64).collect(),
                squares: (slot..rough).map(|slot| mean(&|row| points.value(row, slot).powi(2))).collect(),
                rough_square: if basis.rough_count() > 0 { mean(&own_rough).max(0.0) } else { 0.0 },
            });
            let deviations =
                TUNING.column_deviations.into_iter().chain(repeat_n(TUNING.degree_deviation, count));
            beliefs.extend(deviations.map(|deviation| [0.0, deviation]));
            curvatures
                .extend(TUNING.column_curvatures.into_iter().chain(repeat_n(TUNING.degree_curvature, count)));
        }
        let (means, precisions) = beliefs.iter().map(|[mean, deviation]| (*mean, deviation.powi(-2))).unzip();
        Self { kernel, columns, has_sites, means, precisions, curvatures }
    }

    /// An estimate of the inverse curvature of the objective, applied to `pull`.
    pub fn steer(&self, pull: &[f64]) -> Vec<f64> {
        izip!(pull, &self.precisions, &self.curvatures)
            .map(|(pull, precision, curvature)| pull / (precision + curvature))
            .collect()
    }

    /// `parameters`, with those that switch functions off moved back to the prior's mean. A tiny variance has no
    /// slope, so what few rows could not see would otherwise stay off when more rows can.
    pub fn revived(&self, parameters: &[f64]) -> Vec<f64> {
        let mut revived = parameters.to_vec();
        for first in self.columns.iter().map(|column| column.first).chain([0]) {
            for (place, sign) in [(SIZE, 1.0), (DECAY, -1.0), (ROUGH, 1.0), (MAIN_ROUGH, 1.0)] {
                let lack = sign * (self.means[first + place] - parameters[first + place]);
                revived[first + place] += sign * lack.max(0.0);
            }
        }
        revived
    }

    /// The mean of a column's factor, less 1, over pairs of a row with itself.
    fn trace(prior: &ColumnPrior, column: &ColumnKernel) -> f64 {
        dot(&column.variances, &prior.squares) + column.rough * prior.rough_square
    }

    /// The same for the whole product, by which it is divided.
    fn norm(&self, kernel: &Kernel) -> f64 {
        let traces = self
            .columns
            .iter()
            .zip(&kernel.columns)
            .map(|(prior, column)| Self::trace(prior, column).ln_1p());
        traces.sum::<f64>().exp_m1().max(f64::MIN_POSITIVE)
    }

    /// The variances at these parameters. Any that adds less than `negligible` times the noise is switched off.
    pub fn variances(&self, parameters: &[f64], negligible: f64) -> Variances {
        let (mut kernel, amplitude) = (self.kernel.clone(), variance(parameters[AMPLITUDE]));
        for (column, prior) in kernel.columns.iter_mut().zip(&self.columns) {
            let (own, has_rough) = (
                |place: usize| parameters[place] + parameters[prior.first + place],
                column.basis.rough_count() > 0,
            );
            let of_degree = |(degree, deviation): (&f64, &f64)| {
                variance(own(SIZE) - variance(own(DECAY)) * degree + deviation)
            };
            column.variances =
                prior.degrees.iter().zip(&parameters[prior.first + PER_COLUMN..]).map(of_degree).collect();
            column.main = variance(own(MAIN));
            if has_rough {
                (column.rough, column.main_rough) =
                    (variance(own(ROUGH)), amplitude * variance(own(MAIN_ROUGH)));
            }
        }
        let site = if self.has_sites { variance(parameters[SITE]) } else { 0.0 };
        let noise = NoiseVariances { reading: variance(parameters[READING]), site };
        let (norm, least) = (self.norm(&kernel), negligible * (noise.reading + site));
        kernel.product = amplitude / norm;
        for (column, prior) in kernel.columns.iter_mut().zip(&self.columns) {
            column.main *= kernel.product;
            let reach = column.main + kernel.product * (norm + 1.0) / (1.0 + Self::trace(prior, column));
            let kept = column
                .variances
                .iter()
                .zip(&prior.squares)
                .rposition(|(variance, square)| reach * variance * square >= least);
            column.variances.truncate(kept.map_or(0, |last| last + 1));
            column.rough = if reach * column.rough < least { 0.0 } else { column.rough };
            column.main_rough = if column.main_rough < least { 0.0 } else { column.main_rough };
        }
        Variances { kernel, linear: variance(parameters[LINEAR]), noise }
    }

    /// Twice the cost of the evidence and the prior together, for a descent. `variances` are those at `position`.
    pub fn objective(&self, position: Vec<f64>, variances: &Variances, evidence: Option<&Evidence>) -> Point {
        let mut gradient = vec![0.0; position.len()];
        let Some(Evidence { cost, slopes, .. }) = evidence else {
            return Point { position, value: f64::INFINITY, pull: gradient };
        };
        let (kernel, norm) = (&variances.kernel, self.norm(&variances.kernel));
        let of_divided = slopes.product + slopes.columns.iter().map(|column| column.main).sum::<f64>();
        gradient[AMPLITUDE] = of_divided + slopes.columns.iter().map(|column| column.main_rough).sum::<f64>();
        (gradient[LINEAR], gradient[READING], gradient[SITE]) = (slopes.linear, slopes.reading, slopes.site);
        for (prior, column, slopes) in izip!(&self.columns, &kernel.columns, &slopes.columns) {
            let through_norm = -of_divided * (1.0 + 1.0 / norm) / (1.0 + Self::trace(prior, column));
            let of_degrees: Vec<_> = izip!(&slopes.variances, &column.variances, &prior.squares)
                .map(|(slope, variance, square)| slope + through_norm * variance * square)
                .collect();
            let mut own = [0.0; PER_COLUMN];
            own[SIZE] = of_degrees.iter().sum();
            own[DECAY] =
                -variance(position[DECAY] + position[prior.first + DECAY]) * dot(&of_degrees, &prior.degrees);
            own[ROUGH] = slopes.rough + through_norm * column.rough * prior.rough_square;
            (own[MAIN], own[MAIN_ROUGH]) = (slopes.main, slopes.main_rough);
            gradient.iter_mut().zip(own).for_each(|(shared, own)| *shared += own);
            gradient[prior.first..]
                .iter_mut()
                .zip(own.into_iter().chain(of_degrees))
                .for_each(|(slope, own)| *slope = own);
        }
        let mut value = 2.0 * cost;
        for (slope, parameter, mean, precision) in
            izip!(&mut gradient, &position, &self.means, &self.precisions)
        {
            value += precision * (parameter - mean).powi(2);
            *slope = -(*slope + precision * (parameter - mean));
        }
        Point { position, value, pull: gradient }
    }
}
