//! The graph of steps to which every model lowers itself.

use std::sync::Arc;

use ndarray::Array2;

use crate::errors::Result;

/// One number per row: an input column, or the result of a step.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value(pub(crate) usize);

/// A function of one value.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Function {
    /// The inverse hyperbolic sine.
    Asinh,
    /// `s / √(1 + s²)`.
    Squash,
    /// The exponential function.
    Exp,
    /// The square root.
    Sqrt,
}

/// `slope * (value - centre)`.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs)]
pub struct Summand {
    pub value: Value,
    pub centre: f64,
    pub slope: f64,
}

/// Sums of values, with a row of weights for each of a kernel's centres.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub struct Sums {
    pub values: Vec<Value>,
    pub weights: Array2<f64>,
}

/// How near a row is to each centre in one column. The lists have an entry for each centre.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub enum Nearness {
    /// The smaller of the two products of a value and its list's entry.
    Smaller([(Value, Vec<f64>); 2]),
    /// 1 where the value equals the entry, and otherwise 0.
    Equal(Value, Vec<f64>),
}

/// One factor of a kernel's product: `1 + sums + in_product * nearness`.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub struct KernelFactor {
    pub sums: Sums,
    pub nearness: Option<Nearness>,
    pub in_product: f64,
    /// The multiple of the nearness that is added after the product.
    pub added: f64,
}

/// A row's kernel with each centre, `scale * Π factors + added`, reduced to one number.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub struct KernelSum {
    pub scale: f64,
    pub factors: Vec<KernelFactor>,
    pub added: Sums,
    /// What the kernels are multiplied by. It has a column for each centre.
    pub readout: Array2<f64>,
    /// Whether the results are squared before they are added up.
    pub is_squared: bool,
}

/// How one value follows from earlier ones.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub enum Operation {
    /// The constant plus the summands.
    Affine {
        constant: f64,
        summands: Vec<Summand>,
    },
    /// `Σ coefficients[k] * valueᵏ`.
    Polynomial {
        value: Value,
        coefficients: Vec<f64>,
    },
    /// The value held to the limits, which first widen to take in the trend.
    Clamp {
        value: Value,
        limits: [f64; 2],
        trend: Option<Value>,
    },
    /// The larger of two values, or the smaller.
    Extreme {
        values: [Value; 2],
        is_larger: bool,
    },
    Unary {
        function: Function,
        value: Value,
    },
    /// The product of values, each to its power. It is 1 where there are none.
    Product(Vec<(Value, usize)>),
    /// An input, or `fill` where it is a gap or one of the codes.
    Fill {
        value: Value,
        codes: Vec<f64>,
        fill: f64,
    },
    /// 1 where an input equals the code, or without a code where it is a gap. Otherwise 0.
    Indicator {
        value: Value,
        code: Option<f64>,
    },
    /// The position of an input's text among the sorted `texts`, or one of the two other indices.
    LevelIndex {
        value: Value,
        texts: Arc<[String]>,
        gap: usize,
        unseen: usize,
    },
    /// The entry at an index.
    Lookup {
        index: Value,
        table: Vec<f64>,
    },
    /// The same, for entries that are indices themselves.
    Reindex {
        index: Value,
        table: Vec<u32>,
    },
    /// The broken line through `heights` at rising `knots`, which is flat beyond them.
    BrokenLine {
        value: Value,
        knots: Vec<f64>,
        heights: Vec<f64>,
    },
    Kernel(Arc<KernelSum>),
}

impl Operation {
    /// From `(value, centre, slope)` triples, of which those with no slope are left out.
    pub(crate) fn affine(constant: f64, terms: impl IntoIterator<Item = (Value, f64, f64)>) -> Self {
        let summands = terms.into_iter().map(|(value, centre, slope)| Summand { value, centre, slope });
        Self::Affine { constant, summands: summands.filter(|summand| summand.slope != 0.0).collect() }
    }

    /// The values that it reads.
    pub(crate) fn operands(&self) -> Vec<Value> {
        match self {
            Self::Affine { summands, .. } => summands.iter().map(|summand| summand.value).collect(),
            Self::Clamp { value, trend, .. } => [*value].into_iter().chain(*trend).collect(),
            Self::Extreme { values, .. } => values.to_vec(),
            Self::Product(factors) => factors.iter().map(|(value, _)| *value).collect(),
            Self::Polynomial { value, .. }
            | Self::Unary { value, .. }
            | Self::Fill { value, .. }
            | Self::Indicator { value, .. }
            | Self::LevelIndex { value, .. }
            | Self::BrokenLine { value, .. }
            | Self::Lookup { index: value, .. }
            | Self::Reindex { index: value, .. } => vec![*value],
            Self::Kernel(kernel) => {
                let mut values = kernel.added.values.clone();
                for factor in &kernel.factors {
                    values.extend(&factor.sums.values);
                    match &factor.nearness {
                        Some(Nearness::Smaller([(first, _), (second, _)])) => values.extend([first, second]),
                        Some(Nearness::Equal(value, _)) => values.push(*value),
                        None => {}
                    }
                }
                values
            }
        }
    }
}

/// One operation, with the name that a formula gives its result. A step without one is written in place.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub struct Step {
    /// A heading for the part of the model that starts here.
    pub title: Option<String>,
    pub name: Option<String>,
    pub operation: Operation,
}

/// A predictor that can say what it computes.
pub trait Lower {
    /// Adds its steps to an expression of its inputs, and returns its outputs.
    fn lower(&self, expression: &mut Expression) -> Result<Vec<Value>>;
}

/// What a model computes. The values are numbered: first the inputs, then the steps.
#[derive(Debug, Clone)]
pub struct Expression {
    width: usize,
    pub(super) steps: Vec<Step>,
    outputs: Vec<Value>,
    next_title: Option<String>,
}

impl Expression {
    /// `lower` adds the steps, and returns the outputs.
    pub(crate) fn new(width: usize, lower: impl FnOnce(&mut Self) -> Result<Vec<Value>>) -> Result<Self> {
        let mut expression = Self { width, steps: Vec::new(), outputs: Vec::new(), next_title: None };
        expression.outputs = lower(&mut expression)?;
        Ok(expression)
    }

    /// The number of input columns.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The input columns.
    pub fn inputs(&self) -> Vec<Value> {
        (0..self.width).map(Value).collect()
    }

    /// The steps, each of which uses only the values before it.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The predictions.
    pub fn outputs(&self) -> &[Value] {
        &self.outputs
    }

    /// The steps on which an output depends, with their values.
    pub(crate) fn needed_steps(&self) -> Vec<(Value, &Operation)> {
        let (mut is_needed, mut needed) = (vec![false; self.width + self.steps.len()], Vec::new());
        self.outputs.iter().for_each(|output| is_needed[output.0] = true);
        for (index, Step { operation, .. }) in self.steps.iter().enumerate().rev() {
            if is_needed[self.width + index] {
                operation.operands().iter().for_each(|operand| is_needed[operand.0] = true);
                needed.push((Value(self.width + index), operation));
            }
        }
        needed.reverse();
        needed
    }

    /// Gives the next step a heading.
    pub(crate) fn title(&mut self, title: String) {
        self.next_title = Some(title);
    }

    /// Adds a step, and returns its value.
    pub(crate) fn add(&mut self, name: Option<String>, operation: Operation) -> Value {
        self.steps.push(Step { title: self.next_title.take(), name, operation });
        Value(self.width + self.steps.len() - 1)
    }

    /// Adds several.
    pub(crate) fn add_all(
        &mut self,
        steps: impl IntoIterator<Item = (Option<String>, Operation)>,
    ) -> Vec<Value> {
        steps.into_iter().map(|(name, operation)| self.add(name, operation)).collect()
    }

    /// Adds `constant + Σ slope * value`.
    pub(crate) fn sum(&mut self, constant: f64, terms: impl IntoIterator<Item = (Value, f64)>) -> Value {
        self.add(
            None,
            Operation::affine(constant, terms.into_iter().map(|(value, slope)| (value, 0.0, slope))),
        )
    }

    pub(crate) fn product(&mut self, factors: impl IntoIterator<Item = Value>) -> Value {
        self.add(None, Operation::Product(factors.into_iter().map(|value| (value, 1)).collect()))
    }

    pub(crate) fn square(&mut self, value: Value) -> Value {
        self.add(None, Operation::Product(vec![(value, 2)]))
    }

    pub(crate) fn clamp(&mut self, value: Value, limits: [f64; 2]) -> Value {
        self.add(None, Operation::Clamp { value, limits, trend: None })
    }

    pub(crate) fn unary(&mut self, function: Function, value: Value) -> Value {
        self.add(None, Operation::Unary { function, value })
    }

    pub(crate) fn broken_line(&mut self, value: Value, knots: &[f64], heights: &[f64]) -> Value {
        self.add(None, Operation::BrokenLine { value, knots: knots.to_vec(), heights: heights.to_vec() })
    }
}
