//! A Kolmogorov-Gabor model as an expression.

use std::sync::Arc;

use ndarray::{Array2, ShapeBuilder};

use super::basis::{Basis, LEGENDRE_STEPS, NumberBasis, ROUGH_CONSTANTS, ROUGH_RATE};
use super::kernel::{ColumnKernel, Kernel};
use super::mains::MainEffect;
use super::model::KolmogorovGabor;
use super::points::Points;
use super::response::Response;
use crate::errors::Result;
use crate::expression::{
    Expression, Function, KernelFactor, KernelSum, Lower, Nearness, Operation, Sums, Value,
};
use crate::models::pursuit::{LoweredStrangeness, lower_warps};

/// One column's functions of a row.
struct Functions {
    /// In the order of a point's slots, except that a level's code is its index.
    slots: Vec<Value>,
    /// 0 for a gap among numbers, and otherwise 1.
    is_known: Value,
}

/// What [`Basis::evaluate`] and [`Points::forget`] give for a numeric column.
fn lower_number(
    expression: &mut Expression,
    number: &NumberBasis,
    encoded: &[Value],
    is_unseen: Option<Value>,
) -> Functions {
    let marks = number.gaps.iter().map(|&(gap, _)| encoded[gap]).chain(is_unseen);
    let is_known = expression.sum(1.0, marks.map(|mark| (mark, -1.0)));
    let of_gap = |&(gap, share): &(usize, f64)| {
        expression.sum(
            -2.0 * share,
            is_unseen.map(|mark| (mark, 2.0 * share)).into_iter().chain([(encoded[gap], 2.0)]),
        )
    };
    let mut slots: Vec<_> = number.gaps.iter().map(of_gap).collect();

    let (warped, [low, high]) = (lower_warps(&[number.warp], encoded, expression)[0], number.range);
    let position = expression.add(None, Operation::affine(-1.0, [(warped, low, 2.0 / (high - low))]));
    let (u, mut lower, mut value) = (expression.clamp(position, [-1.0, 1.0]), is_known, is_known);
    for (&[_, grow, shrink, norm], mean) in LEGENDRE_STEPS.iter().zip(&number.means) {
        let raised = expression.product([u, value]);
        (lower, value) = (value, expression.sum(0.0, [(raised, grow), (lower, -shrink)]));
        slots.push(expression.sum(0.0, [(value, number.gain * norm), (is_known, -number.gain * mean)]));
    }

    if !number.knots.is_empty() {
        let rank = expression.broken_line(encoded[number.warp.column], &number.knots, &number.ranks);
        let [up, down] = [ROUGH_RATE, -ROUGH_RATE].map(|rate| {
            let exponent = expression.sum(0.0, [(rank, rate)]);
            let power = expression.unary(Function::Exp, exponent);
            expression.product([is_known, power])
        });
        let [fall, gain] = *ROUGH_CONSTANTS;
        slots.extend([
            expression.sum(0.0, [(is_known, 2.0 * gain), (down, -gain), (up, -gain * fall)]),
            up,
            down,
        ]);
    }
    Functions { slots, is_known }
}

/// One column's factor with each of the weighted `centres`, and nothing added.
fn factor((column, first): (&ColumnKernel, usize), own: &Functions, centres: &Points) -> KernelFactor {
    let (count, rough) = (column.variances.len(), column.basis.smooth_count());
    let (slots, theirs) = (&own.slots[rough..], |k: usize| centres.values(first + rough + k));
    let nearness = column.is_rough().then(|| match column.basis {
        Basis::Number(_) => Nearness::Smaller([(slots[1], theirs(2)), (slots[2], theirs(1))]),
        Basis::Levels { .. } => Nearness::Equal(slots[1], theirs(1).iter().map(|code| code - 1.0).collect()),
    });
    let values: Vec<_> =
        own.slots[..count].iter().chain(nearness.as_ref().map(|_| &slots[0])).copied().collect();
    let weights = Array2::from_shape_fn((centres.count, values.len()), |(centre, k)| match k < count {
        true => centres.value(centre, first + k),
        false => -column.rough * centres.value(centre, first + rough),
    });
    KernelFactor { sums: Sums { values, weights }, nearness, in_product: column.rough, added: 0.0 }
}

/// What [`MainEffect::evaluate`] gives.
fn lower_main(
    expression: &mut Expression,
    effect: &MainEffect,
    basis: &Basis,
    own: &Functions,
    value: Value,
) -> Value {
    let mut terms: Vec<_> =
        own.slots.iter().zip(&effect.coefficients).map(|(&slot, &weight)| (slot, 0.0, weight)).collect();
    if let Some(line) = effect.line {
        terms.push((expression.clamp(value, line.limits), line.centre, line.slope));
    }
    if let Basis::Number(number) = basis
        && !effect.heights.is_empty()
    {
        let height = expression.broken_line(value, &number.knots, &effect.heights);
        terms.push((expression.product([own.is_known, height]), 0.0, 1.0));
    }
    expression.add(None, Operation::affine(0.0, terms))
}

/// The inputs of the kernel's linear part, as [`Points::linear`] has them.
fn lower_linear(expression: &mut Expression, kernel: &Kernel, encoded: &[Value]) -> Vec<Value> {
    let warps: Vec<_> = kernel.linear.iter().map(|(warp, _)| *warp).collect();
    let inputs = lower_warps(&warps, encoded, expression).into_iter().zip(&kernel.linear);
    let mut scaled: Vec<_> =
        inputs.map(|(input, (_, deviation))| expression.sum(0.0, [(input, *deviation)])).collect();
    scaled.push(expression.sum(kernel.constant, []));
    scaled
}

/// What [`Kernel::diagonal`] gives.
fn lower_diagonal(
    expression: &mut Expression,
    kernel: &Kernel,
    functions: &[Functions],
    linear: &[Value],
) -> Value {
    let (mut factors, mut terms): (Vec<_>, Vec<_>) =
        (Vec::new(), linear.iter().map(|&input| (expression.square(input), 1.0)).collect());
    for (column, own) in kernel.columns.iter().zip(functions).filter(|(column, _)| column.is_used()) {
        let squares = own
            .slots
            .iter()
            .zip(&column.variances)
            .map(|(&slot, &variance)| (expression.square(slot), variance));
        let mut parts: Vec<_> = squares.collect();
        if column.is_rough() {
            let square = expression.square(own.slots[column.basis.smooth_count()]);
            let rough = expression.sum(0.0, [(own.is_known, 1.0), (square, -1.0)]);
            parts.push((rough, column.rough));
            terms.push((rough, column.main_rough));
        }
        let part = expression.sum(0.0, parts);
        terms.push((part, column.main));
        factors.push(expression.sum(1.0, [(part, 1.0)]));
    }
    terms.push((expression.product(factors), kernel.product));
    expression.sum(0.0, terms)
}

impl Response {
    /// Adds the functions of each of the kernel's columns, and the prediction.
    fn lower(&self, expression: &mut Expression, encoded: &[Value]) -> (Vec<Functions>, Value) {
        let of_column = |column: &ColumnKernel| match &column.basis {
            Basis::Number(number) => {
                let is_unseen =
                    self.trend.inputs.encoding.lower_unseen(expression, encoded, number.warp.column);
                lower_number(expression, number, encoded, is_unseen)
            }
            Basis::Levels { column, shares } => {
                let share = expression
                    .add(None, Operation::Lookup { index: encoded[*column], table: shares.clone() });
                Functions { slots: vec![share, encoded[*column]], is_known: expression.sum(1.0, []) }
            }
        };
        let (functions, centres): (Vec<_>, _) =
            (self.kernel.columns.iter().map(of_column).collect(), &self.weighted_centres().0);
        let in_product =
            self.kernel.with_slots().zip(&functions).filter(|((column, _), _)| column.is_in_product());
        let products = KernelSum {
            scale: 1.0,
            factors: in_product.map(|(column, own)| factor(column, own, centres)).collect(),
            added: Sums { values: Vec::new(), weights: Array2::zeros((centres.count, 0)) },
            readout: Array2::from_shape_fn((1, centres.count), |(_, centre)| self.duals[centre]),
            is_squared: false,
        };
        let mut parts = vec![expression.add(None, Operation::Kernel(Arc::new(products)))];
        for ((effect, column), own) in self.mains.iter().zip(&self.kernel.columns).zip(&functions) {
            parts.push(lower_main(expression, effect, &column.basis, own, encoded[column.basis.column()]));
        }
        let sum = expression.sum(0.0, parts.into_iter().map(|part| (part, self.trend.unit)));
        (functions, self.trend.lower_with(expression, encoded, &[sum]))
    }

    /// Adds what the posterior variance has beyond its usual value, in the target's unit.
    fn lower_variance(
        &self,
        expression: &mut Expression,
        encoded: &[Value],
        functions: &[Functions],
    ) -> Result<Value> {
        let posterior = self.posterior()?;
        let (kernel, witnesses) = (&posterior.kernel, &posterior.witnesses);
        let linear = lower_linear(expression, kernel, encoded);
        let (mut values, mut weights, mut factors) =
            (linear.clone(), witnesses.linear().t().to_owned(), Vec::new());
        for ((column, first), own) in
            kernel.with_slots().zip(functions).filter(|((column, _), _)| column.is_used())
        {
            let factor = factor((column, first), own, witnesses);
            let mut of_main = column.main * &factor.sums.weights;
            if column.is_rough() {
                let means = witnesses.values(first + column.basis.smooth_count());
                of_main
                    .column_mut(column.variances.len())
                    .scaled_add(-column.main_rough, &ndarray::aview1(&means));
            }
            values.extend(&factor.sums.values);
            weights.append(ndarray::Axis(1), of_main.view()).expect("a row for each witness");
            factors.push(KernelFactor { added: column.main * column.rough + column.main_rough, ..factor });
        }
        let mut readout = Array2::zeros((witnesses.count, witnesses.count).f());
        readout.diag_mut().fill(1.0);
        posterior.triangle.forward(readout.view_mut())?;
        let known = KernelSum {
            scale: kernel.product,
            factors,
            added: Sums { values, weights },
            readout,
            is_squared: true,
        };
        let (known, prior) = (
            expression.add(None, Operation::Kernel(Arc::new(known))),
            lower_diagonal(expression, kernel, functions, &linear),
        );
        let left = expression.sum(0.0, [(prior, 1.0), (known, -1.0)]);
        let mut parts = vec![expression.clamp(left, [0.0, f64::INFINITY])];
        for level in &posterior.levels {
            if let Basis::Levels { column, shares } = &kernel.columns[level.column].basis {
                let table = shares.iter().map(|&share| level.variance_at(share)).collect();
                parts.push(expression.add(None, Operation::Lookup { index: encoded[*column], table }));
            }
        }
        let square = self.trend.unit.powi(2);
        Ok(expression.sum(-square * posterior.usual_variance, parts.into_iter().map(|part| (part, square))))
    }
}

impl Lower for KolmogorovGabor {
    fn lower(&self, expression: &mut Expression) -> Result<Vec<Value>> {
        let encoded = self.encoding().lower(expression);
        Ok(self.responses.iter().map(|response| response.lower(expression, &encoded).1).collect())
    }
}

impl KolmogorovGabor {
    /// Adds every target's prediction, then every lower end of an interval, and then every upper end.
    pub(crate) fn lower_intervals(&self, expression: &mut Expression, coverage: f64) -> Result<Vec<Value>> {
        let (encoded, mut results) = (self.encoding().lower(expression), Vec::new());
        for response in &self.responses {
            let (functions, prediction) = response.lower(expression, &encoded);
            let excess = response.lower_variance(expression, &encoded, &functions)?;
            let strangeness =
                LoweredStrangeness::new(expression, &response.trend, &response.doubts, &encoded);
            let larger_doubt = |expression: &mut Expression, usual_error| {
                let value = strangeness.variance(expression, None, usual_error);
                let difference = expression.sum(0.0, [(excess, 1.0), (value, -1.0)]);
                let more = expression.clamp(difference, [0.0, f64::INFINITY]);
                expression.sum(0.0, [(value, 1.0), (more, 1.0)])
            };
            results.push(response.residuals.intervals().at(coverage)?.lower(
                expression,
                prediction,
                &encoded,
                larger_doubt,
            ));
        }
        Ok((0..3).flat_map(|k| results.iter().map(move |values| values[k])).collect())
    }
}
