//! Every way to read rows, against plain indexing.

use std::ops::Range;

use ndarray::{Array2, s};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use pulp::Simd;

use super::NumberType::*;
use super::folds::SetRows;
use super::picks::pick;
use super::*;
use crate::engine::simd::LANES;

const TYPES: [NumberType; 11] = [F64, F32, I64, I32, I16, I8, U64, U32, U16, U8, Bool];

#[derive(Debug, Clone, Copy)]
enum Order {
    C,
    Fortran,
    Strided,
    Reversed,
    ReversedColumns,
    Separate,
}

/// Every order, aligned and one byte off.
fn layouts() -> impl Iterator<Item = (Order, usize)> + Clone {
    use Order::*;
    itertools::iproduct!([C, Fortran, Strided, Reversed, ReversedColumns, Separate], [0, 1])
}

/// The bytes of a seeded value from a type's whole range, and the number that they stand for.
fn encode(kind: NumberType, key: usize) -> (Vec<u8>, f64) {
    let bits = scramble(key as u64);
    macro_rules! both {
        ($value:expr) => {
            ($value.to_ne_bytes().to_vec(), $value as f64)
        };
    }
    match kind {
        F64 => ((bits as i64 as f64).to_ne_bytes().to_vec(), bits as i64 as f64),
        F32 => both!(bits as i32 as f32 / 7.0),
        I64 => both!(bits as i64),
        I32 => both!(bits as i32),
        I16 => both!(bits as i16),
        I8 => both!(bits as i8),
        U64 => both!(bits),
        U32 => both!(bits as u32),
        U16 => both!(bits as u16),
        U8 => both!(bits as u8),
        Bool => (vec![[0, 1, 255][bits as usize % 3]], f64::from(!bits.is_multiple_of(3))),
    }
}

/// Calls `check` with a table and its values, which do not depend on the layout.
fn with_table(
    kind: NumberType,
    (order, misalignment): (Order, usize),
    (rows, width): (usize, usize),
    check: impl FnOnce(Table, &Array2<f64>),
) {
    let (size, n, p) = (encode(kind, 0).0.len() as isize, rows as isize, width as isize);
    let (first, stride, step) = match order {
        Order::C => (0, p, 1),
        Order::Fortran => (0, 1, n),
        Order::Strided => (0, 2 * p + 1, 2),
        Order::Reversed => ((n - 1) * p, -p, 1),
        Order::ReversedColumns => (p * n - 1, -1, -n),
        Order::Separate => (0, 1, n + 3),
    };
    let place = |i: usize, j: usize| {
        misalignment + (size * (first + i as isize * stride + j as isize * step)) as usize
    };
    let mut memory = vec![u64::MAX; (rows + 3) * (2 * width + 1)];
    let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut memory);
    let values = Array2::from_shape_fn((rows, width), |(i, j)| {
        let (encoded, value) = encode(kind, i * width + j);
        bytes[place(i, j)..][..encoded.len()].copy_from_slice(&encoded);
        value
    });
    let column = |j| Column { start: bytes.as_ptr().wrapping_add(place(0, j)), stride: stride * size, kind };
    // SAFETY: each value was just written at its place in `memory`, which outlives the table unchanged.
    let table = unsafe {
        match order {
            Order::Separate => Table::from_columns(rows, (0..width).map(column).collect()),
            _ => Table::from_matrix(rows, width, column(0), step * size),
        }
    };
    check(table, &values);
}

/// Records each column's values in the order of their rows, and fails if one comes twice.
struct Record<'a>(&'a mut Array2<f64>);

impl Sink for Record<'_> {
    #[inline(always)]
    fn take<S: Simd, const N: usize>(
        &mut self,
        _: S,
        first: usize,
        at: usize,
        _: &mut [Registers<S>; N],
        values: [S::f64s; N],
    ) {
        for (i, &value) in bytemuck::cast_slice::<_, f64>(&values).iter().enumerate() {
            let place = [at * S::F64_LANES + i % S::F64_LANES, first + i / S::F64_LANES];
            assert!(std::mem::replace(&mut self.0[place], value).is_nan());
        }
    }
}

fn check_reading(table: &Table, values: &Array2<f64>, picks: Picks) {
    let padded = picks.len().next_multiple_of(LANES);
    let expected = |columns: &[usize]| {
        let value = |(i, j): (usize, usize)| values[[picks.row(i.min(picks.len() - 1)), columns[j]]];
        Array2::from_shape_fn((padded, columns.len()), value)
    };
    let (all, some): (Vec<_>, _) = ((0..table.width()).collect(), [table.width() - 1, 0]);
    let mut block = Block::default();
    table.load(picks, &mut block);
    assert_eq!(block.view(padded), expected(&all), "{table:?}");
    let mut piece = Piece::new(table);
    for (readers, picked) in [(1, None), (2, None), (1, Some(&some[..]))] {
        piece.move_to(picks, readers);
        let expected = expected(picked.unwrap_or(&all));
        let mut seen = Array2::from_elem(expected.dim(), f64::NAN);
        piece.columns(picked).read_into(Record(&mut seen));
        assert_eq!(seen, expected, "{table:?}");
    }
}

#[test]
fn every_type_and_layout_reads_the_same_values() {
    let shapes = [(1, 1), (7, 2), (8, 3), (9, 4), (31, 9), (33, 7), (255, 1), (256, 5), (257, 6)];
    for (kind, layout, (rows, width)) in itertools::iproduct!(TYPES, layouts(), shapes) {
        with_table(kind, layout, (rows, width), |table, values| {
            assert!(values.indexed_iter().all(|((i, j), &value)| table.get(i, j) == value), "{table:?}");
            let (list, start): (Vec<_>, _) = ((0..rows).map(|i| pick(i as u64, rows)).collect(), rows / 3);
            check_reading(&table, values, Picks::Run { start: 0, len: rows });
            check_reading(&table, values, Picks::Run { start, len: rows - start });
            check_reading(&table, values, Picks::list(&list));
            let (part, values) = (table.slice_rows(start..rows), values.slice(s![start.., ..]).to_owned());
            check_reading(&part, &values, Picks::Run { start: 0, len: part.rows() });
        });
    }
}

#[test]
fn separate_columns_may_differ_in_type_and_stride() {
    let (floats, integers) = ([0.5f64, 1.5, 2.5], [-1i16, 0, -2, 0, -3]);
    let columns = vec![
        Column { start: floats.as_ptr().cast(), stride: 8, kind: F64 },
        Column { start: integers.as_ptr().cast(), stride: 4, kind: I16 },
    ];
    // SAFETY: both arrays hold three values at those strides, and outlive the table.
    let table = unsafe { Table::from_columns(3, columns) };
    let values = ndarray::array![[0.5, -1.0], [1.5, -2.0], [2.5, -3.0]];
    check_reading(&table, &values, Picks::Run { start: 0, len: 3 });
}

/// Every kind of folds, with the rows of each of its sets.
fn memberships(rows: usize, count: usize, seed: u64) -> Vec<(Folds, Vec<Vec<usize>>)> {
    let those = |is_in: &dyn Fn(usize) -> bool| (0..rows).filter(|&row| is_in(row)).collect::<Vec<_>>();
    let sets = |labels: &[usize]| (0..count).map(|set| those(&|row| labels[row] == set)).collect::<Vec<_>>();
    let mut in_order: Vec<_> = (0..rows).map(|row| row % count).collect();
    in_order.sort_unstable();
    let (mut order, mut shuffled): (Vec<_>, _) = ((0..rows).collect(), vec![0; rows]);
    order.sort_by_key(|&row| scramble(seed ^ row as u64));
    order.iter().zip(&in_order).for_each(|(&row, &fold)| shuffled[row] = fold);
    let hashed: Vec<_> = (0..rows).map(|row| pick(scramble(seed).wrapping_add(row as u64), count)).collect();
    let lists: Vec<_> = (0..4).map(|k| those(&|row| pick(seed ^ (4 * row + k) as u64, 3) > 0)).collect();
    let labelled = Folds::shuffled(&order, count).unwrap();
    vec![
        (Folds::WHOLE, vec![those(&|_| true)]),
        (Folds::contiguous(rows, count).unwrap(), sets(&in_order)),
        (labelled.unshuffled().unwrap().1, sets(&in_order)),
        (labelled, sets(&shuffled)),
        (Folds::hashed(count, seed).unwrap(), sets(&hashed)),
        (Folds::overlapping(rows, lists.clone()), [vec![those(&|_| true)], lists].concat()),
    ]
}

/// The rows that each job is shown with a positive weight. Each row's values are its position.
fn swept(chunk: &Chunk, height: usize, jobs: &[RowSets], weights: &[f64]) -> Vec<Vec<usize>> {
    let mut seen = vec![Vec::new(); jobs.len()];
    let visit = |job: usize, piece: &TrainingPiece| {
        let (x, before) = (piece.x.block().column(0), seen[job].len());
        assert_eq!((x, x.len()), (piece.y.column(0), piece.weights().len()));
        for (&row, &weight) in x.iter().zip(piece.weights()) {
            assert!(weights[row as usize] > 0.0, "even padding repeats a row that counts");
            assert!(weight == 0.0 || weight == weights[row as usize]);
            seen[job].extend((weight > 0.0).then_some(row as usize));
        }
        assert!(piece.count > 0 && piece.count == seen[job].len() - before);
    };
    chunk.sweep_by(height, jobs, visit).unwrap();
    seen.iter_mut().for_each(|rows| rows.sort_unstable());
    seen
}

fn within(rows: &[usize], range: &Range<usize>) -> Vec<usize> {
    rows.iter().copied().filter(|row| range.contains(row)).collect()
}

fn hash(x: &Array2<f64>) -> u64 {
    let rows = Rows::new(x.slice(s![.., 2..]), x.column(0)).unwrap().weighted(x.column(1)).unwrap();
    fingerprint(&rows, 0..rows.count())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn sets_hold_their_rows_at_any_offset(
        rows in 60usize..700, count in 2usize..40, offset in 0usize..20, start in 0usize..20, seed: u64,
    ) {
        for ((folds, sets), offset) in itertools::iproduct!(memberships(rows, count, seed), [0, offset]) {
            let mut found = vec![Vec::new(); folds.set_count()];
            for (set, members) in folds.members(offset, start..rows - 20) {
                found[set] = match members {
                    SetRows::Run(run) => run.map(|row| row + offset).collect(),
                    SetRows::List(list) => list.iter().map(|row| row + offset).collect(),
                };
            }
            let range = offset + start..offset + rows - 20;
            prop_assert_eq!(found, sets.iter().map(|set| within(set, &range)).collect::<Vec<_>>());
        }
    }

    /// With more than 16 folds, the training jobs take the sweep across small folds.
    #[test]
    fn a_sweep_shows_each_job_its_rows_once(
        rows in 60usize..900,
        count in prop_oneof![2usize..6, 16usize..40],
        offset in 0usize..20,
        height in prop::sample::select(vec![LANES, BLOCK_ROWS, 2 * BLOCK_ROWS]),
        levels in prop::sample::select(vec![vec![1.0], vec![0.0, 0.5, 2.0], vec![0.0, 0.0, 0.0, 0.0, 1.0]]),
        seed: u64,
    ) {
        let positions: Vec<_> = (0..rows).map(|row| row as f64).collect();
        let weights: Vec<_> = (0..rows).map(|row| levels[pick(!seed ^ row as u64, levels.len())]).collect();
        let all = Rows::new(&positions[..], &positions[..]).unwrap();
        let all = if levels.len() > 1 { all.weighted(&weights[..]).unwrap() } else { all };
        let (part, range) = (all.slice(offset..rows), offset + 3..rows - 2);
        for (folds, sets) in memberships(rows, count, seed) {
            let chunk = Chunk::new(&part, &folds, 3..part.count() - 2);
            let splits = || 0..folds.count();
            let training: Vec<_> = splits().map(Some).chain([None]).map(|split| folds.train(split)).collect();
            let tests: Vec<_> = splits().map(|split| RowSets::Only(folds.test(split))).collect();
            for jobs in [[&training[..], &tests].concat(), training, tests] {
                for (job, seen) in jobs.iter().zip(swept(&chunk, height, &jobs, &weights)) {
                    let own = (0..sets.len()).filter(|&set| job.contains(set));
                    let mut expected: Vec<_> = own.flat_map(|set| within(&sets[set], &range)).collect();
                    prop_assert_eq!(chunk.count(*job), expected.len());
                    expected.retain(|&row| weights[row] > 0.0);
                    expected.sort_unstable();
                    prop_assert_eq!(seen, expected);
                }
            }
        }
    }

    #[test]
    fn the_fingerprint_ignores_cuts_and_layout(
        rows in 2usize..300, width in 1usize..40, kind in prop::sample::select(&TYPES[..3]), seed: u64,
    ) {
        let (y, cut) = (vec![1.0; rows], pick(seed, rows + 1));
        for layout in layouts() {
            with_table(kind, layout, (rows, width), |table, values| {
                let expected = fingerprint(&Rows::new(values.view(), &y[..]).unwrap(), 0..rows);
                let all = Rows::new(table, &y[..]).unwrap();
                let rest = fingerprint(&all.slice(cut..rows), 0..rows - cut);
                assert_eq!(fingerprint(&all, 0..cut).wrapping_add(rest), expected);
            });
        }
    }

    #[test]
    fn the_fingerprint_notices_a_changed_moved_or_swapped_value(
        rows in 130usize..400, width in 3usize..9, is_whole: bool, seed: u64,
    ) {
        let value = |(i, j)| (1 + i * width + j) as f64 / if is_whole { 1.0 } else { 7.0 };
        let (x, i, j) = (Array2::from_shape_fn((rows, width), value), pick(seed, rows - 128), pick(!seed, width));
        for other in [-x[[i, j]], x[[i, j]].next_up(), 0.0] {
            let mut changed = x.clone();
            changed[[i, j]] = other;
            prop_assert_ne!(hash(&changed), hash(&x));
        }
        let mut lone = Array2::zeros(x.dim());
        lone[[i, j]] = x[[i, j]];
        // A row 128 further on has the same place in the next group.
        for (x, to) in itertools::iproduct!([&x, &lone], [[i + 1, j], [i + 128, j], [i, (j + 1) % width]]) {
            let mut swapped = x.clone();
            swapped.swap([i, j], to);
            prop_assert_ne!(hash(&swapped), hash(x));
        }
    }
}

#[test]
fn a_sweep_refuses_a_weight_that_is_negative_or_not_finite() {
    let values = [1.0; 9];
    for bad in [-1.0, f64::NAN, f64::INFINITY] {
        let weights = [&values[1..], &[bad]].concat();
        let rows = Rows::new(&values[..], &values[..]).unwrap().weighted(&weights[..]).unwrap();
        assert!(Chunk::new(&rows, &Folds::WHOLE, 0..9).sweep(&[RowSets::All], |_, _| ()).is_err());
    }
}
