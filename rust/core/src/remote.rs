//! Passes over rows that lie elsewhere: in batches on disk, or in the partitions of a cluster.
//!
//! [`Remote`] drives any fit by turning each pass into bytes for a caller's function. Wherever the
//! rows are, an [`Accumulator`] made from those bytes takes them in and gives back a summary.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::bezier::DomainPass;
use crate::error::{Error, Result, ensure};
use crate::networks::{LayerPass, OnHeldOut};
use crate::pass::{Driver, Pass, Portable, Summaries, merge_all};
use crate::pursuit::{GradientPass, SamplePass};
use crate::regressor::PowerPass;
use crate::rows::{Folds, Rows, fingerprint};
use crate::runtime;
use crate::search::{HeldOutModel, HeldOutPass, ScorePass};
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
        ensure!(summaries.len() == pass.jobs(), "The summary that came back belongs to another pass.");
        runtime::advance(1.0);
        Ok(summaries)
    }
}

/// A pass of any type, with its summaries so far.
trait Running: Send + Sync {
    fn add(&mut self, folds: &Folds, rows: &Rows) -> Result<u64>;
    fn absorb(&mut self, summary: &[u8]) -> Result<()>;
    fn summary(&self) -> Vec<u8>;
}

impl<P: Pass + Send> Running for (P, Summaries<P>) {
    fn add(&mut self, folds: &Folds, rows: &Rows) -> Result<u64> {
        let total = AtomicU64::new(0);
        let later = rows
            .run_and_visit(folds, &self.0, &|range| _ = total.fetch_add(fingerprint(rows, range), Relaxed))?;
        self.1 = merge_all(&self.0, std::mem::take(&mut self.1), later);
        Ok(total.into_inner())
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

fn running<P: Pass + Send + 'static>(pass: P) -> Box<dyn Running> {
    let nothing: Summaries<P> = (0..pass.jobs()).map(|_| None).collect();
    Box::new((pass, nothing))
}

/// Declares every pass that can be sent. A driver does not compile with a pass that is not listed.
macro_rules! portable_passes {
    ($($pass:ident),+) => {
        #[derive(Serialize, Deserialize)]
        #[allow(clippy::enum_variant_names)]
        enum PassKind {
            /// Held-out models, and then the message of another pass.
            OnHeldOut,
            $($pass),+
        }

        $(impl Portable for $pass {
            fn to_bytes(&self) -> Vec<u8> {
                encode(&(PassKind::$pass, self))
            }
        })+

        /// The pass in `message`, on the table's columns or on the out-of-fold values of `models`.
        fn start(message: &[u8], models: Option<Vec<HeldOutModel>>) -> Result<Box<dyn Running>> {
            let (kind, fields) = postcard::take_from_bytes(message).map_err(unreadable)?;
            Ok(match (kind, models) {
                (PassKind::OnHeldOut, _) => {
                    let (models, inner) = postcard::take_from_bytes(fields).map_err(unreadable)?;
                    start(inner, Some(models))?
                }
                $(
                    (PassKind::$pass, None) => running(decode::<$pass>(fields)?),
                    (PassKind::$pass, Some(models)) => running(OnHeldOut { models, pass: decode::<$pass>(fields)? }),
                )+
            })
        }
    };
}

portable_passes!(
    ColumnPass,
    LayerPass,
    PowerPass,
    ScorePass,
    HeldOutPass,
    DomainPass,
    SamplePass,
    GradientPass
);

impl<P: Portable> Portable for OnHeldOut<&[HeldOutModel], &P> {
    fn to_bytes(&self) -> Vec<u8> {
        [encode(&(PassKind::OnHeldOut, self.models)), self.pass.to_bytes()].concat()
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
            return Err(unreadable(format_args!("version {version} met version {VERSION}")));
        }
        let ((width, targets, folds), pass) = postcard::take_from_bytes(rest).map_err(unreadable)?;
        Ok(Self { width, targets, folds, running: start(pass, None)? })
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
        ensure!(
            rows.targets() == self.targets,
            "y has {} columns, but the fit expects {}.",
            rows.targets(),
            self.targets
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
