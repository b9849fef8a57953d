//! Products and triangles of large matrices, from OpenBLAS. Every matrix is column-major.

use std::ffi::c_int;

use ndarray::{ArrayRef2, ArrayView2, ArrayViewMut2, Axis, aview_mut1};

use super::lapack::with_routines;
use crate::errors::Result;

// The values of CBLAS's enums.
const COLUMN_MAJOR: c_int = 102;
const PLAIN: c_int = 111;
const TRANSPOSED: c_int = 112;
const LOWER: c_int = 122;
const NON_UNIT: c_int = 131;
const LEFT: c_int = 141;
const RIGHT: c_int = 142;

/// Whether a view is a column-major matrix or the transpose of one, and the distance between its columns.
fn storage(matrix: &ArrayRef2<f64>) -> (c_int, c_int) {
    let ((rows, columns), strides) = (matrix.dim(), matrix.strides());
    // The stride of an axis of length 1 means nothing.
    let distance = |along: usize, across: usize, [step, leap]: [isize; 2]| {
        let leap = if across > 1 { leap } else { along.max(1) as isize };
        ((along <= 1 || step == 1) && leap >= along as isize).then(|| size(leap as usize))
    };
    match distance(rows, columns, [strides[0], strides[1]]) {
        Some(distance) => (PLAIN, distance),
        None => {
            (TRANSPOSED, distance(columns, rows, [strides[1], strides[0]]).expect("whole rows or columns"))
        }
    }
}

fn column_distance(matrix: &ArrayRef2<f64>) -> c_int {
    let (form, distance) = storage(matrix);
    assert_eq!(form, PLAIN);
    distance
}

fn size(count: usize) -> c_int {
    count.try_into().expect("a size that memory allows")
}

pub fn as_column(values: &mut [f64]) -> ArrayViewMut2<'_, f64> {
    aview_mut1(values).insert_axis(Axis(1))
}

/// `sum += factor * left * right`.
pub fn add_product(
    mut sum: ArrayViewMut2<f64>,
    factor: f64,
    left: ArrayView2<f64>,
    right: ArrayView2<f64>,
) -> Result<()> {
    assert_eq!((sum.dim(), left.ncols()), ((left.nrows(), right.ncols()), right.nrows()));
    if sum.is_empty() || left.is_empty() {
        return Ok(());
    }
    let [m, n, k] = [sum.nrows(), sum.ncols(), left.ncols()].map(size);
    let ((form_a, lda), (form_b, ldb), ldc) = (storage(&left), storage(&right), column_distance(&sum));
    // SAFETY: the sizes and distances are those of the three views, of which `sum` is exclusive.
    with_routines(|blas| unsafe {
        (blas.gemm)(
            COLUMN_MAJOR,
            form_a,
            form_b,
            m,
            n,
            k,
            factor,
            left.as_ptr(),
            lda,
            right.as_ptr(),
            ldb,
            1.0,
            sum.as_mut_ptr(),
            ldc,
        )
    })
}

/// `sum += factor * rows * rowsᵀ`, in the lower triangle.
pub fn add_square(mut sum: ArrayViewMut2<f64>, factor: f64, rows: ArrayView2<f64>) -> Result<()> {
    assert_eq!(sum.dim(), (rows.nrows(), rows.nrows()));
    if rows.is_empty() {
        return Ok(());
    }
    let ([n, k], (form, lda), ldc) =
        ([rows.nrows(), rows.ncols()].map(size), storage(&rows), column_distance(&sum));
    // SAFETY: the sizes and distances are those of the two views, of which `sum` is exclusive.
    with_routines(|blas| unsafe {
        (blas.syrk)(COLUMN_MAJOR, LOWER, form, n, k, factor, rows.as_ptr(), lda, 1.0, sum.as_mut_ptr(), ldc)
    })
}

/// Where the inverse of a lower triangle `L` multiplies a matrix `B`.
#[derive(Clone, Copy, PartialEq)]
pub enum Division {
    /// `L⁻¹ B`.
    Forward,
    /// `L⁻ᵀ B`.
    Backward,
    /// `B L⁻ᵀ`.
    FromRight,
}

/// Divides `matrix` by a lower triangle, in place.
pub fn divide(mut matrix: ArrayViewMut2<f64>, triangle: ArrayView2<f64>, division: Division) -> Result<()> {
    let (side, order) =
        if division == Division::FromRight { (RIGHT, matrix.ncols()) } else { (LEFT, matrix.nrows()) };
    assert_eq!(triangle.dim(), (order, order));
    if matrix.is_empty() {
        return Ok(());
    }
    let form = if division == Division::Forward { PLAIN } else { TRANSPOSED };
    let ([m, n], lda, ldb) =
        ([matrix.nrows(), matrix.ncols()].map(size), column_distance(&triangle), column_distance(&matrix));
    // SAFETY: the sizes and distances are those of the two views, of which `matrix` is exclusive.
    with_routines(|blas| unsafe {
        (blas.trsm)(
            COLUMN_MAJOR,
            side,
            LOWER,
            form,
            NON_UNIT,
            m,
            n,
            1.0,
            triangle.as_ptr(),
            lda,
            matrix.as_mut_ptr(),
            ldb,
        )
    })
}

/// Runs `dpotrf` or `dpotri` on the lower triangle, and says whether it succeeded.
fn on_lower_triangle(mut matrix: ArrayViewMut2<f64>, inverts: bool) -> Result<bool> {
    assert!(matrix.is_square() && !matrix.is_empty());
    let (n, lda, mut info) = (size(matrix.nrows()), column_distance(&matrix), 0);
    // SAFETY: the size and distance are those of the exclusive view, and `info` is writable.
    with_routines(|blas| unsafe {
        (if inverts { blas.potri } else { blas.potrf })(
            c"L".as_ptr(),
            &n,
            matrix.as_mut_ptr(),
            &lda,
            &mut info,
            1,
        )
    })?;
    // OpenBLAS lets a NaN through.
    Ok(info == 0 && matrix.diag().iter().all(|pivot| pivot.is_finite()))
}

/// Replaces the lower triangle of a symmetric matrix by its Cholesky factor, if it has one.
pub fn factorise_lower(matrix: ArrayViewMut2<f64>) -> Result<bool> {
    on_lower_triangle(matrix, false)
}

/// Replaces a Cholesky factor by the lower triangle of its matrix's inverse, if that is finite.
pub fn invert_factorised(factor: ArrayViewMut2<f64>) -> Result<bool> {
    on_lower_triangle(factor, true)
}
