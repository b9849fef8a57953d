//! Numbers that may be infinite or NaN. JSON has no words for those, so they are written as text.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Serialize, Deserialize)]
enum Special {
    #[serde(rename = "inf")]
    Above,
    #[serde(rename = "-inf")]
    Below,
    #[serde(rename = "nan")]
    Undefined,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "a number, \"inf\", \"-inf\" or \"nan\"")]
enum Real {
    Finite(f64),
    Special(Special),
}

impl From<f64> for Real {
    fn from(value: f64) -> Self {
        match value {
            f64::INFINITY => Self::Special(Special::Above),
            f64::NEG_INFINITY => Self::Special(Special::Below),
            _ if value.is_nan() => Self::Special(Special::Undefined),
            _ => Self::Finite(value),
        }
    }
}

impl From<Real> for f64 {
    fn from(real: Real) -> Self {
        match real {
            Real::Finite(value) => value,
            Real::Special(Special::Above) => f64::INFINITY,
            Real::Special(Special::Below) => f64::NEG_INFINITY,
            Real::Special(Special::Undefined) => f64::NAN,
        }
    }
}

/// For `#[serde(with)]` on an `f64`.
pub(super) mod one {
    use super::*;

    pub fn serialize<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
        Real::from(*value).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
        Real::deserialize(deserializer).map(f64::from)
    }
}

/// For `#[serde(with)]` on a `Vec<f64>`.
pub(super) mod many {
    use super::*;

    pub fn serialize<S: Serializer>(values: &[f64], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(values.iter().copied().map(Real::from))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<f64>, D::Error> {
        Ok(Vec::<Real>::deserialize(deserializer)?.into_iter().map(f64::from).collect())
    }
}
