//! What the numbers in a table's columns stand for.

use std::sync::{Arc, Mutex};

use crate::engine::runtime::unpoisoned;

/// What the numbers in one column stand for. In every kind, NaN is a gap.
#[derive(Debug, Clone)]
pub enum ColumnKind {
    /// Themselves.
    Number,
    /// Seconds.
    Time,
    /// Codes of levels. A negative code is a gap too.
    Levels(Dictionary),
}

/// Some sorted texts, and the position among them of each text of a dictionary.
type Translation = (Arc<[String]>, Arc<[Option<u32>]>);

/// The text of each code in one table's column. Another table may code the same levels differently.
#[derive(Debug, Clone)]
pub struct Dictionary {
    pub(crate) texts: Arc<Vec<String>>,
    /// Whether the user said that these are levels, even if they look like numbers.
    pub(crate) is_declared: bool,
    /// The latest translation, which every chunk of a pass needs.
    translation: Arc<Mutex<Option<Translation>>>,
}

impl Dictionary {
    /// Texts may be unused or repeated. Declared levels are never taken for a spoilt numeric column.
    pub fn new(texts: Vec<String>, is_declared: bool) -> Self {
        Self { texts: texts.into(), is_declared, translation: Arc::default() }
    }

    /// The position of each code's text in `sorted`, where it has one.
    pub(crate) fn positions_in(&self, sorted: &Arc<[String]>) -> Arc<[Option<u32>]> {
        let mut translation = unpoisoned(self.translation.lock());
        translation.take_if(|(earlier, _)| !Arc::ptr_eq(earlier, sorted));
        let position = |text: &String| sorted.binary_search(text).ok().map(|position| position as u32);
        translation
            .get_or_insert_with(|| (sorted.clone(), self.texts.iter().map(position).collect()))
            .1
            .clone()
    }
}
