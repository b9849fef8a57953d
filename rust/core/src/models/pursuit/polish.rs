//! Passes that take the members on from the sample to all rows of a large table.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::curvature::Preconditioner;
use super::input_map::InputMap;
use super::levels::LevelSlots;
use super::loss::Loss;
use super::member::{Member, penalised};
use super::network::{Activations, LossSums, MemberRows, Network, Shape};
use super::training::{Entry, TargetScale, Training};
use super::tuning::TUNING;
use crate::engine::descent::{Descent, Point};
use crate::engine::pass::{Driver, Pass};
use crate::engine::rows::{Chunk, Folds, scramble};
use crate::engine::runtime;
use crate::errors::{DataError, Error, MemoryRequest, Result};
use crate::inputs::{Encoder, RawBlock, Sample, TableStatistics, for_each_block};

/// One factor steers all the passes, so its curvature is summed over this many times the usual rows.
const POLISHING_ROWS_FACTOR: usize = 8;
/// The mean square of an input in a row that is unlike every sampled one.
const UNSEEN_SPREAD: f64 = 16.0;

/// Where the members share out the rows, runs of this many go to one part.
const RUN_ROWS: usize = 2048;

/// Each member's loss and its gradient, over its part of the rows.
#[derive(Serialize, Deserialize)]
pub struct GradientPass {
    inputs: InputMap,
    levels: Vec<LevelSlots>,
    rule: RowRule,
    limit: f64,
    parts: usize,
    members: Vec<(Shape, Vec<f64>)>,
}

/// How the targets and weights of all rows enter a loss, as the sample's do.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct RowRule {
    /// Which of the targets it is.
    pub target: usize,
    pub loss: Loss,
    pub scale: TargetScale,
    /// What the given targets are held between.
    pub targets: [f64; 2],
    pub heaviest: f64,
    pub weight_scale: f64,
}

impl RowRule {
    pub fn new(sample: &Sample, training: &Training) -> Self {
        Self {
            target: training.target,
            loss: training.loss,
            scale: training.scale,
            targets: [f64::MIN, f64::MAX],
            heaviest: sample.heaviest,
            weight_scale: training.weight_scale,
        }
    }

    /// The same rule, under which a single absurd target cannot move every prediction.
    pub fn holding_lone_target(self, statistics: &TableStatistics) -> Self {
        Self { targets: statistics.target_ends[self.target].plausible_range(), ..self }
    }

    /// The standardised targets and the weights of a block.
    pub fn apply(&self, block: &RawBlock) -> (Vec<f64>, Vec<f64>) {
        // A row of weight 0 may hold a target that the loss does not accept.
        let row = |(&target, &weight): (&f64, &f64)| {
            (
                if weight > 0.0 {
                    self.scale.apply(target.clamp(self.targets[0], self.targets[1]))
                } else {
                    1.0
                },
                weight.min(self.heaviest) * self.weight_scale,
            )
        };
        block.y.column(self.target).iter().zip(block.weights()).map(row).unzip()
    }
}

impl Pass for GradientPass {
    type Summary = LossSums;

    fn jobs(&self) -> usize {
        self.members.len()
    }

    fn row_cost(&self) -> usize {
        self.members.iter().map(|(shape, _)| shape.row_cost()).sum::<usize>() / self.parts
    }

    fn run(&self, jobs: Range<usize>, chunk: &Chunk) -> Result<Vec<Option<LossSums>>> {
        let networks: Vec<_> = self.members[jobs.clone()]
            .iter()
            .map(|(shape, parameters)| Network::new(shape, parameters))
            .collect();
        let mut sums: Vec<_> = networks.iter().map(|network| LossSums::zeros(network.shape.size())).collect();
        let (encoder, mut rows, mut work) = (
            Encoder::new(&self.inputs.encoding, &chunk.rows.x)?,
            MemberRows::default(),
            Activations::default(),
        );
        for_each_block(chunk, |block| {
            encoder.encode(&mut block.x, |_, _, _| ());
            self.inputs.apply(&block.x, &mut rows.inputs);
            rows.slots = self.levels.iter().map(|level| level.of_rows(&block.x)).collect();
            let weights;
            (rows.targets, weights) = self.rule.apply(block);
            let first = chunk.rows.offset + block.start;
            // A block is shorter than a run, so it meets two at most.
            let cut = (RUN_ROWS - first % RUN_ROWS).min(weights.len());
            let owners =
                [first, first + cut].map(|row| scramble((row / RUN_ROWS) as u64) as usize % self.parts);
            for ((member, network), sums) in jobs.clone().zip(&networks).zip(&mut sums) {
                rows.weights.clear();
                for (owner, weights) in owners.iter().zip([&weights[..cut], &weights[cut..]]) {
                    let factor = if *owner == member % self.parts { self.parts as f64 } else { 0.0 };
                    rows.weights.extend(weights.iter().map(|weight| factor * weight));
                }
                if rows.weights.iter().any(|&weight| weight > 0.0) {
                    network.add_loss(&rows, self.rule.loss, self.limit, &mut work, sums);
                }
            }
            Ok(())
        })?;
        Ok(sums.into_iter().map(Some).collect())
    }

    fn merge(&self, earlier: LossSums, later: LossSums) -> LossSums {
        earlier.plus(1.0, &later)
    }
}

/// The number of parts into which the members share out the rows. Their mean still learns from every row.
pub fn part_count(rows: usize, averaged: &[Member]) -> usize {
    let least_rows = TUNING.rows_per_part.max(TUNING.part_rows_per_parameter * averaged[0].shape.size());
    (1..=averaged.len().min(rows / least_rows))
        .rfind(|&parts| averaged.len().is_multiple_of(parts))
        .unwrap_or(1)
}

/// Takes the members down on all rows but the sampled ones that each holds out, in `steps` passes and one
/// more. The curvature on the sample steers.
pub fn polish(
    driver: &impl Driver,
    members: &mut [Member],
    inputs: &InputMap,
    levels: &[LevelSlots],
    (sample, training): (&Sample, &mut Training),
    (steps, parts): (usize, usize),
) -> Result<()> {
    // Dividing the penalties by this is the same as multiplying the loss.
    let growth = sample.growth();
    let penalties: Vec<Vec<_>> = members
        .iter()
        .map(|member| member.prior.penalties().iter().map(|penalty| penalty / growth).collect())
        .collect();
    runtime::require_memory(members.len() as f64 * (members[0].shape.dense_size() as f64).powi(2), || {
        MemoryRequest::Parameters(members[0].shape.dense_size())
    })?;
    let mut paired: Vec<_> = members.iter_mut().zip(&penalties).collect();
    let factors = runtime::map_mut(&mut paired, usize::MAX, |(member, penalties)| {
        // The rows outside the sample hold about one sampled row's worth of anything that it missed.
        let (mut curvature, unseen) =
            (member.curvature(training, POLISHING_ROWS_FACTOR), 1.0 / training.observations());
        curvature.add_unseen_spread(&member.shape, |_| UNSEEN_SPREAD * unseen);
        let dense = member.shape.dense_size();
        member.damping = TUNING.polishing_damping * member.noise;
        member.factorise(
            &curvature,
            &penalties
                .iter()
                .enumerate()
                .map(|(place, penalty)| penalty + f64::from(u8::from(place >= dense)))
                .collect::<Vec<_>>(),
        )
    });
    let factors = factors.into_iter().collect::<Result<Vec<_>>>()?;

    let (rule, limit) = (RowRule::new(sample, training), training.limit);
    let evaluate = |training: &Training, positions: Vec<Vec<f64>>| {
        let shaped = members.iter().map(|member| member.shape.clone()).zip(positions).collect();
        let pass = GradientPass {
            inputs: inputs.clone(),
            levels: levels.to_vec(),
            rule,
            limit,
            parts,
            members: shaped,
        };
        let totals = driver
            .run(&Folds::WHOLE, &pass)?
            .into_iter()
            .collect::<Option<Vec<_>>>()
            .ok_or(DataError::RowsGone)?;
        let point = |(i, (total, (shape, position))): (usize, (LossSums, (Shape, Vec<f64>)))| {
            let (network, mut held_out, mut work) =
                (Network::new(&shape, &position), LossSums::zeros(position.len()), Activations::default());
            // A part has so many rows for each parameter that it cannot flatter the held-out ones.
            for block in
                training.blocks.iter().filter(|block| parts == 1 && Some(block.fold) == members[i].fold)
            {
                network.add_loss(&block.rows, rule.loss, limit, &mut work, &mut held_out);
            }
            penalised(position, total.plus(-1.0, &held_out), &penalties[i])
        };
        Ok::<Vec<_>, Error>(totals.into_iter().zip(pass.members).enumerate().map(point).collect())
    };
    let descend = |training: &Training| {
        let starts = evaluate(training, members.iter().map(|member| member.parameters.clone()).collect())?;
        let start = |(start, factor): (Point, &Preconditioner)| {
            Descent::new(start, TUNING.polishing_scale, |pull| factor.solve(pull))
        };
        let mut descents: Vec<_> = starts.into_iter().zip(&factors).map(start).collect();
        for _ in 0..steps {
            let trials = evaluate(training, descents.iter().map(Descent::propose).collect())?;
            for ((descent, trial), factor) in descents.iter_mut().zip(trials).zip(&factors) {
                descent.consider(trial, |pull| factor.solve(pull));
            }
        }
        Ok::<_, Error>(descents)
    };
    // The blocks serve only to take each member's held-out rows out of the sums, so they weigh as in a pass.
    let as_in_a_pass =
        |entry: &Entry| entry.weight * sample.rows[entry.row].own_weight / sample.rows[entry.row].weight;
    let descents = training.with_given_targets(as_in_a_pass, descend)?;
    members.iter_mut().zip(descents).for_each(|(member, descent)| member.parameters = descent.best.position);
    Ok(())
}
