//! Finds rows that must be held out together: several readings of one site, which share the values of its
//! continuous features. New rows will have new values, so those readings are no test of each other.

use crate::engine::rows::scramble;

/// A continuous column has at least this many distinct values, and one for this share of the sites.
const CONTINUOUS: (usize, f64) = (20, 0.5);
/// Whole numbers that take this share of those in their range recur by nature, as ages and years do.
const DENSE_INTEGERS: f64 = 0.25;
/// Near-copies differ by this share of the distance between neighbours in evenly spread rows,
const NEAR: f64 = 0.35;
/// and by at most this many standard deviations in any column.
const NEAREST_NEIGHBOURS: f64 = 0.06;
/// Each row is compared with at most this many earlier sites.
const MOST_COMPARED: usize = 128;
/// Near-copies count only if they merge this share of the rows, and hold no more than this share of the
/// target's variance within their sites. Otherwise they are just close neighbours.
const REAL_SITES: (f64, f64) = (0.2, 0.25);

fn distinct(values: &[f64]) -> Vec<f64> {
    let mut values = values.to_vec();
    values.sort_unstable_by(f64::total_cmp);
    values.dedup();
    values
}

/// Each row's site, and the number of sites, where rows within `distance` in every column share one.
fn cluster(columns: &[&[f64]], order: &[(f64, usize)], distance: f64) -> (Vec<usize>, usize) {
    let (mut sites, mut firsts) = (vec![0; order.len()], Vec::<(f64, usize)>::new());
    for &(place, row) in order {
        let candidates = firsts
            .iter()
            .enumerate()
            .rev()
            .take(MOST_COMPARED)
            .take_while(|(_, first)| place - first.0 <= distance);
        let mut near = candidates.filter(|(_, first)| {
            columns.iter().all(|column| (column[row] - column[first.1]).abs() <= distance)
        });
        sites[row] = near.next().map_or(firsts.len(), |(site, _)| site);
        if sites[row] == firsts.len() {
            firsts.push((place, row));
        }
    }
    (sites, firsts.len())
}

/// The share of the variance of `targets` that lies within the sites.
fn share_within(sites: &[usize], count: usize, targets: &[f64]) -> f64 {
    let (mut sums, rows) = (vec![[0.0; 2]; count], targets.len() as f64);
    sites
        .iter()
        .zip(targets)
        .for_each(|(&site, target)| sums[site] = [sums[site][0] + target, sums[site][1] + 1.0]);
    let within: f64 = sites
        .iter()
        .zip(targets)
        .map(|(&site, target)| (target - sums[site][0] / sums[site][1]).powi(2))
        .sum();
    let mean = targets.iter().sum::<f64>() / rows;
    within
        / (rows - count as f64)
        / (targets.iter().map(|target| (target - mean).powi(2)).sum::<f64>() / rows)
}

/// Each row's site, or `None` where no feature is continuous, so that rows recur by nature. `raw` and
/// `standardised` are two forms of the same numeric columns.
pub fn find_sites(raw: &[&[f64]], standardised: &[&[f64]], targets: &[f64]) -> Option<Vec<usize>> {
    let is_indicator = |column: &[f64]| {
        let other = column.iter().find(|&&value| value != column[0]);
        column.iter().all(|value| *value == column[0] || Some(value) == other)
    };
    let (raw, columns): (Vec<&[f64]>, Vec<&[f64]>) =
        raw.iter().zip(standardised).filter(|(raw, _)| !is_indicator(raw)).unzip();
    // Near rows are close along any direction, so sorting along one brings them together.
    let rows = targets.len();
    let mut order: Vec<_> = (0..rows).map(|row| (0.0, row)).collect();
    for (j, column) in columns.iter().enumerate() {
        let weight = (0.5 + scramble(j as u64) as f64 / u64::MAX as f64) / (columns.len() as f64).sqrt();
        order.iter_mut().zip(*column).for_each(|((place, _), value)| *place += weight * value);
    }
    order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    let (exact, count) = cluster(&columns, &order, 0.0);
    let continuous = |least_values: usize| {
        raw.iter().filter(move |column| {
            let values = distinct(column);
            let is_dense = values.len() as f64 >= DENSE_INTEGERS * (values[values.len() - 1] - values[0]);
            values.len() >= least_values && !(is_dense && values.iter().all(|value| value.fract() == 0.0))
        })
    };
    // A few values of one column may be the settings of an experiment. But a design repeats each column's
    // settings, so two columns in which every site has its own value were measured.
    let least_values = CONTINUOUS.0.max((CONTINUOUS.1 * count as f64).ceil() as usize);
    continuous(least_values).next().or_else(|| continuous(count).nth(1))?;
    let distance = (NEAR * (rows as f64).powf(-1.0 / columns.len() as f64)).min(NEAREST_NEIGHBOURS);
    let (near, fewer) = cluster(&columns, &order, distance);
    let are_real = fewer >= CONTINUOUS.0
        && (count - fewer.min(count)) as f64 >= REAL_SITES.0 * rows as f64
        && share_within(&near, fewer, targets) <= REAL_SITES.1;
    Some(if are_real { near } else { exact })
}
