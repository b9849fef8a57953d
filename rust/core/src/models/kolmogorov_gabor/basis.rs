//! The functions of one column from which the polynomial's terms are multiplied together.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::tuning::TUNING;
use crate::engine::linalg::dot;
use crate::inputs::{ColumnEncoding, Encoding, Sample};
use crate::models::pursuit::{InputMap, Warp};
use crate::validation::ramp;

/// The highest degree that a basis can have.
pub const MOST_DEGREE: usize = 16;
/// How fast the rough functions forget their value, per unit of rank. Saved models depend on it.
pub const ROUGH_RATE: f64 = 6.0;

/// Polynomials of a numeric column, indicators of its gaps, and rough functions of its rank.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct NumberBasis {
    pub warp: Warp,
    /// The warped values that become -1 and 1. Beyond them the polynomials are flat.
    pub range: [f64; 2],
    /// The training mean of each Legendre polynomial from degree 1, which is subtracted from it.
    pub means: Vec<f64>,
    /// What the polynomials are multiplied by.
    pub gain: f64,
    /// The encoded column that marks each kind of gap, and the share of the rows that it marks.
    pub gaps: Vec<(usize, f64)>,
    /// Rising values and their ranks, from 0 to 1. There are none where two values leave nothing rough.
    pub knots: Vec<f64>,
    pub ranks: Vec<f64>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Basis {
    Number(NumberBasis),
    /// Each level's share of the rows, divided by the root of the sum of their squares.
    Levels {
        column: usize,
        shares: Vec<f64>,
    },
}

/// For each degree from 1: itself, the two factors of the Legendre polynomials' recurrence, and their norm.
pub static LEGENDRE_STEPS: LazyLock<[[f64; 4]; MOST_DEGREE]> = LazyLock::new(|| {
    std::array::from_fn(|k| k as f64 + 1.0)
        .map(|k| [k, (2.0 * k - 1.0) / k, (k - 1.0) / k, (2.0 * k + 1.0).sqrt()])
});

/// The rough kernel across all ranks, and what its mean at one rank is multiplied by.
pub static ROUGH_CONSTANTS: LazyLock<[f64; 2]> = LazyLock::new(|| {
    let fall = (-ROUGH_RATE).exp();
    [fall, 1.0 / (2.0 * (ROUGH_RATE - 1.0 + fall)).sqrt()]
});

/// The Legendre polynomials from degree 1, each with a mean square of 1, and their slopes.
pub fn legendre(u: f64, degree: usize) -> impl Iterator<Item = [f64; 2]> {
    let (mut lower, mut value, mut slope) = (0.0, 1.0, 0.0);
    LEGENDRE_STEPS[..degree].iter().map(move |&[k, grow, shrink, norm]| {
        (lower, value, slope) = (value, grow * u * value - shrink * lower, u * slope + k * value);
        [norm * value, norm * slope]
    })
}

/// What the rough kernel `exp(-rate |a - b|)` needs of one rank, and the slopes of the same: its mean over
/// all other ranks, divided by the root of the mean of that, and `exp(±rate a)`.
pub fn rough_values(rank: f64) -> [[f64; 3]; 2] {
    let (rate, [fall, gain]) = (ROUGH_RATE, *ROUGH_CONSTANTS);
    let up = (rate * rank).exp();
    let down = 1.0 / up;
    [
        [gain * (2.0 - down - fall * up), up, down],
        [gain * (down - fall * up), up, -down].map(|slope| rate * slope),
    ]
}

impl NumberBasis {
    /// `warp` is the column's own way into the trend. A column that has only gaps to show has none.
    fn new(column: usize, warp: Option<Warp>, gaps: Vec<usize>, sample: &Sample) -> Self {
        let total: f64 = sample.rows.iter().map(|row| row.weight).sum();
        let share = |&gap: &usize| {
            (
                gap,
                sample
                    .column(gap)
                    .iter()
                    .zip(&sample.rows)
                    .map(|(mark, row)| mark * row.weight / total)
                    .sum(),
            )
        };
        let is_present = |&row: &usize| gaps.iter().all(|&gap| sample.column(gap)[row] == 0.0);
        let present = (0..sample.rows.len()).filter(is_present);
        let mut values: Vec<_> =
            present.map(|row| [sample.column(column)[row], sample.rows[row].weight]).collect();
        values.sort_unstable_by(|a, b| a[0].total_cmp(&b[0]));
        let weight: f64 = values.iter().map(|[_, weight]| weight).sum();
        let distinct = values
            .chunk_by(|a, b| a[0] == b[0])
            .map(|same| (same[0][0], same.iter().map(|[_, own]| own / weight).sum::<f64>()));
        let (distinct, shares): (Vec<_>, Vec<_>) = distinct.unzip();
        let mut basis = Self {
            warp: warp.unwrap_or(Warp { column, centre: 0.0, slope: 0.0, bend: None }),
            range: [-1.0, 1.0],
            means: Vec::new(),
            gain: 1.0,
            gaps: gaps.iter().map(share).collect(),
            knots: Vec::new(),
            ranks: Vec::new(),
        };
        let mut warped = vec![0.0; distinct.len()];
        basis.warp.apply(&distinct, &mut warped);
        if warped.first() >= warped.last() {
            return basis;
        }
        // New rows lie about one spacing beyond the ends.
        let (low, high) = (warped[0], warped[warped.len() - 1]);
        let margin = (high - low) * (TUNING.margin + 1.0 / values.len() as f64);
        basis.range = [low - margin, high + margin];
        let (mut means, mut square) = (vec![0.0; TUNING.degree.min(distinct.len() - 1)], 0.0);
        for (&value, share) in warped.iter().zip(&shares) {
            let u = basis.position(value)[0];
            legendre(u, means.len()).zip(&mut means).for_each(|([value, _], mean)| *mean += share * value);
            square += share * 3.0 * u * u;
        }
        // A column that crowds into a part of its range is scaled halfway to a spread of 1.
        basis.gain = (square - means[0] * means[0]).max(TUNING.least_spread.powi(2)).powf(-0.25);
        basis.means = means;
        if distinct.len() > 2 {
            let (mut below, step) =
                (0.0, if distinct.len() > TUNING.knots { 1.0 / TUNING.knots as f64 } else { 0.0 });
            for (i, (&value, share)) in distinct.iter().zip(&shares).enumerate() {
                let rank = below + share / 2.0;
                if i + 1 == distinct.len() || basis.ranks.last().is_none_or(|last| rank - last >= step) {
                    basis.knots.push(value);
                    basis.ranks.push(rank);
                }
                below += share;
            }
        }
        basis
    }

    /// The place of a warped value in the range, from -1 to 1, and the slope of that.
    pub fn position(&self, warped: f64) -> [f64; 2] {
        let slope = 2.0 / (self.range[1] - self.range[0]);
        let u = (warped - self.range[0]) * slope - 1.0;
        [u.clamp(-1.0, 1.0), if u.abs() < 1.0 { slope } else { 0.0 }]
    }

    /// The broken line through `heights` at the knots, and its slope to the right of `value`.
    pub fn along_knots(&self, heights: &[f64], value: f64) -> [f64; 2] {
        match self.knots.partition_point(|&knot| knot <= value) {
            0 => [heights[0], 0.0],
            i if i == heights.len() => [heights[i - 1], 0.0],
            i => {
                let (low, high, rise) = (self.knots[i - 1], self.knots[i], heights[i] - heights[i - 1]);
                [heights[i - 1] + rise * ramp(value, low, high), 0.5 * rise / (0.5 * high - 0.5 * low)]
            }
        }
    }
}

impl Basis {
    /// The basis of one of the caller's columns, unless it is the same in every row.
    pub fn new(column: usize, inputs: &InputMap, warp: Option<Warp>, sample: &Sample) -> Option<Self> {
        match &inputs.encoding.columns[column] {
            ColumnEncoding::Ignored => None,
            ColumnEncoding::Levels(levels) => {
                let mut shares = vec![0.0; levels.unseen() + 1];
                let heaviest = sample.rows.iter().map(|row| row.weight).fold(0.0, f64::max);
                sample
                    .column(column)
                    .iter()
                    .zip(&sample.rows)
                    .for_each(|(&level, row)| shares[level as usize] += row.weight / heaviest);
                let length = dot(&shares, &shares).sqrt();
                Some(Self::Levels { column, shares: shares.iter().map(|share| share / length).collect() })
            }
            ColumnEncoding::Number(_) => {
                let sources = inputs.encoding.sources().into_iter().enumerate().skip(inputs.encoding.width());
                let gaps = sources.filter(|&(_, source)| source == column).map(|(gap, _)| gap).collect();
                Some(Self::Number(NumberBasis::new(column, warp, gaps, sample)))
                    .filter(|basis| basis.smooth_count() > 0)
            }
        }
    }

    /// The caller's column.
    pub fn column(&self) -> usize {
        match self {
            Self::Number(number) => number.warp.column,
            Self::Levels { column, .. } => *column,
        }
    }

    /// The encoded columns that it reads.
    pub fn encoded_columns(&self) -> impl Iterator<Item = usize> {
        self.gaps().iter().map(|&(gap, _)| gap).chain([self.column()])
    }

    pub fn gaps(&self) -> &[(usize, f64)] {
        if let Self::Number(number) = self { &number.gaps } else { &[] }
    }

    /// The number of functions that have a variance of their own: the gaps' and then the degrees'.
    pub fn smooth_count(&self) -> usize {
        if let Self::Number(number) = self { number.gaps.len() + number.means.len() } else { 0 }
    }

    /// The number of values that the rough kernel needs of a row. The first is always its mean there.
    pub fn rough_count(&self) -> usize {
        match self {
            Self::Number(number) if number.knots.is_empty() => 0,
            Self::Number(_) => 3,
            Self::Levels { .. } => 2,
        }
    }

    /// Gives `write` a row, a slot and its value, for each of `count` rows of the encoded columns. With
    /// `SLOPES` it gives their derivatives. Values of 0 may be left out.
    pub fn evaluate<'a, const SLOPES: bool>(
        &self,
        columns: impl Fn(usize) -> &'a [f64],
        count: usize,
        mut write: impl FnMut(usize, usize, f64),
    ) {
        let (values, part) = (&columns(self.column())[..count], usize::from(SLOPES));
        let number = match self {
            Self::Number(number) => number,
            Self::Levels { .. } if SLOPES => return,
            Self::Levels { shares, .. } => {
                for (row, &level) in values.iter().enumerate() {
                    write(row, 0, shares[level as usize]);
                    // No level has the code 0, which is that of padding.
                    write(row, 1, level + 1.0);
                }
                return;
            }
        };
        let (mut warped, first) = (vec![0.0; count], number.gaps.len());
        number.warp.apply(values, &mut warped);
        for (row, (&value, &warped)) in values.iter().zip(&warped).enumerate() {
            let mut is_gap = false;
            for (slot, &(gap, share)) in number.gaps.iter().enumerate() {
                is_gap |= columns(gap)[row] != 0.0;
                write(row, slot, if SLOPES { 0.0 } else { 2.0 * (columns(gap)[row] - share) });
            }
            if is_gap {
                continue;
            }
            let [u, slope] = number.position(warped);
            let gain = number.gain * if SLOPES { slope * number.warp.derivative(value) } else { 1.0 };
            for (k, (polynomial, mean)) in legendre(u, number.means.len()).zip(&number.means).enumerate() {
                write(row, first + k, gain * if SLOPES { polynomial[1] } else { polynomial[0] - mean });
            }
            if !number.knots.is_empty() {
                let [rank, slope] = number.along_knots(&number.ranks, value);
                for (k, value) in rough_values(rank)[part].into_iter().enumerate() {
                    write(row, first + number.means.len() + k, if SLOPES { slope * value } else { value });
                }
            }
        }
    }

    /// Whether it can read rows of `encoding` without a panic.
    pub fn is_consistent(&self, encoding: &Encoding, encoded_width: usize) -> bool {
        match (self, encoding.columns.get(self.column())) {
            (Self::Levels { shares, .. }, Some(ColumnEncoding::Levels(levels))) => {
                shares.len() == levels.unseen() + 1
            }
            (Self::Number(number), Some(ColumnEncoding::Number(_))) => {
                number.means.len() <= MOST_DEGREE
                    && number.knots.len() == number.ranks.len()
                    && number.gaps.iter().all(|&(gap, _)| gap < encoded_width)
            }
            _ => false,
        }
    }
}
