//! Each factorisation, multiplied back at sizes either side of the tiles, vectors and blocks.

use ndarray::{Array1, Array2, ArrayView2, Axis, concatenate, s};

use super::*;
use crate::engine::rows::{Block, scramble};

const ROWS: [usize; 12] = [1, 2, 3, 4, 5, 6, 7, 8, 9, 255, 256, 257];
const WIDTHS: [usize; 15] = [1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 15, 16, 17, 33, 41];

/// Seeded values between -1 and 1.
fn random(rows: usize, width: usize) -> Array2<f64> {
    let value = |(i, j)| scramble((rows << 40 | width << 20 | (i * width + j)) as u64) as i64 as f64;
    Array2::from_shape_fn((rows, width), value) / i64::MAX as f64
}

/// Every shape: as drawn, with a column of zeros, and with a dependent column.
fn matrices() -> impl Iterator<Item = Array2<f64>> {
    itertools::iproduct!(ROWS, WIDTHS, [None, Some(0.0), Some(2.0)]).map(|(rows, width, multiple)| {
        let mut a = random(rows, width);
        if let Some(multiple) = multiple {
            let column = &a.column(0) * multiple;
            a.column_mut(width / 2).assign(&column);
        }
        a
    })
}

fn flat(a: ArrayView2<f64>) -> Vec<f64> {
    a.iter().copied().collect()
}

fn block(a: ArrayView2<f64>) -> Block {
    let mut block = Block::default();
    block.reshape(a.nrows(), a.ncols());
    a.indexed_iter().for_each(|((i, j), &value)| block.column_mut(j)[i] = value);
    block
}

fn gram(a: ArrayView2<f64>) -> Array2<f64> {
    Array2::from_shape_fn((a.ncols(), a.ncols()), |(i, j)| a.rows().into_iter().map(|r| r[i] * r[j]).sum())
}

fn products(a: ArrayView2<f64>) -> CrossProducts {
    let mut products = CrossProducts::zeros(a.ncols());
    products.absorb(&block(a), || None);
    products
}

fn factor(a: ArrayView2<f64>) -> Factor {
    Factor::of_rows(a.ncols(), flat(a))
}

#[track_caller]
fn assert_close(found: &Array2<f64>, expected: &Array2<f64>) {
    let limit = 1e-12 * expected.fold(1.0, |largest, value| value.abs().max(largest));
    assert_eq!(found.dim(), expected.dim());
    assert!((found - expected).iter().all(|error| error.abs() <= limit), "{found}\nis not\n{expected}");
}

#[track_caller]
fn assert_stands_for(factor: &Factor, a: &Array2<f64>) {
    assert_close(&gram(factor.view()), &gram(a.view()));
    let is_upper = factor.view().indexed_iter().all(|((i, j), &value)| i <= j || value == 0.0);
    assert!(factor.height() < factor.width() || (factor.is_triangle() && is_upper));
}

#[test]
fn cross_products_equal_the_plain_sums() {
    for a in matrices() {
        let (expected, once) = (gram(a.view()), products(a.view()));
        let mut four_times = once.clone().times(2.0).plus(&once);
        four_times.absorb(&block(a.view()), || Some(a.as_ptr().cast()));
        assert_close(&Array2::from_shape_fn(expected.dim(), |(i, j)| once.get(i, j)), &expected);
        assert_close(&Array2::from_shape_fn(expected.dim(), |(i, j)| four_times.get(i, j) / 4.0), &expected);
    }
}

#[test]
fn cholesky_multiplies_back_and_allows_a_column_of_zeros() {
    for (rows, width) in itertools::iproduct!(ROWS, WIDTHS).filter(|&(rows, width)| rows > width) {
        let mut a = random(rows, width);
        assert_stands_for(&products(a.view()).cholesky(width).unwrap(), &a);
        a.column_mut(width / 2).fill(0.0);
        assert_stands_for(&products(a.view()).cholesky(width).unwrap(), &a);
    }
}

#[test]
fn cholesky_refuses_dependence_only_among_the_independent_columns() {
    for (width, copy) in itertools::iproduct!(WIDTHS, 1..41).filter(|&(width, copy)| copy < width) {
        // The first pivot is a power of two, so its copy cancels exactly.
        let mut a = random(256, width).mapv(f64::signum);
        let first = a.column(0).to_owned();
        a.column_mut(copy).assign(&first);
        assert!(products(a.view()).cholesky(copy + 1).is_none());
        assert_stands_for(&products(a.view()).cholesky(copy).unwrap(), &a);
    }
}

#[test]
fn the_inverse_of_each_leading_triangle_multiplies_to_the_identity() {
    let triangle = factor(random(257, 41).view());
    for size in 0..=41 {
        let inverse = Array2::from_shape_vec((size, size), triangle.inverse(size)).unwrap();
        assert_close(&triangle.view().slice(s![..size, ..size]).dot(&inverse), &Array2::eye(size));
    }
}

#[test]
fn a_zero_pivot_leaves_its_row_and_column_out_of_the_inverse() {
    for width in WIDTHS {
        let (mut a, mut expected) = (random(255, width), Array2::eye(width));
        a.column_mut(width / 2).fill(0.0);
        expected[[width / 2, width / 2]] = 0.0;
        let triangle = products(a.view()).cholesky(width).unwrap();
        let inverse = Array2::from_shape_vec((width, width), triangle.inverse(width)).unwrap();
        assert_close(&triangle.view().dot(&inverse), &expected);
        assert_close(&inverse.dot(&triangle.view()), &expected);
    }
}

#[test]
fn solve_normal_solves_the_normal_equations() {
    for width in WIDTHS {
        let (a, x) = (random(257, width), random(width, 1));
        let found = factor(a.view()).solve_normal(flat(gram(a.view()).dot(&x).view()));
        assert_close(&Array1::from(found).insert_axis(Axis(1)), &x);
    }
}

#[test]
fn householder_multiplies_back_however_the_rows_arrive() {
    for a in matrices() {
        assert_stands_for(&factor(a.view()), &a);
        for height in [3, 256] {
            let (mut by_blocks, mut by_rows) = (Factor::empty(a.ncols()), Factor::empty(a.ncols()));
            for part in a.axis_chunks_iter(Axis(0), height) {
                by_blocks.absorb(&mut block(part));
                by_rows.absorb_rows(&flat(part));
            }
            assert_stands_for(&by_blocks, &a);
            assert_stands_for(&by_rows, &a);
        }
    }
}

#[test]
fn householder_keeps_a_direction_that_cross_products_lose() {
    let a = ndarray::array![[1.0, 1.0], [1e-10, 0.0], [0.0, 1e-10]];
    assert!(products(a.view()).cholesky(2).is_none());
    assert!((factor(a.view()).row(1)[1].abs() / 1e-10 - 2f64.sqrt()).abs() < 1e-12);
}

#[test]
fn merged_and_selected_factors_stand_for_their_rows() {
    for a in matrices() {
        let (extra, columns) = (random(1, a.ncols()), [a.ncols() - 1, 0]);
        for cut in [0, a.nrows() / 2, a.nrows() - 1] {
            let mut merged = factor(a.slice(s![..cut, ..]));
            merged.merge(factor(a.slice(s![cut.., ..])), &flat(extra.view()));
            assert_stands_for(&merged, &concatenate![Axis(0), a, extra]);
        }
        assert_stands_for(&factor(a.view()).select(&columns), &a.select(Axis(1), &columns));
    }
}

#[test]
fn givens_rotations_multiply_back_even_where_squares_leave_the_range() {
    for (a, scale) in matrices().zip([1.0, 1e-200, 1e200, 1.0].into_iter().cycle()) {
        let (width, unscale) = (a.ncols(), vec![1.0 / scale; a.ncols()]);
        let start = random(width + 1, width);
        let mut triangle = factor(start.view());
        triangle.scale_columns(&vec![scale; width]);
        triangle.rotate_in(flat((&a * scale).view()), width);
        triangle.scale_columns(&unscale);
        assert_stands_for(&triangle, &concatenate![Axis(0), start, a]);
    }
}

#[test]
fn centring_gives_the_weighted_means_and_the_factor_of_the_deviations() {
    for a in matrices() {
        let roots = Array2::from_shape_fn((a.nrows(), 1), |(i, _)| [1.5, 0.0, 0.5, 1.0][i % 4]);
        let weights = &roots * &roots;
        let expected = weights.t().dot(&a) / weights.sum();
        let (means, centred) = factor(concatenate![Axis(1), roots, &a * &roots].view()).centre();
        assert_close(&Array1::from(means).insert_axis(Axis(0)), &expected);
        assert_stands_for(&centred, &((&a - &expected) * &roots));
    }
}

#[test]
fn a_large_triangle_solves_and_inverts_on_both_sides_of_a_strip() {
    for size in [1, 191, 192, 193, 401] {
        let entry = |i: usize, j: usize| (-(i.abs_diff(j) as f64) / 30.0).exp();
        let mut matrix = super::Symmetric::zeros(size);
        (0..size).for_each(|j| (j..size).for_each(|i| *matrix.entry(i, j) = entry(i, j)));
        let triangle = matrix.cholesky().unwrap().unwrap();
        let solved = triangle.solve((0..size).map(|i| f64::from(u8::from(i == size / 2))).collect()).unwrap();
        for i in 0..size {
            let product: f64 = solved.iter().enumerate().map(|(j, value)| entry(i, j) * value).sum();
            assert!((product - f64::from(u8::from(i == size / 2))).abs() < 1e-11);
        }
        let columns = triangle.last_inverse_columns(size - size / 2).unwrap();
        let column = &columns[columns.len() - (size - size / 2)];
        assert!((super::dot(column, column) / solved[size / 2] - 1.0).abs() < 1e-11);
    }
}
