//! Cross-products, Cholesky factors and inverses of many columns, for which OpenBLAS beats our own kernels.
//!
//! A row-major upper triangle is OpenBLAS's column-major lower one. These routes give up where the general
//! ones have special cases, such as a column of zeros.

use ndarray::{ArrayViewMut2, ShapeBuilder, s};

use super::lapack::load_lapack;
use super::symmetric::{STRIP_COLUMNS, Symmetric, add_to_strip};
use crate::engine::rows::Block;
use crate::engine::runtime;

/// From this many columns, OpenBLAS is clearly quicker.
const LEAST_WIDTH: usize = 700;

/// Whether matrices of this width take these routes, which share each step among the threads.
pub fn is_wide(width: usize) -> bool {
    width >= LEAST_WIDTH && load_lapack().is_ok()
}

/// Runs `work` on each strip of a square matrix, and gives it the strip's first row.
fn for_each_strip(
    values: &mut [f64],
    width: usize,
    depth: usize,
    work: impl Fn(usize, ArrayViewMut2<f64>) + Sync,
) {
    let mut strips: Vec<_> =
        (0..).step_by(STRIP_COLUMNS).zip(values.chunks_mut(STRIP_COLUMNS * width)).collect();
    runtime::map_mut(&mut strips, STRIP_COLUMNS * width * depth, |(start, values)| {
        let strip = ArrayViewMut2::from_shape((width, values.len() / width).f(), values).expect("whole rows");
        work(*start, strip.slice_move(s![*start.., ..]))
    });
}

/// Adds the cross-products of the first `width` columns of `block`.
pub fn add_products(values: &mut [f64], width: usize, block: &Block) {
    let rows = block.view(block.len());
    for_each_strip(values, width, block.len(), |start, strip| {
        add_to_strip(strip, 1.0, rows.slice(s![.., start..width]).t()).expect("OpenBLAS has loaded")
    });
}

/// Replaces cross-products by their factor, if every pivot's square is over `least_share` of its column's.
pub fn factorise(values: &mut [f64], width: usize, least_share: f64) -> bool {
    let Ok(Some(triangle)) = Symmetric::from_columns(width, |i| &values[i * width..][i..width]).cholesky()
    else {
        return false;
    };
    let is_clear = (0..width).all(|i| triangle.column(i)[0].powi(2) > least_share * values[i * width + i]);
    for (i, row) in values.chunks_exact_mut(width).enumerate().filter(|_| is_clear) {
        row[..i].fill(0.0);
        row[i..].copy_from_slice(triangle.column(i));
    }
    is_clear
}

/// Fills a matrix of zeros with the inverse of a triangle that has no zero pivot, given its rows from the diagonal.
pub fn invert<'a>(inverse: &mut [f64], size: usize, row: impl Fn(usize) -> &'a [f64] + Sync) {
    let triangle = Symmetric::from_columns(size, row).into_triangle();
    for_each_strip(inverse, size, size, |_, mut strip| {
        // See `CrossProducts::zeros`.
        strip.fill(0.0);
        strip.diag_mut().fill(1.0);
        triangle.forward(strip).expect("OpenBLAS has loaded")
    });
}
