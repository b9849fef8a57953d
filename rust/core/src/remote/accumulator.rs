//! The two ends of a pass over rows that lie elsewhere.
//!
//! [`Remote`] drives any fit by turning each pass into bytes for a caller's function. Wherever the
//! rows are, an [`Accumulator`] made from those bytes takes them in and gives back a summary.

use super::passes::Running;
use crate::engine::message::{decode, encode, unreadable};
use crate::engine::pass::{Driver, Portable, Summaries};
use crate::engine::rows::{Folds, Rows};
use crate::engine::runtime;
use crate::errors::{DataError, MessageError, Result, ensure};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A driver whose `send(request, [start, end])` runs one pass over all rows, through accumulators,
/// and returns the merged summary. The pass takes the fit's progress from `start` to `end`.
pub struct Remote<F> {
    /// The number of features.
    pub width: usize,
    /// The number of targets.
    pub targets: usize,
    /// Runs one pass.
    pub send: F,
}

impl<F: Fn(&[u8], [f64; 2]) -> Result<Vec<u8>>> Driver for Remote<F> {
    fn width(&self) -> usize {
        self.width
    }

    fn targets(&self) -> usize {
        self.targets
    }

    fn in_memory(&self) -> Option<&Rows<'_>> {
        None
    }

    fn run<P: Portable>(&self, folds: &Folds, pass: &P) -> Result<Summaries<P>> {
        let request = [encode(&(VERSION, self.width, self.targets, folds)), pass.to_bytes()].concat();
        let summaries: Summaries<P> = decode(&(self.send)(&request, [0.0, 1.0].map(runtime::share_after))?)?;
        ensure!(summaries.len() == pass.jobs(), MessageError::OtherPass);
        runtime::advance(1.0);
        Ok(summaries)
    }
}

/// One pass's summary of the rows and summaries that it has been given, in the order of the rows.
pub struct Accumulator {
    width: usize,
    targets: usize,
    folds: Folds,
    running: Box<dyn Running>,
}

impl Accumulator {
    /// For the pass that a [`Remote`] asked for.
    pub fn new(request: &[u8]) -> Result<Self> {
        let (version, rest): (&str, _) = postcard::take_from_bytes(request).map_err(unreadable)?;
        if version != VERSION {
            return Err(MessageError::OtherVersion { theirs: version.into(), ours: VERSION }.into());
        }
        let ((width, targets, folds), pass) = postcard::take_from_bytes(rest).map_err(unreadable)?;
        Ok(Self { width, targets, folds, running: super::passes::start(pass, None)? })
    }

    /// Takes in rows, of which the first is row `offset` of the data. Returns a hash of their values
    /// and positions, whose wrapping sum over all rows does not depend on how they are divided.
    pub fn add(&mut self, rows: &Rows, offset: usize) -> Result<u64> {
        ensure!(rows.width() == self.width, DataError::Width { found: rows.width(), expected: self.width });
        ensure!(
            rows.targets() == self.targets,
            DataError::TargetWidth { found: rows.targets(), expected: self.targets }
        );
        if rows.count() == 0 {
            Ok(0)
        } else {
            self.running.add(&self.folds, &Rows { offset, ..rows.clone() })
        }
    }

    /// Takes in another accumulator's summary of later rows.
    pub fn absorb(&mut self, summary: &[u8]) -> Result<()> {
        self.running.absorb(summary)
    }

    /// The summary so far.
    pub fn summary(&self) -> Vec<u8> {
        self.running.summary()
    }
}
