//! The file format: one JSON document with a version and a checksum. `docs/file-format.md` describes it.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::error::{Error, Result, ensure};
use crate::model::Model;

const FORMAT: &str = "eikg";
/// The version that this release writes. It reads every version up to this one.
pub const FORMAT_VERSION: u64 = 2;

/// What a saved file holds.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Saved {
    /// The name of the Python class.
    pub estimator: String,
    /// The parameters with which it was fitted.
    pub parameters: Map<String, Value>,
    /// The names of the columns, if they had any.
    pub feature_names: Option<Vec<String>>,
    /// The model, with the evidence for its selection.
    pub model: Model,
}

/// Hashes what a value means rather than how it is written, so that re-indenting a file or changing
/// its line ends is no edit.
fn hash(value: &Value, hasher: &mut crc32fast::Hasher) {
    let start = |hasher: &mut crc32fast::Hasher, tag: u8, number: u64| {
        hasher.update(&[tag]);
        hasher.update(&number.to_le_bytes());
    };
    match value {
        Value::Null => start(hasher, b'0', 0),
        Value::Bool(flag) => start(hasher, b'b', u64::from(*flag)),
        Value::Number(number) => start(hasher, b'n', (number.as_f64().unwrap_or(f64::NAN) + 0.0).to_bits()),
        Value::String(text) => {
            start(hasher, b's', text.len() as u64);
            hasher.update(text.as_bytes());
        }
        Value::Array(items) => {
            start(hasher, b'a', items.len() as u64);
            items.iter().for_each(|item| hash(item, hasher));
        }
        Value::Object(members) => {
            start(hasher, b'o', members.len() as u64);
            let mut members: Vec<_> = members.iter().collect();
            members.sort_by_key(|(key, _)| *key);
            for (key, member) in members {
                hash(&key.as_str().into(), hasher);
                hash(member, hasher);
            }
        }
    }
}

fn checksum(content: &Value) -> String {
    let mut hasher = crc32fast::Hasher::new();
    hash(content, &mut hasher);
    format!("{:08x}", hasher.finalize())
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!(
        "The model file is damaged: {cause}. Restore it from a copy, or save the model again."
    ))
}

impl Saved {
    /// The text of the file.
    pub fn to_json(&self) -> String {
        let content = json!(self);
        let checksum = checksum(&content);
        format!(
            r#"{{"format":"{FORMAT}","version":{FORMAT_VERSION},"checksum":"{checksum}","content":{content}}}"#
        )
    }

    /// Reads the text of a file. Nothing in it is run, and a model that loads cannot panic.
    pub fn from_json(text: &str) -> Result<Self> {
        let mut file: Value = serde_json::from_str(text).map_err(|error| match error.is_eof() {
            true => damaged(format_args!("it is truncated ({error})")),
            false => damaged(format_args!("it is not valid JSON ({error})")),
        })?;
        ensure!(
            file["format"] == FORMAT,
            "This is not an eikg model file: its \"format\" is not \"{FORMAT}\"."
        );
        let version = file["version"]
            .as_u64()
            .filter(|&version| version > 0)
            .ok_or_else(|| damaged("it has no valid version"))?;
        ensure!(
            version <= FORMAT_VERSION,
            "The model file has format version {version}, which is newer than this release reads \
             (up to {FORMAT_VERSION}). Upgrade eikg."
        );
        let content = file["content"].take();
        if file["checksum"] != checksum(&content) || file.as_object().map(Map::len) != Some(4) {
            return Err(damaged("its checksum does not match, so it was edited or corrupted"));
        }
        let saved: Self = serde_json::from_value(content).map_err(damaged)?;
        let names_fit = || {
            saved.feature_names.as_ref().is_none_or(|names| names.len() == saved.model.predictor().width())
        };
        if saved.model.is_consistent() && names_fit() {
            Ok(saved)
        } else {
            Err(damaged("the sizes of its parts disagree"))
        }
    }
}
