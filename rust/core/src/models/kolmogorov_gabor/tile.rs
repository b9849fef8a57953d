//! The kernel's arithmetic for a few pairs of rows at a time, in registers.

use pulp::Simd;

use super::basis::Basis;
use super::kernel::ColumnKernel;
use super::points::{PANEL_ROWS, Points, Slot};
use crate::engine::simd::group;

/// The rows on the left of a full tile.
pub const TILE_ROWS: usize = 4;

/// A value for each pair of `R` rows on the left and two vectors of rows on the right.
pub type Tile<S, const R: usize> = [[<S as Simd>::f64s; 2]; R];

/// Sets each vector `[r][v]` of some tiles.
macro_rules! each_vector {
    ($rows:expr, |$r:ident, $v:ident| $body:expr) => {
        for $r in 0..$rows {
            for $v in 0..2 {
                $body;
            }
        }
    };
}
pub(crate) use each_vector;

/// The rows on one side of a tile.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    panel: &'a [Slot],
    /// The first row, in the whole list of points. It is a multiple of the number of rows.
    pub first: usize,
}

impl<'a> Side<'a> {
    #[inline(always)]
    pub fn new(points: &'a Points, first: usize) -> Self {
        Self { panel: points.panel(first / PANEL_ROWS), first }
    }

    /// The right sides that cover the rows of `points` from the panel of row `start` on.
    #[inline(always)]
    pub fn all<S: Simd>(points: &'a Points, start: usize) -> impl Iterator<Item = Self> {
        (start / PANEL_ROWS * PANEL_ROWS..points.count).step_by(2 * S::F64_LANES).map(
            #[inline(always)]
            move |first| Self::new(points, first),
        )
    }

    #[inline(always)]
    pub fn slots(&self, first: usize, count: usize) -> &'a [Slot] {
        &self.panel[first..first + count]
    }

    /// A slot of a right side. The remainder shows the compiler that no bound is passed.
    #[inline(always)]
    pub fn vectors<S: Simd>(&self, slot: &Slot) -> [S::f64s; 2] {
        let pairs = S::as_simd_f64s(&slot.0).0.as_chunks::<2>().0;
        pairs[self.first / (2 * S::F64_LANES) % pairs.len()]
    }

    /// A slot of row `r` of a left side, in every lane.
    #[inline(always)]
    pub fn splat<S: Simd, const R: usize>(&self, simd: S, slot: &Slot, r: usize) -> S::f64s {
        simd.splat_f64s(slot.0[self.first / R % (PANEL_ROWS / R) * R + r])
    }

    /// The right side's part of a padded list with a value for each row.
    #[inline(always)]
    pub fn part_of<S: Simd>(&self, values: &[f64]) -> [S::f64s; 2] {
        group(S::as_simd_f64s(&values[self.first..]).0, 0)
    }
}

#[inline(always)]
pub fn filled<S: Simd, const R: usize>(simd: S, value: f64) -> Tile<S, R> {
    [[simd.splat_f64s(value); 2]; R]
}

/// One column's smooth part. The right side must be weighted.
#[inline(always)]
pub fn smooth_part<S: Simd, const R: usize>(
    simd: S,
    (column, first): (&ColumnKernel, usize),
    left: Side,
    right: Side,
) -> Tile<S, R> {
    let (mut sums, count) = (filled::<S, R>(simd, 0.0), column.variances.len());
    for (a, b) in left.slots(first, count).iter().zip(right.slots(first, count)) {
        let b = right.vectors::<S>(b);
        each_vector!(R, |r, v| sums[r][v] =
            simd.mul_add_e_f64s(left.splat::<S, R>(simd, a, r), b[v], sums[r][v]));
    }
    sums
}

/// Gives `visit` each vector of one column's rough part, where it has one. With the `slopes` of the left
/// rows, it gives the derivative of that.
#[inline(always)]
pub fn visit_rough<S: Simd, const R: usize>(
    simd: S,
    (column, first): (&ColumnKernel, usize),
    (left, slopes): (Side, Option<Side>),
    right: Side,
    mut visit: impl FnMut(usize, usize, S::f64s),
) {
    let first = first + column.basis.smooth_count();
    if let Basis::Levels { .. } = column.basis {
        let (a, b) = (left.slots(first, 2), right.slots(first, 2));
        let (means, codes, one) =
            (right.vectors::<S>(&b[0]), right.vectors::<S>(&b[1]), simd.splat_f64s(1.0));
        each_vector!(R, |r, v| {
            let is_same = simd.equal_f64s(left.splat::<S, R>(simd, &a[1], r), codes[v]);
            let same = simd.select_f64s(is_same, one, simd.splat_f64s(0.0));
            visit(r, v, simd.sub_f64s(same, simd.mul_f64s(left.splat::<S, R>(simd, &a[0], r), means[v])))
        });
        return;
    }
    let (a, b) = (left.slots(first, 3), right.slots(first, 3));
    let (means, ups, downs) =
        (right.vectors::<S>(&b[0]), right.vectors::<S>(&b[1]), right.vectors::<S>(&b[2]));
    let own = slopes.map_or(a, |slopes| slopes.slots(first, 3));
    each_vector!(R, |r, v| {
        // exp(-rate |a - b|) is the smaller of exp(rate (a - b)) and its inverse.
        let rising = simd.mul_f64s(left.splat::<S, R>(simd, &a[1], r), downs[v]);
        let falling = simd.mul_f64s(left.splat::<S, R>(simd, &a[2], r), ups[v]);
        let near = match slopes {
            None => simd.min_f64s(rising, falling),
            Some(_) => simd.select_f64s(
                simd.less_than_f64s(rising, falling),
                simd.mul_f64s(left.splat::<S, R>(simd, &own[1], r), downs[v]),
                simd.mul_f64s(left.splat::<S, R>(simd, &own[2], r), ups[v]),
            ),
        };
        visit(r, v, simd.mul_add_e_f64s(simd.neg_f64s(left.splat::<S, R>(simd, &own[0], r)), means[v], near))
    });
}

/// One column's factor in the product, less 1. `visit` hears of its rough part.
#[inline(always)]
pub fn column_part<S: Simd, const R: usize>(
    simd: S,
    column: (&ColumnKernel, usize),
    (left, slopes): (Side, Option<Side>),
    right: Side,
    mut visit: impl FnMut(usize, usize, S::f64s),
) -> Tile<S, R> {
    let (mut part, variance) =
        (smooth_part::<S, R>(simd, column, slopes.unwrap_or(left), right), simd.splat_f64s(column.0.rough));
    if column.0.is_rough() {
        visit_rough::<S, R>(
            simd,
            column,
            (left, slopes),
            right,
            #[inline(always)]
            |r, v, rough| {
                part[r][v] = simd.mul_add_e_f64s(variance, rough, part[r][v]);
                visit(r, v, rough);
            },
        );
    }
    part
}

/// The same, where only the product matters.
#[inline(always)]
pub fn product_part<S: Simd, const R: usize>(
    simd: S,
    column: (&ColumnKernel, usize),
    left: (Side, Option<Side>),
    right: Side,
) -> Tile<S, R> {
    match column.0.rough > 0.0 {
        true => column_part::<S, R>(
            simd,
            column,
            left,
            right,
            #[inline(always)]
            |_, _, _| (),
        ),
        false => smooth_part::<S, R>(simd, column, left.1.unwrap_or(left.0), right),
    }
}

/// What going back through the product needs of one column.
#[derive(Clone, Copy)]
pub struct Stage<S: Simd, const R: usize> {
    /// The product of the columns before it.
    pub before: Tile<S, R>,
    pub part: Tile<S, R>,
    pub rough: Tile<S, R>,
}

impl<S: Simd, const R: usize> Stage<S, R> {
    #[inline(always)]
    pub fn list(simd: S, count: usize) -> Vec<Self> {
        let zeros = filled::<S, R>(simd, 0.0);
        vec![Self { before: zeros, part: zeros, rough: zeros }; count]
    }

    /// Fills one stage for each of `columns`, and returns their whole product.
    #[inline(always)]
    pub fn fill_all(
        simd: S,
        stages: &mut [Self],
        columns: &[(&ColumnKernel, usize)],
        left: Side,
        right: Side,
    ) -> Tile<S, R> {
        let mut product = filled::<S, R>(simd, 1.0);
        for (stage, &column) in stages.iter_mut().zip(columns) {
            stage.before = product;
            stage.part = column_part::<S, R>(
                simd,
                column,
                (left, None),
                right,
                #[inline(always)]
                |r, v, rough| stage.rough[r][v] = rough,
            );
            multiply_in::<S, R>(simd, &mut product, &stage.part);
        }
        product
    }
}

/// Multiplies `product` by one more than `part`.
#[inline(always)]
pub fn multiply_in<S: Simd, const R: usize>(simd: S, product: &mut Tile<S, R>, part: &Tile<S, R>) {
    each_vector!(R, |r, v| product[r][v] = simd.mul_add_e_f64s(product[r][v], part[r][v], product[r][v]));
}

/// `sum` plus the products of the vectors of two tiles.
#[inline(always)]
pub fn add_products<S: Simd, const R: usize>(
    simd: S,
    sum: S::f64s,
    a: &Tile<S, R>,
    b: &Tile<S, R>,
) -> S::f64s {
    let mut sums = [sum, simd.splat_f64s(0.0)];
    each_vector!(R, |r, v| sums[v] = simd.mul_add_e_f64s(a[r][v], b[r][v], sums[v]));
    simd.add_f64s(sums[0], sums[1])
}
