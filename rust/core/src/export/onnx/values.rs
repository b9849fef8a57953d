//! Where an expression's values lie. Each is one row of a matrix that has a column for each row of the table.

use std::cell::RefCell;
use std::collections::HashMap;

use itertools::Itertools;

use super::graph::{Builder, Tensor};
use crate::expression::Value;

pub struct Values<'a> {
    pub graph: &'a Builder,
    /// A row of ones.
    pub ones: Tensor,
    places: HashMap<Value, (Tensor, usize)>,
    heights: HashMap<Tensor, usize>,
    gathered: RefCell<HashMap<Vec<(Tensor, usize)>, Tensor>>,
}

impl<'a> Values<'a> {
    /// Starts with the `inputs`, which are the rows of `matrix`.
    pub fn new(graph: &'a Builder, matrix: Tensor, inputs: &[Value]) -> Self {
        let ones = graph.op("Expand", [graph.column([1.0]), graph.length(matrix, 1)]);
        let mut values = Self {
            graph,
            ones,
            places: HashMap::new(),
            heights: [(ones, 1)].into(),
            gathered: RefCell::default(),
        };
        values.place(inputs, matrix);
        values
    }

    pub fn place(&mut self, values: &[Value], matrix: Tensor) {
        self.heights.insert(matrix, values.len());
        self.places.extend(values.iter().enumerate().map(|(row, &value)| (value, (matrix, row))));
    }

    fn pick(&self, matrix: Tensor, height: usize, rows: &[usize]) -> Tensor {
        match rows.iter().copied().eq(0..height) {
            true => matrix,
            false => {
                self.graph.op("Gather", [matrix, self.graph.integers(rows.iter().map(|&row| row as i64))])
            }
        }
    }

    /// A matrix with these values as its rows. `None` stands for 1.
    pub fn stack<V: Into<Option<Value>>>(&self, values: impl IntoIterator<Item = V>) -> Tensor {
        let places: Vec<_> = values
            .into_iter()
            .map(|value| value.into().map_or((self.ones, 0), |value| self.places[&value]))
            .collect();
        let gather = || {
            let order: Vec<_> = (0..places.len()).sorted_by_key(|&i| places[i].0.0).collect();
            let of_matrix = |run: &[usize]| {
                let matrix = places[run[0]].0;
                self.pick(
                    matrix,
                    self.heights[&matrix],
                    &run.iter().map(|&i| places[i].1).collect::<Vec<_>>(),
                )
            };
            let parts: Vec<_> = order.chunk_by(|&a, &b| places[a].0 == places[b].0).map(of_matrix).collect();
            let back: Vec<_> = (0..order.len()).sorted_by_key(|&k| order[k]).collect();
            self.pick(self.graph.join(&parts, 0), order.len(), &back)
        };
        *self.gathered.borrow_mut().entry(places.clone()).or_insert_with(gather)
    }
}
