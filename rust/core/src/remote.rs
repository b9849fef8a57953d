//! Passes over rows that lie elsewhere: in batches on disk, or in the partitions of a cluster.
//!
//! [`Remote`] drives any fit by turning each pass into bytes for a caller's function. Wherever the
//! rows are, an [`Accumulator`] made from those bytes takes them in and gives back a summary.

use std::any::type_name;
use std::sync::atomic::AtomicU64;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result, ensure};
use crate::features::Raw;
use crate::networks::{HeldOutColumns, Prefix};
use crate::pass::{Driver, Portable, Summaries, merge_all};
use crate::pursuit::{GradientPass, SamplePass};
use crate::regressor::PowerPass;
use crate::rows::{Folds, Rows};
use crate::runtime;
use crate::search::{HeldOutPass, ScorePass};
use crate::summary::ColumnPass;

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("passes and summaries have known lengths")
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!(
        "A message between processes could not be read ({cause}). Install the same eikg on all workers."
    ))
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(unreadable)
}

/// A driver whose `send(request, [start, end])` runs one pass over all rows, through accumulators,
/// and returns the merged summary. The pass takes the fit's progress from `start` to `end`.
pub struct Remote<F> {
    /// The number of features.
    pub width: usize,
    /// Runs one pass.
    pub send: F,
}

impl<F: Fn(&[u8], [f64; 2]) -> Result<Vec<u8>>> Driver for Remote<F> {
    fn width(&self) -> usize {
        self.width
    }

    fn in_memory(&self) -> Option<&Rows<'_>> {
        None
    }

    fn run<P: Portable>(&self, folds: &Folds, pass: &P) -> Result<Summaries<P>> {
        let request = encode(&(VERSION, type_name::<P>(), self.width, folds, pass));
        let summaries: Summaries<P> = decode(&(self.send)(&request, [0.0, 1.0].map(runtime::share_after))?)?;
        ensure!(summaries.len() == pass.jobs(), "The summary that came back belongs to another pass.");
        runtime::advance(1.0);
        Ok(summaries)
    }
}

/// A pass of any type, with its summaries so far.
trait Running: Send + Sync {
    fn add(&mut self, folds: &Folds, rows: &Rows) -> Result<()>;
    fn absorb(&mut self, summary: &[u8]) -> Result<()>;
    fn summary(&self) -> Vec<u8>;
}

impl<P: Portable + Send> Running for (P, Summaries<P>)
where
    P::Summary: Sync,
{
    fn add(&mut self, folds: &Folds, rows: &Rows) -> Result<()> {
        let later = rows.run_here(folds, &self.0)?;
        self.1 = merge_all(&self.0, std::mem::take(&mut self.1), later);
        Ok(())
    }

    fn absorb(&mut self, summary: &[u8]) -> Result<()> {
        let later = decode(summary)?;
        self.1 = merge_all(&self.0, std::mem::take(&mut self.1), later);
        Ok(())
    }

    fn summary(&self) -> Vec<u8> {
        encode(&self.1)
    }
}

fn start<P: Portable + Send + 'static>(pass: &[u8]) -> Result<Box<dyn Running>>
where
    P::Summary: Sync,
{
    let pass: P = decode(pass)?;
    let nothing: Summaries<P> = (0..pass.jobs()).map(|_| None).collect();
    Ok(Box::new((pass, nothing)))
}

/// One pass's summary of the rows and summaries that it has been given, in the order of the rows.
pub struct Accumulator {
    width: usize,
    folds: Folds,
    running: Box<dyn Running>,
}

impl Accumulator {
    /// For the pass that a [`Remote`] asked for.
    pub fn new(request: &[u8]) -> Result<Self> {
        let ((version, name), rest): ((&str, &str), _) =
            postcard::take_from_bytes(request).map_err(unreadable)?;
        if version != VERSION {
            return Err(unreadable(format_args!("version {version} met version {VERSION}")));
        }
        let ((width, folds), pass) = postcard::take_from_bytes(rest).map_err(unreadable)?;
        macro_rules! find {
            ($($pass:ty),+) => {
                $(if name == type_name::<$pass>() {
                    return Ok(Self { width, folds, running: start::<$pass>(pass)? });
                })+
            };
        }
        macro_rules! find_for {
            ($($features:ty),+) => {
                $(find!(ColumnPass<$features>, PowerPass<$features>);)+
                $(find!(ScorePass<$features>, HeldOutPass<$features>);)+
            };
        }
        find_for!(Raw, Prefix, HeldOutColumns);
        find!(SamplePass, GradientPass);
        Err(unreadable(format_args!("{name} is unknown")))
    }

    /// Takes in rows, of which the first is row `offset` of the data. Returns a hash of their values
    /// and positions, whose wrapping sum over all rows does not depend on how they are divided.
    pub fn add(&mut self, rows: &Rows, offset: usize) -> Result<u64> {
        ensure!(
            rows.width() == self.width,
            "X has {} features, but the first rows had {}.",
            rows.width(),
            self.width
        );
        let fingerprint = AtomicU64::new(0);
        if rows.count() > 0 {
            self.running
                .add(&self.folds, &Rows { offset, fingerprint: Some(&fingerprint), ..rows.clone() })?;
        }
        Ok(fingerprint.into_inner())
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
