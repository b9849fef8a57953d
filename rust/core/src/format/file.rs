//! The file format: one JSON document with a version and a checksum. `docs/file-format.md` describes it.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::checksum::checksum;
use super::read::read_model;
use super::write::write_model;
use super::{v1, v2};
use crate::errors::{Damage, Error, FileError, Result, ensure};
use crate::models::model::Model;

const FORMAT: &str = "eikg";
/// The version that this release writes. It reads every version up to this one.
pub const FORMAT_VERSION: u64 = 2;

/// What a saved file holds.
#[derive(Debug, Clone)]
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

fn damaged(damage: Damage) -> Error {
    FileError::Damaged(damage).into()
}

fn parse<T: DeserializeOwned>(content: Value) -> Result<T> {
    serde_json::from_value(content).map_err(|error| damaged(Damage::Fields(error.to_string())))
}

impl Saved {
    /// The text of the file.
    pub fn to_json(&self) -> String {
        let v2::Part { columns, predictor, evidence } = write_model(&self.model);
        let inputs =
            v2::Inputs { width: self.model.predictor().width(), names: self.feature_names.clone(), columns };
        let (estimator, parameters) = (self.estimator.clone(), self.parameters.clone());
        let content = json!(v2::Content { estimator, parameters, inputs, predictor, evidence });
        let checksum = checksum(&content);
        format!(
            r#"{{"format":"{FORMAT}","version":{FORMAT_VERSION},"checksum":"{checksum}","content":{content}}}"#
        )
    }

    /// Reads the text of a file of any version. Nothing in it is run, and a model that loads cannot panic.
    pub fn from_json(text: &str) -> Result<Self> {
        let mut file: Value = serde_json::from_str(text).map_err(|error| match error.is_eof() {
            true => damaged(Damage::Truncated(error.to_string())),
            false => damaged(Damage::NotJson(error.to_string())),
        })?;
        ensure!(file["format"] == FORMAT, FileError::OtherFormat);
        let version =
            file["version"].as_u64().filter(|&version| version > 0).ok_or(damaged(Damage::NoVersion))?;
        ensure!(version <= FORMAT_VERSION, FileError::NewerVersion { version, newest: FORMAT_VERSION });
        let content = file["content"].take();
        let is_intact = file["checksum"] == checksum(&content) && file.as_object().map(Map::len) == Some(4);
        ensure!(is_intact, damaged(Damage::Checksum));
        let v2::Content { estimator, parameters, inputs, predictor, evidence } = match version {
            1 => parse::<v1::Content>(content)?.into(),
            _ => parse(content)?,
        };
        let v2::Inputs { width, names, columns } = inputs;
        let model = read_model(width, v2::Part { columns, predictor, evidence })
            .filter(|_| names.as_ref().is_none_or(|names| names.len() == width));
        Ok(Self { estimator, parameters, feature_names: names, model: model.ok_or(damaged(Damage::Sizes))? })
    }
}
