//! Recognises a numeric column that was read as text, which must never silently become levels.

use std::collections::HashMap;

use super::column_tally::LevelCount;
use crate::errors::ColumnFault;

/// A column with fewer distinct values loses nothing by being read as levels.
const MANY_VALUES: usize = 20;
/// The share of the distinct values that must look like numbers.
const NEARLY_ALL: f64 = 0.9;

/// Whether a person would read the text as one number: `1,5`, `1 200.50`, `$3`, `(7)`, `12%` or `1.5 kg`.
fn looks_numeric(text: &str) -> bool {
    let is_decoration = |letter: char| letter.is_whitespace() || "$€£¥₹%()+-−'\"=<>~".contains(letter);
    let without_unit = match text
        .trim_end()
        .trim_end_matches(|letter: char| letter.is_alphabetic() || "°/²³".contains(letter))
    {
        // A unit follows a space or a decimal mark, which tells `12 kg` from a seat such as `12A`.
        number if number.contains([' ', '.', ',']) => number,
        _ => text,
    };
    let is_separator = |letter: char| letter.is_whitespace() || ".,'’_".contains(letter);
    let bare = without_unit.trim_matches(is_decoration);
    let (digits, exponent) = bare.split_once(['e', 'E']).unwrap_or((bare, "0"));
    // Every group between two separators has three digits, which rules out dates and addresses.
    let groups: Vec<_> = digits.split(is_separator).collect();
    let inner = groups.get(1..groups.len() - 1).unwrap_or_default();
    digits.contains(|letter: char| letter.is_ascii_digit())
        && groups.iter().all(|group| group.bytes().all(|byte| byte.is_ascii_digit()))
        && inner.iter().all(|group| group.len() == 3)
        && exponent.parse::<i32>().is_ok()
}

/// Fails if nearly all of many distinct texts look like numbers.
pub fn check_not_spoilt(counts: &HashMap<String, LevelCount>) -> std::result::Result<(), ColumnFault> {
    let (distinct, numeric) = (counts.len(), counts.keys().filter(|text| looks_numeric(text)).count());
    if distinct < MANY_VALUES || (numeric as f64) < NEARLY_ALL * distinct as f64 {
        return Ok(());
    }
    // The cell to show is the earliest of those least like a number.
    let likeness = |text: &str| (looks_numeric(text), text.parse::<f64>().is_ok());
    let (cell, count) =
        counts.iter().min_by_key(|(text, count)| (likeness(text), count.first_row)).expect("many values");
    Err(ColumnFault::SpoiltNumbers { numeric, distinct, cell: cell.clone(), row: count.first_row })
}

/// Fails if the texts of a table's only column are whole rows of a file that was read with the wrong separator.
pub fn check_is_split(counts: &HashMap<String, LevelCount>) -> std::result::Result<(), ColumnFault> {
    let is_everywhere =
        |separator: &char| counts.len() >= MANY_VALUES && counts.keys().all(|text| text.contains(*separator));
    match (
        [';', '\t', '|'].into_iter().find(is_everywhere),
        counts.iter().min_by_key(|(_, count)| count.first_row),
    ) {
        (Some(separator), Some((cell, _))) => Err(ColumnFault::UnsplitRows { cell: cell.clone(), separator }),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::looks_numeric;

    #[test]
    fn numbers_as_people_write_them_are_told_from_labels() {
        for text in [
            "7", " 1,5", "1.234,5", "1 200.50", "-$3", "(7)", "12 %", "1.5kg", "−2", "1,2E-05", "'4", ",5",
            "3 €",
        ] {
            assert!(looks_numeric(text), "{text}");
        }
        for text in
            ["", "-", "n/a", "A12", "12A", "id_7", "2020-01-31", "31.01.2020", "10.0.0.1", "12:30", "3-4"]
        {
            assert!(!looks_numeric(text), "{text}");
        }
    }
}
