//! The texts by which other programs know a level.

use std::collections::BTreeMap;

/// The index for each level's text, and for the texts that its value has in other types: 17 may come as `17.0`,
/// and True as `true` or `1`. A level's own text always wins.
pub fn spellings(texts: &[String]) -> BTreeMap<String, usize> {
    let mut indices = BTreeMap::new();
    for (index, text) in texts.iter().enumerate() {
        let others = match text.as_str() {
            "True" => vec!["true".into(), "1".into()],
            "False" => vec!["false".into(), "0".into()],
            _ if text.parse::<i64>().is_ok_and(|value| value.to_string() == *text) => {
                vec![format!("{text}.0")]
            }
            _ => Vec::new(),
        };
        indices.extend(others.into_iter().map(|other| (other, index)));
    }
    indices.extend(texts.iter().cloned().zip(0..));
    indices
}
