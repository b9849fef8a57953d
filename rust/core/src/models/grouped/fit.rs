//! The fits of all groups, side by side.

use super::model::{Group, Grouped, KeyColumn, gather, key_label};
use super::partition::Partition;
use crate::engine::predict::Predict;
use crate::engine::rows::{Block, Rows};
use crate::engine::runtime;
use crate::errors::{DataError, Error, GroupError, Result, ensure};
use crate::validation::R2Summary;

/// Any fit repays a thread, however few its rows.
const ROW_COST: usize = 100_000;

/// How the rows are grouped.
#[derive(Debug, Clone)]
pub struct GroupSettings<'a> {
    /// The columns that make the groups.
    pub keys: Vec<KeyColumn>,
    /// The groups that they make.
    pub partition: &'a Partition,
    /// Whether a model of all rows stands in for a group that cannot be fitted, and for new keys.
    pub pooled: bool,
}

fn score(model: &impl Predict, rows: &Rows) -> f64 {
    let measure = || {
        let predictions = model.predict(&rows.x).ok()?;
        R2Summary::measure(&Rows { x: predictions.as_slice().into(), ..rows.clone() }).ok()?
    };
    measure().map_or(f64::NAN, |summary| summary.r2())
}

impl<M: Predict + Send> Grouped<M> {
    /// Gives `fit` the rows of each group in their order, without the key columns.
    pub fn fit(all: &Rows, settings: GroupSettings, fit: impl Fn(&Rows) -> Result<M> + Sync) -> Result<Self> {
        let GroupSettings { keys, partition, pooled } = settings;
        let mut grouped =
            Self { width: all.x.width(), keys, groups: Vec::new(), pooled: None, places: Default::default() };
        let (keys, features) = (grouped.key_positions(), grouped.features());
        ensure!(all.count() > 0 && !features.is_empty(), DataError::Empty);
        ensure!(all.y.width() == 1, DataError::SeveralTargets { found: all.y.width() });
        let (whole, progress) = (
            Rows { x: all.x.select(&features), ..all.clone() },
            runtime::Tally::new(all.count() * (1 + usize::from(pooled))),
        );
        if pooled {
            grouped.pooled = Some(Box::new(fit(&whole).map_err(|error| error.within(None, &features))?));
            progress.add(all.count());
        }

        let results = partition.map(usize::MAX, ROW_COST, |own, [x, y, weights]: &mut [Block; 3]| {
            let weights = whole.weights.as_ref().map(|table| gather(table, own, weights));
            let rows =
                Rows { x: gather(&whole.x, own, x), y: gather(&whole.y, own, y), weights, ..whole.clone() };
            let key = Partition::key(&all.x, &keys, own[0]);
            let model = fit(&rows).map_err(|error| error.within(Some(own), &features));
            let used = match (&model, grouped.pooled.as_deref()) {
                (Ok(model), _) | (_, Some(model)) => model,
                (Err(error), None) => return Err(Box::new((key, error.clone()))),
            };
            let score = score(used, &rows);
            progress.add(own.len());
            Ok(Box::new(Group {
                key,
                size: own.len(),
                score,
                model: model.map_err(|error| error.to_string()),
            }))
        });

        let failed =
            results.iter().filter_map(|(rows, result)| Some((rows.len(), &**result.as_ref().err()?)));
        if let Some((size, (key, error))) = failed.clone().min_by_key(|(_, (key, _))| key) {
            // A bad cell is no fault of its group, and would stop the pooled fit too.
            ensure!(
                !matches!(error, Error::NonFinite { .. } | Error::Data(DataError::NegativeWeight { .. })),
                error.clone()
            );
            return Err(GroupError::Unfitted {
                key: key_label(key),
                size,
                count: failed.count(),
                cause: Box::new(error.clone()),
            }
            .into());
        }
        let mut groups: Vec<_> = results.into_iter().flat_map(|(_, group)| group).collect();
        groups.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        grouped.groups = groups.into_iter().map(|group| *group).collect();
        Ok(grouped)
    }
}
