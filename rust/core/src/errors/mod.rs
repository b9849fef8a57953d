//! Every way in which the core can fail. Each variant carries the values that its message names.

mod data;
mod error;
mod request;
mod space;
mod system;

pub use data::{ColumnFault, ColumnLabel, DataError, Overflow};
pub(crate) use error::ensure;
pub use error::{Error, GroupError, Result};
pub use request::{FoldError, ParameterError, Unsupported};
pub use space::SpaceError;
pub use system::{Damage, FileError, LapackError, MemoryLimit, MemoryRequest, MessageError};
