//! Values as bytes, for another process of the same release.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::errors::{Error, MessageError, Result};

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("passes and summaries have known lengths")
}

pub(crate) fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::from(MessageError::Unreadable(cause.to_string()))
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(unreadable)
}
