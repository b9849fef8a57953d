//! The search for the variances of the highest evidence: first on small blocks, and then on large ones.

use super::evidence::{Evidence, EvidenceBlock, Variances, squared_errors};
use super::hyperprior::Hyperprior;
use super::kernel::{ColumnKernel, Kernel};
use super::observations::{NoiseVariances, Observation, sample_rows_of, site_ranges};
use super::points::Points;
use super::tuning::TUNING;
use crate::engine::descent::{Descent, Point};
use crate::engine::runtime;
use crate::errors::Result;
use crate::inputs::Sample;
use crate::validation::ramp;

/// Splits `observations` into `count` equal blocks of at most `rows` rows.
fn random_blocks(observations: &[Observation], count: usize, rows: usize) -> Vec<Vec<Observation>> {
    let rows = rows.min(observations.len().div_ceil(count));
    observations.chunks(rows).take(count).map(<[_]>::to_vec).collect()
}

/// Blocks of the rows nearest to one row each. They are as dense as the table, so they show the fine detail
/// that all rows together can resolve and a random block cannot.
fn local_blocks(
    kernel: &Kernel,
    sample: &Sample,
    pool: &[Observation],
    count: usize,
    rows: usize,
) -> Result<Vec<Vec<Observation>>> {
    let kernel = &Kernel { linear: Vec::new(), ..kernel.clone() };
    let (points, seeds) = [pool, &pool[..pool.len().min(TUNING.seeds)]]
        .map(|own| Points::of_sample(kernel, sample, &sample_rows_of(own)))
        .into();
    let (covariances, variances) =
        (kernel.matrix(&seeds, &points.weighted(kernel))?, kernel.diagonal(&points));
    let (mut free, mut blocks): (Vec<_>, _) = ((0..pool.len()).collect(), Vec::new());
    while blocks.len() < count && !free.is_empty() {
        let seed = free.iter().copied().filter(|&i| i < seeds.count).min().unwrap_or(0);
        let nearness = |&i: &usize| covariances[[i, seed]] / variances[i].sqrt();
        free.sort_by(|a, b| nearness(a).total_cmp(&nearness(b)));
        let mut block = free.split_off(free.len().saturating_sub(rows));
        block.sort_unstable();
        blocks.push(block.into_iter().map(|i| pool[i]).collect());
    }
    Ok(blocks)
}

/// A descent from one start.
struct Search {
    prior: Hyperprior,
    /// Variances below this share of the noise are switched off.
    negligible: f64,
    descent: Option<Descent>,
    /// The common scale at the best parameters, and the rows that they were judged on.
    scale: f64,
    rows: usize,
}

impl Search {
    fn position(&self) -> &[f64] {
        self.descent.as_ref().map_or(&self.prior.means, |descent| &descent.best.position)
    }

    fn variances(&self) -> Variances {
        self.prior.variances(self.position(), self.negligible)
    }

    /// The objective, and the common scale.
    fn evaluate(
        &self,
        blocks: &mut [EvidenceBlock],
        position: Vec<f64>,
        error_share: f64,
    ) -> Result<(Point, f64)> {
        runtime::checkpoint();
        let variances = self.prior.variances(&position, self.negligible);
        let evidence = Evidence::new(blocks, &variances, error_share)?;
        Ok((
            self.prior.objective(position, &variances, evidence.as_ref()),
            evidence.map_or(1.0, |evidence| evidence.scale),
        ))
    }

    /// Switches off as much as the leave-one-out errors do not miss, since every function costs time.
    fn prune(&mut self, blocks: &mut [EvidenceBlock]) -> Result<()> {
        let allowed = (1.0 + TUNING.pruning_loss) * squared_errors(blocks, &self.variances())?;
        for _ in 0..TUNING.pruning_rounds {
            let negligible = self.negligible * TUNING.pruning_step;
            if squared_errors(blocks, &self.prior.variances(self.position(), negligible))? > allowed {
                break;
            }
            self.negligible = negligible;
        }
        Ok(())
    }

    /// Goes on for up to `steps` evaluations on these blocks.
    fn descend(&mut self, blocks: &mut [EvidenceBlock], steps: usize, error_share: f64) -> Result<()> {
        let rows = blocks.iter().map(EvidenceBlock::rows).sum();
        let position =
            if rows > self.rows { self.prior.revived(self.position()) } else { self.position().to_vec() };
        let (start, mut scale) = self.evaluate(blocks, position, error_share)?;
        let (earlier, steer) = (self.descent.take(), |pull: &[f64]| self.prior.steer(pull));
        let mut descent = match earlier {
            Some(earlier) => {
                earlier.resumed(start, (rows as f64 / self.rows as f64).powf(TUNING.growth_power), steer)
            }
            None => Descent::new(start, 1.0, steer),
        };
        let mut stalls = 0;
        for _ in 0..steps {
            descent.limit_step(TUNING.longest_step);
            let ((trial, trial_scale), before) =
                (self.evaluate(blocks, descent.propose(), error_share)?, descent.best.value);
            descent.consider(trial, steer);
            if descent.best.value < before {
                scale = trial_scale;
            }
            stalls = if before - descent.best.value > TUNING.least_gain + TUNING.gain_per_row * rows as f64 {
                0
            } else {
                stalls + 1
            };
            if stalls >= TUNING.patience {
                break;
            }
        }
        (self.descent, self.scale, self.rows) = (Some(descent), scale, rows);
        Ok(())
    }
}

/// The number of blocks of about `rows` rows that `pool` is cut into, and at most `most`. Two cores share an
/// even number best.
fn block_count(pool: &[Observation], rows: usize, most: usize) -> usize {
    if pool.len() <= rows { 1 } else { pool.len().div_ceil(rows).next_multiple_of(2).min(most) }
}

/// The kernel and the noise of the highest evidence, in the units of the standardised target. `kernel` has the
/// bases and the linear part. `unexplained` is the variance that the linear stage leaves, and `limit` is how
/// far a target may lie from its prediction. At most `pool_rows` of the observations are used.
pub fn most_evident(
    kernel: Kernel,
    sample: &Sample,
    (observations, pool_rows): (&[Observation], usize),
    unexplained: f64,
    limit: f64,
) -> Result<(Kernel, NoiseVariances)> {
    // Further readings of a site tell little about the kernel.
    let pool: Vec<_> = site_ranges(observations)
        .flat_map(|site| observations[site].iter().take(TUNING.readings).copied())
        .take(pool_rows)
        .collect();
    let has_sites = site_ranges(&pool).count() as f64 <= TUNING.few_sites * pool.len() as f64;
    let typical =
        Points::of_sample(&kernel, sample, &sample_rows_of(&pool[..pool.len().min(TUNING.block_rows)]));
    let prepare = |blocks: Vec<Vec<Observation>>| {
        blocks.into_iter().map(|block| EvidenceBlock::new(&kernel, sample, block)).collect::<Result<Vec<_>>>()
    };

    let is_small = pool.len() <= TUNING.small_block_rows;
    let mut blocks = prepare(random_blocks(
        &pool,
        block_count(&pool, TUNING.small_block_rows, TUNING.small_blocks),
        TUNING.small_block_rows,
    ))?;
    let mut searches = Vec::new();
    for is_rough in [true, false].into_iter().skip(usize::from(is_small)) {
        let prior = Hyperprior::new(kernel.clone(), &typical, unexplained, has_sites, is_rough);
        let mut search = Search {
            prior,
            negligible: TUNING.negligible / pool.len() as f64,
            descent: None,
            scale: 1.0,
            rows: 0,
        };
        search.descend(&mut blocks, TUNING.first_steps, 0.0)?;
        searches.push(search);
    }

    if pool.len() > TUNING.whole_rows {
        let count = block_count(&pool, TUNING.block_rows, TUNING.blocks);
        blocks = prepare(local_blocks(
            &searches[1].variances().kernel,
            sample,
            &pool,
            count,
            TUNING.block_rows.min(pool.len().div_ceil(count)),
        )?)?;
    } else if !is_small {
        blocks = prepare(vec![pool.clone()])?;
    }
    let errors = searches
        .iter()
        .map(|search| squared_errors(&mut blocks, &search.variances()))
        .collect::<Result<Vec<_>>>()?;
    let mut search = searches.swap_remove(usize::from(errors[errors.len() - 1] < errors[0]));
    // The linear stage pulled in targets that a curve may explain.
    blocks.iter_mut().for_each(|block| block.pull_in(limit));
    let error_share =
        TUNING.error_share * ramp(pool.len() as f64, TUNING.error_rows[0], TUNING.error_rows[1]);
    search.descend(
        &mut blocks,
        if is_small { TUNING.small_steps } else { TUNING.last_steps },
        error_share,
    )?;

    search.prune(&mut blocks)?;

    let Variances { mut kernel, linear, noise } = search.variances();
    kernel.scale_linear(linear);
    kernel.scale(search.scale);
    kernel.columns.retain(ColumnKernel::is_used);
    kernel.columns.iter_mut().for_each(ColumnKernel::compact);
    Ok((kernel, NoiseVariances { reading: search.scale * noise.reading, site: search.scale * noise.site }))
}
