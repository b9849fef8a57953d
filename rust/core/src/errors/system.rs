//! Failures of memory, LAPACK, files and messages between processes.

use std::path::PathBuf;

use num_bigint::BigUint;

/// The limit that a request passes, in bytes.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
pub enum MemoryLimit {
    #[error("over this machine's limit of {:.1} GB", .0 / 1e9)]
    Machine(f64),
    #[error("but the process's limit (ulimit) leaves {:.2} GB", .0 / 1e9)]
    Process(f64),
}

/// What was too large for memory.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
pub enum MemoryRequest {
    #[error("{width} features in {folds} fold(s) are too many. Use fewer features or folds.")]
    Summaries { width: usize, folds: usize },
    #[error("{0} fits at once are too many. Lower cv or max_degree.")]
    Fits(usize),
    #[error("the splits of cv are too many. Use fewer, or ones that test each row once.")]
    Splits,
    #[error("{count} candidates with top_k={top_k} are too many. Lower max_combination_size or top_k.")]
    Candidates { count: usize, top_k: usize },
    #[error("n_controls={0} is too many. Lower the degree or the dimension.")]
    Controls(BigUint),
    #[error("{0} parameters per member are too many. Lower n_terms or n_members.")]
    Parameters(usize),
    #[error("a kernel over {0} rows is too large. Fit to fewer rows or targets.")]
    Centres(usize),
    #[error("a background of {0} rows is too large. Pass a sample of it.")]
    Background(usize),
    #[error("the result is too large. Predict fewer rows at once.")]
    Result,
    #[error("LAPACK cannot be loaded. Raise the limit.")]
    Lapack,
}

/// LAPACK could not be loaded, or did not converge.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
pub enum LapackError {
    #[error("cannot load {}: {reason}. Reinstall eikg.", path.display())]
    Load { path: PathBuf, reason: String },
    #[error("{0}")]
    Svd(String),
}

/// A model file that cannot be read.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
pub enum FileError {
    #[error("This is not an eikg model file: its \"format\" is not \"eikg\".")]
    OtherFormat,
    #[error(
        "The model file has format version {version}, which is newer than this release reads (up to \
         {newest}). Upgrade eikg."
    )]
    NewerVersion { version: u64, newest: u64 },
    #[error("The model file is damaged: {0}. Restore it from a copy, or save the model again.")]
    Damaged(Damage),
}

/// What is wrong with a model file. The texts are the JSON parser's.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Damage {
    #[error("it is truncated ({0})")]
    Truncated(String),
    #[error("it is not valid JSON ({0})")]
    NotJson(String),
    #[error("it has no valid version")]
    NoVersion,
    #[error("its checksum does not match, so it was edited or corrupted")]
    Checksum,
    #[error("{0}")]
    Fields(String),
    #[error("the sizes of its parts disagree")]
    Sizes,
}

/// A message between processes that cannot be used.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
pub enum MessageError {
    #[error("A message between processes could not be read ({0}). Install the same eikg on all workers.")]
    Unreadable(String),
    #[error("A message from eikg {theirs} reached eikg {ours}. Install the same eikg on all workers.")]
    OtherVersion { theirs: String, ours: &'static str },
    #[error("The summary that came back belongs to another pass.")]
    OtherPass,
}
