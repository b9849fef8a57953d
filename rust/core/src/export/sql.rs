//! An expression as one query, whose steps each add the columns that later ones use more than once.
//!
//! It has no join, so the rows keep their order.

use itertools::Itertools;

use super::spellings::spellings;
use crate::errors::{ParameterError, Result, Unsupported, ensure};
use crate::expression::{Expression, Function, Operation, Value};

/// Databases limit the depth of an expression, so long sums and polynomials are written in groups of this size.
const GROUP_TERMS: usize = 24;
/// The branches at each level of the search for a level's text.
const BRANCHES: usize = 12;

/// A database's kind of SQL.
#[derive(Debug, Clone, Copy, PartialEq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Dialect {
    DuckDb,
    Sqlite,
    PostgreSql,
}

/// What a query reads. Every name is plain text.
#[derive(Debug, Clone, Copy)]
pub struct Query<'a> {
    /// The database's kind.
    pub dialect: Dialect,
    /// The table's name, after that of its schema if it needs one.
    pub table: &'a [String],
    /// The column for each input.
    pub columns: &'a [String],
    /// The inputs that hold times, also where those are levels.
    pub times: &'a [usize],
    /// Columns to return beside the prediction.
    pub kept: &'a [String],
}

fn quoted(text: &str, mark: char) -> Result<String> {
    ensure!(!text.contains('\0'), ParameterError::NulInSql(text.into()));
    Ok(format!("{mark}{}{mark}", text.replace(mark, &format!("{mark}{mark}"))))
}

/// Without an exponent, a database would read a decimal of fixed point.
fn number(value: f64) -> String {
    if value.is_sign_negative() { format!("({value:e})") } else { format!("{value:e}") }
}

fn sum(terms: Vec<String>) -> String {
    match terms.len() > GROUP_TERMS {
        true => sum(terms.chunks(GROUP_TERMS).map(|group| sum(group.to_vec())).collect()),
        false => format!("({})", terms.join(" + ")),
    }
}

/// The index for the text `x`, by a tree of comparisons among the sorted `entries`.
fn search(x: &str, entries: &[(String, usize)], unseen: usize) -> String {
    if entries.is_empty() {
        return unseen.to_string();
    }
    if entries.len() <= BRANCHES {
        let cases = entries.iter().map(|(text, index)| format!("WHEN {text} THEN {index}")).join(" ");
        return format!("CASE {x} {cases} ELSE {unseen} END");
    }
    let branch = |part: &[(String, usize)]| {
        format!("WHEN {x} <= {} THEN {}", part[part.len() - 1].0, search(x, part, unseen))
    };
    format!(
        "CASE {} ELSE {unseen} END",
        entries.chunks(entries.len().div_ceil(BRANCHES)).map(branch).join(" ")
    )
}

impl Dialect {
    fn most_columns(self) -> usize {
        match self {
            Self::DuckDb => usize::MAX,
            Self::Sqlite => 2000,
            Self::PostgreSql => 1664,
        }
    }

    /// Stops the database from pasting a step's expressions into every place that uses them.
    fn fence(self) -> &'static str {
        match self {
            Self::DuckDb => "",
            Self::Sqlite => " LIMIT -1 OFFSET 0",
            Self::PostgreSql => " OFFSET 0",
        }
    }

    /// A column as float64, with NULL for every gap.
    fn read_number(self, x: &str, is_time: bool) -> String {
        match (self, is_time) {
            (Self::DuckDb, false) => format!("NULLIF(CAST({x} AS DOUBLE), CAST('NaN' AS DOUBLE))"),
            (Self::DuckDb, true) => format!("epoch({x})"),
            // Its shell imports an empty field as an empty text.
            (Self::Sqlite, false) => format!("CAST(NULLIF({x}, '') AS REAL)"),
            // It puts a time of day on the first of January 2000.
            (Self::Sqlite, true) => format!(
                "CASE WHEN typeof({x}) = 'text' THEN strftime('%s', {x}) + (strftime('%f', {x}) - strftime('%S', {x})) \
                 - ({x} LIKE '__:%') * strftime('%s', '00:00') \
                 ELSE CAST({x} AS REAL) END"
            ),
            // A boolean has no cast to a float.
            (Self::PostgreSql, false) => format!(
                "CASE CAST({x} AS text) WHEN 'true' THEN 1 WHEN 'false' THEN 0 WHEN 'NaN' THEN NULL \
                 ELSE CAST(CAST({x} AS text) AS float8) END"
            ),
            (Self::PostgreSql, true) => format!("CAST(EXTRACT(EPOCH FROM {x}) AS float8)"),
        }
    }

    /// A column as text that sorts by its bytes. A decimal loses the zeros at its end.
    fn read_text(self, x: &str) -> String {
        let (text, type_of) =
            (format!("CAST({x} AS TEXT)"), if self == Self::DuckDb { "typeof" } else { "pg_typeof" });
        if self == Self::Sqlite {
            return format!("{text} COLLATE BINARY");
        }
        let is_decimal = format!(
            "substr(CAST({type_of}({x}) AS TEXT), 1, 7) IN ('DECIMAL', 'numeric') AND strpos({text}, '.') > 0"
        );
        format!("CASE WHEN {is_decimal} THEN rtrim(rtrim({text}, '0'), '.') ELSE {text} END COLLATE \"C\"")
    }

    fn lookup(self, entries: impl Iterator<Item = String>, index: &str, are_indices: bool) -> String {
        let (entries, index): (Vec<_>, _) = (entries.collect(), format!("CAST({index} AS INTEGER)"));
        match self {
            Self::DuckDb => format!(
                "CAST('[{}]' AS {}[])[{index} + 1]",
                entries.join(","),
                if are_indices { "INTEGER" } else { "DOUBLE" }
            ),
            Self::PostgreSql => format!(
                "(CAST('{{{}}}' AS {}[]))[{index} + 1]",
                entries.join(","),
                if are_indices { "integer" } else { "float8" }
            ),
            // It has no arrays, but finds a place in a blob at once.
            Self::Sqlite => {
                let width = entries.iter().map(String::len).max().unwrap_or(0);
                let blob = entries.iter().map(|entry| format!("{entry:width$}")).join("");
                let kind = if are_indices { "INTEGER" } else { "REAL" };
                let entry = format!("substr(CAST('{blob}' AS BLOB), {width} * {index} + 1, {width})");
                format!("CAST(NULLIF({entry}, CAST('{:width$}' AS BLOB)) AS {kind})", "NULL")
            }
        }
    }

    /// The code for an operation, given that for each of its operands. It binds as tightly as a name.
    fn code(self, operation: &Operation, operands: &[&str]) -> Result<String> {
        let x = operands.first().copied().unwrap_or_default();
        Ok(match operation {
            Operation::Affine { constant, summands } => {
                let terms = summands.iter().zip(operands).map(|(term, x)| match (term.slope, term.centre) {
                    (1.0, 0.0) => x.to_string(),
                    (slope, 0.0) => format!("{} * {x}", number(slope)),
                    (slope, centre) => format!("{} * ({x} - {})", number(slope), number(centre)),
                });
                sum((*constant != 0.0 || summands.is_empty())
                    .then(|| number(*constant))
                    .into_iter()
                    .chain(terms)
                    .collect())
            }
            Operation::Polynomial { coefficients, .. } => {
                let group = |(index, group): (usize, &[f64])| {
                    let nested = group
                        .iter()
                        .rev()
                        .map(|&own| number(own))
                        .reduce(|sum, own| format!("({sum} * {x} + {own})"));
                    nested
                        .into_iter()
                        .chain((index > 0).then(|| format!("power({x}, {})", index * GROUP_TERMS)))
                        .join(" * ")
                };
                sum(coefficients.chunks(GROUP_TERMS).enumerate().map(group).collect())
            }
            // `least` and `greatest` would turn a NULL into a limit.
            Operation::Clamp { limits, trend, .. } => {
                let [low, high] = limits.map(number);
                match trend.map(|_| operands[1]) {
                    None => {
                        format!("CASE WHEN {x} < {low} THEN {low} WHEN {x} > {high} THEN {high} ELSE {x} END")
                    }
                    Some(z) => format!(
                        "CASE WHEN {x} < {low} AND {x} < {z} THEN CASE WHEN {z} < {low} THEN {z} ELSE {low} END \
                         WHEN {x} > {high} AND {x} > {z} THEN CASE WHEN {z} > {high} THEN {z} ELSE {high} END ELSE {x} END"
                    ),
                }
            }
            Operation::Extreme { is_larger, .. } => {
                format!(
                    "CASE WHEN {x} {} {other} THEN {other} ELSE {x} END",
                    if *is_larger { '<' } else { '>' },
                    other = operands[1]
                )
            }
            Operation::Unary { function: Function::Asinh, .. } => format!("asinh({x})"),
            Operation::Unary { function: Function::Exp, .. } => format!("exp({x})"),
            Operation::Unary { function: Function::Sqrt, .. } => format!("sqrt({x})"),
            Operation::Unary { function: Function::Squash, .. } => format!("({x} / sqrt(1 + {x} * {x}))"),
            Operation::Product(factors) if factors.is_empty() => number(1.0),
            Operation::Product(factors) => {
                let power = |(&(_, power), x): (&(Value, usize), &&str)| {
                    if power == 1 { x.to_string() } else { format!("power({x}, {power})") }
                };
                format!("({})", factors.iter().zip(operands).map(power).join(" * "))
            }
            Operation::Fill { codes, fill, .. } => {
                let known = codes
                    .iter()
                    .fold(x.to_owned(), |known, &code| format!("NULLIF({known}, {})", number(code)));
                format!("COALESCE({known}, {})", number(*fill))
            }
            Operation::Indicator { code, .. } => {
                format!(
                    "CASE WHEN {x} {} THEN 1 ELSE 0 END",
                    code.map_or("IS NULL".into(), |code| format!("= {}", number(code)))
                )
            }
            Operation::LevelIndex { texts, gap, unseen, .. } => {
                let entries =
                    spellings(texts).into_iter().map(|(text, index)| Ok((quoted(&text, '\'')?, index)));
                format!(
                    "CASE WHEN {x} IS NULL THEN {gap} ELSE {} END",
                    search(x, &entries.collect::<Result<Vec<_>>>()?, *unseen)
                )
            }
            Operation::Lookup { table, .. } => self.lookup(
                table.iter().map(|entry| if entry.is_nan() { "NULL".into() } else { format!("{entry:e}") }),
                x,
                false,
            ),
            Operation::Reindex { table, .. } => self.lookup(table.iter().map(u32::to_string), x, true),
            Operation::BrokenLine { .. } | Operation::Kernel(_) => return Err(Unsupported::NoFormula.into()),
        })
    }
}

/// The code for one value, and the columns that it reads.
#[derive(Clone, Default)]
struct Code {
    text: String,
    reads: Vec<usize>,
}

/// A column that one step computes, and that the steps carry along until its last reader.
struct Column {
    code: String,
    step: usize,
    last_reader: usize,
}

#[derive(Default)]
struct Steps {
    columns: Vec<Column>,
}

impl Steps {
    /// Makes a column of some code, in the first step that can compute it.
    fn store(&mut self, Code { text, reads }: Code) -> Code {
        let step = reads.iter().map(|&read| self.columns[read].step + 1).max().unwrap_or(0);
        reads
            .iter()
            .for_each(|&read| self.columns[read].last_reader = step.max(self.columns[read].last_reader));
        self.columns.push(Column { code: text, step, last_reader: step });
        Code { text: format!("v{}", self.columns.len() - 1), reads: vec![self.columns.len() - 1] }
    }
}

impl Expression {
    /// A query that gives the kept columns and then `prediction`, or for several outputs `prediction_0` and so on.
    pub fn to_sql(&self, query: &Query) -> Result<String> {
        let (dialect, width, needed) = (query.dialect, self.width(), self.needed_steps());
        ensure!(
            query.columns.len() == width,
            ParameterError::NameCount { found: query.columns.len(), width }
        );
        let (mut mentions, mut is_text) = (vec![0; width + self.steps().len()], vec![false; width]);
        self.outputs().iter().for_each(|output| mentions[output.0] += 1);
        for (_, operation) in &needed {
            let repeats = matches!(
                operation,
                Operation::Polynomial { .. }
                    | Operation::Clamp { .. }
                    | Operation::Extreme { .. }
                    | Operation::Unary { function: Function::Squash, .. }
            );
            operation.operands().iter().for_each(|operand| mentions[operand.0] += 1 + usize::from(repeats));
            if let Operation::LevelIndex { value, .. } = operation {
                is_text[value.0] = true;
            }
        }

        // SQLite would read a misspelt name as a text, unless the table's alias comes before it.
        let source = |name: &String| quoted(name, '"').map(|name| format!("t.{name}"));
        let (mut steps, mut codes) = (Steps::default(), vec![Code::default(); mentions.len()]);
        let mut results = Vec::new();
        for name in query.kept {
            results.push((steps.store(Code { text: source(name)?, reads: Vec::new() }), quoted(name, '"')?));
        }
        for j in (0..width).filter(|&j| mentions[j] > 0) {
            let column = source(&query.columns[j])?;
            let (number, is_time) =
                (|is_time| dialect.read_number(&column, is_time), query.times.contains(&j));
            let text = match is_text[j] {
                true => dialect.read_text(&if is_time { number(true) } else { column.clone() }),
                false => number(is_time),
            };
            codes[j] = steps.store(Code { text, reads: Vec::new() });
        }
        for (own, operation) in needed {
            let operands: Vec<_> = operation.operands().iter().map(|operand| &codes[operand.0]).collect();
            let text =
                dialect.code(operation, &operands.iter().map(|code| &*code.text).collect::<Vec<_>>())?;
            let code = Code { text, reads: operands.iter().flat_map(|code| &code.reads).copied().collect() };
            codes[own.0] = if mentions[own.0] > 1 { steps.store(code) } else { code };
        }
        for (k, output) in self.outputs().iter().enumerate() {
            let name = if self.outputs().len() > 1 { format!("prediction_{k}") } else { "prediction".into() };
            results.push((codes[output.0].clone(), name));
        }

        let last = steps.columns.iter().map(|column| column.step + 1).max().unwrap_or(0);
        results
            .iter()
            .flat_map(|(code, _)| &code.reads)
            .for_each(|&read| steps.columns[read].last_reader = last);
        let table = query.table.iter().map(|part| quoted(part, '"')).collect::<Result<Vec<_>>>()?.join(".");
        // A step's name must not hide the table's.
        let prefix = if table.to_lowercase().starts_with("\"step") { "stage" } else { "step" };
        let from = |step: usize| if step == 0 { format!("{table} AS t") } else { format!("{prefix}{step}") };
        let mut parts = Vec::new();
        for step in 0..last {
            let item = |(k, column): (usize, &Column)| match column.step == step {
                true => Some(format!("\n    {} AS v{k}", column.code)),
                false => (column.step < step && step < column.last_reader).then(|| format!(" v{k}")),
            };
            let items: Vec<_> = steps.columns.iter().enumerate().filter_map(item).collect();
            let (found, limit) = (items.len(), dialect.most_columns());
            ensure!(found <= limit, Unsupported::QueryTooWide { found, limit });
            parts.push(format!(
                "{} AS (\n  SELECT{}\n  FROM {}{}\n)",
                from(step + 1),
                items.join(","),
                from(step),
                dialect.fence()
            ));
        }
        let with = if parts.is_empty() { String::new() } else { format!("WITH {}\n", parts.join(", ")) };
        let results = results.iter().map(|(code, name)| format!("{} AS {name}", code.text)).join(", ");
        Ok(format!("{with}SELECT {results}\nFROM {}", from(last)))
    }
}
