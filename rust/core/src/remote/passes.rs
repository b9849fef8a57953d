//! The list of passes that can be sent to wherever the rows are.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};

use crate::engine::message::{decode, encode, unreadable};
use crate::engine::pass::{Pass, Portable, Summaries, merge_all};
use crate::engine::rows::{Folds, Rows, fingerprint};
use crate::engine::summary::ColumnPass;
use crate::errors::Result;
use crate::inputs::{SamplePass, StatisticsPass};
use crate::models::bezier::DomainPass;
use crate::models::kolmogorov_gabor::CentrePass;
use crate::models::networks::{LayerPass, OnHeldOut};
use crate::models::pursuit::{GradientPass, ResidualPass};
use crate::models::regressor::PowerPass;
use crate::models::search::{HeldOutModel, HeldOutPass, ScorePass};

/// A pass of any type, with its summaries so far.
pub(super) trait Running: Send + Sync {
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
            /// Registers-out models, and then the message of another pass.
            OnHeldOut,
            $($pass),+
        }

        $(impl Portable for $pass {
            fn to_bytes(&self) -> Vec<u8> {
                encode(&(PassKind::$pass, self))
            }
        })+

        /// The pass in `message`, on the table's columns or on the out-of-fold values of `models`.
        pub(super) fn start(message: &[u8], models: Option<Vec<HeldOutModel>>) -> Result<Box<dyn Running>> {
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
    StatisticsPass,
    SamplePass,
    GradientPass,
    ResidualPass,
    CentrePass
);

impl<P: Portable> Portable for OnHeldOut<&[HeldOutModel], &P> {
    fn to_bytes(&self) -> Vec<u8> {
        [encode(&(PassKind::OnHeldOut, self.models)), self.pass.to_bytes()].concat()
    }
}
