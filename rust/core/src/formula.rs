//! A model as Python assignments that use only arithmetic, `min`, `max` and `asinh`.

use std::collections::HashSet;

use crate::error::{Result, ensure};
use crate::model::Model;
use crate::networks::{Cascade, CascadeSearch, Stack};
use crate::predict::Forward;
use crate::regressor::{Curve, Predictor};
use crate::search::RegressorSearch;

/// Keeps lines readable, and sums within the depth that Python can compile.
const TERMS_PER_LINE: usize = 2;
const MAX_LINES_PER_SUM: usize = 50;

/// A number with all the digits that bring it back exactly.
pub(crate) fn number(value: f64) -> String {
    format!("{value:?}")
}

/// `(name - centre)`, tidily.
pub(crate) fn centred(name: &str, centre: f64) -> String {
    match centre {
        0.0 => name.into(),
        ..0.0 => format!("({name} + {})", number(-centre)),
        _ => format!("({name} - {})", number(centre)),
    }
}

/// The terms `coefficients[k] * name**k` from `k` = 1, each times `unit`.
pub(crate) fn powers(name: &str, coefficients: &[f64], unit: f64) -> Vec<(f64, String)> {
    let power = |k: usize| if k == 1 { name.into() } else { format!("{name}**{k}") };
    coefficients.iter().enumerate().skip(1).map(|(k, value)| (value * unit, power(k))).collect()
}

pub(crate) struct Writer<'a> {
    inputs: HashSet<&'a str>,
    text: String,
}

impl Writer<'_> {
    pub fn comment(&mut self, text: &str) {
        self.text += &format!("# {text}\n");
    }

    /// Assigns to `name`, with underscores added until it hides no input. Returns the name used.
    pub fn assign(&mut self, name: &str, value: &str) -> String {
        let mut name = name.to_owned();
        while self.inputs.contains(&*name) {
            name.push('_');
        }
        self.text += &format!("{name} = {value}\n");
        name
    }

    /// Assigns `constant + Σ coefficient * factor`.
    pub fn assign_sum(
        &mut self,
        name: &str,
        constant: f64,
        terms: impl IntoIterator<Item = (f64, String)>,
    ) -> String {
        let signed = |(value, factor): (f64, String)| {
            let size = if value.abs() == 1.0 { String::new() } else { format!("{} * ", number(value.abs())) };
            format!("{} {size}{factor}", if value < 0.0 { '-' } else { '+' })
        };
        let terms: Vec<_> = terms.into_iter().filter(|(value, _)| *value != 0.0).map(signed).collect();
        if terms.is_empty() {
            return self.assign(name, &number(constant));
        }
        let mut total = if constant == 0.0 { String::new() } else { number(constant) };
        for terms in terms.chunks(TERMS_PER_LINE * MAX_LINES_PER_SUM) {
            let lines: Vec<_> = terms.chunks(TERMS_PER_LINE).map(|line| line.join(" ")).collect();
            let sum = format!("{total} {}", lines.join("\n    "));
            let sum = sum.trim_start().trim_start_matches("+ ");
            total = self.assign(name, &if lines.len() > 1 { format!("(\n    {sum}\n)") } else { sum.into() });
        }
        total
    }

    /// Writes one regressor, whose variables end in `suffix`. Returns the expression of its
    /// prediction, and the name of its linear prediction.
    fn regressor(
        &mut self,
        predictor: &Predictor,
        inputs: &[String],
        suffix: &str,
        needs_linear: bool,
    ) -> (String, String) {
        let Predictor { latent, curve } = predictor;
        let terms =
            latent.terms.iter().zip(inputs).map(|(&[centre, slope], input)| (slope, centred(input, centre)));
        // The latent's own size is 1, so an offset this small is rounding.
        let offset = if latent.offset.abs() < 1e-14 { 0.0 } else { latent.offset };
        let t = self.assign_sum(&format!("t{suffix}"), offset, terms);
        let constant = curve.centre + curve.unit * curve.coefficients[0];
        let raw =
            self.assign_sum(&format!("p{suffix}"), constant, powers(&t, &curve.coefficients, curve.unit));
        if curve.band.is_none() && !needs_linear {
            return (raw, String::new());
        }
        let linear = self.assign_sum(&format!("z{suffix}"), curve.centre, [(curve.slope, t)]);
        (clamp(curve, &raw, &linear), linear)
    }

    fn cascade(&mut self, cascade: &Cascade, inputs: &[String]) -> String {
        let last = cascade.last_curve();
        let (mut output, mut anchor) = (String::new(), String::new());
        for (layer, number_of_layer) in cascade.layers.iter().zip(1..) {
            self.comment(&format!("layer {number_of_layer}"));
            let power = |(input, multiplier): (&String, &f64)| {
                format!("({} * {input})**{number_of_layer}", number(*multiplier))
            };
            let columns: Vec<_> = match number_of_layer {
                1 => inputs.to_vec(),
                _ => std::iter::once(output)
                    .chain(inputs.iter().zip(&cascade.multipliers).map(power))
                    .collect(),
            };
            let is_anchor = number_of_layer == 1 && last.band.is_some();
            let (value, linear) =
                self.regressor(&layer.predictor, &columns, &number_of_layer.to_string(), is_anchor);
            output = self.assign(&format!("y{number_of_layer}"), &value);
            if is_anchor {
                anchor = linear;
            }
        }
        clamp(last, &output, &anchor)
    }

    fn stack(&mut self, stack: &Stack, inputs: &[String]) -> String {
        let last = &stack.second_level.regressor.predictor;
        let (mut outputs, mut anchor) = (Vec::new(), String::new());
        for ((search, candidate), rank) in stack.selected.iter().zip(&stack.ranking).zip(1..) {
            self.comment(&format!("candidate {rank}"));
            let columns: Vec<_> = candidate.combination.iter().map(|&j| inputs[j].clone()).collect();
            let is_anchor = rank == 1 && last.curve.band.is_some();
            let (value, linear) =
                self.regressor(&search.regressor.predictor, &columns, &rank.to_string(), is_anchor);
            outputs.push(self.assign(&format!("y{rank}"), &value));
            if is_anchor {
                anchor = linear;
            }
        }
        self.comment("second level");
        let (value, _) = self.regressor(last, &outputs, "", false);
        let output = self.assign("stacked", &value);
        clamp(&last.curve, &output, &anchor)
    }
}

fn clamp(curve: &Curve, value: &str, linear: &str) -> String {
    match curve.band {
        Some([low, high]) => {
            format!("min(max({value}, min({}, {linear})), max({}, {linear}))", number(low), number(high))
        }
        None => value.into(),
    }
}

impl Model {
    /// The model as Python assignments, of which the last gives `y`. `inputs` names the features,
    /// with distinct identifiers other than `y`, `min`, `max` and `asinh`.
    pub fn formula(&self, inputs: &[String]) -> Result<String> {
        let width = self.predictor().width();
        ensure!(
            inputs.len() == width,
            "The model has {width} features, but {} names were given.",
            inputs.len()
        );
        let mut writer = Writer { inputs: inputs.iter().map(String::as_str).collect(), text: String::new() };
        let value = match self {
            Self::Regressor(regressor) | Self::RegressorSearch(RegressorSearch { regressor, .. }) => {
                writer.regressor(&regressor.predictor, inputs, "", false).0
            }
            Self::Cascade(cascade) | Self::CascadeSearch(CascadeSearch { cascade, .. }) => {
                writer.cascade(cascade, inputs)
            }
            Self::Stack(stack) => writer.stack(stack, inputs),
            Self::Pursuit(pursuit) => pursuit.write_formula(&mut writer, inputs),
            Self::Bezier(bezier) => bezier.write_formula(&mut writer, inputs)?,
        };
        Ok(format!("{}y = {value}", writer.text))
    }
}
