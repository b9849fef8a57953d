//! Every tuning constant of the pursuit fit. Their values were chosen on the benchmark tables.

pub struct Tuning {
    /// The most rows that are held in memory.
    pub sample_rows: usize,
    /// A wide table holds fewer, but at least this many.
    pub least_sample_rows: usize,
    /// The most values in the sample of a wide table.
    pub sample_values: usize,
    /// The most folds. Each member holds one out.
    pub folds: usize,
    /// With fewer members than this, each sees every row, and extra members give the held-out errors.
    pub least_folds: usize,
    /// The number of those extra members.
    pub extra_folds: usize,
    /// Fewer observations get the linear stage alone, as plain least squares.
    pub least_observations: f64,
    /// Beyond this many multiply-adds for its curvature, the folds of the linear stage share one factor and one prior.
    pub shared_linear_cost: f64,
    /// Steps of the linear stage.
    pub linear_steps: usize,
    /// The most inputs that a term reads, besides the linear index.
    pub term_inputs: usize,
    /// The number that it may read however few the rows.
    pub least_term_inputs: usize,
    /// Between those limits, each input needs this many observations.
    pub observations_per_input: f64,
    /// The default number of terms is at least this,
    pub least_terms: f64,
    /// usually this,
    pub usual_terms: f64,
    /// and up to this for few inputs.
    pub most_terms: f64,
    /// Few inputs get more terms until a member has this many parameters.
    pub usual_parameters: f64,
    /// Many inputs get fewer terms, to stay below this many. A step costs their square.
    pub most_parameters: f64,
    /// Few rows get fewer terms, to keep this many observations for each parameter.
    pub observations_per_parameter: f64,
    /// The readings of a site count for this many observations there, since the linear fit's errors agree
    /// within a site more than the noise does.
    pub site_allowance: f64,
    /// The most levels of a column that shift the latents. The others only add to the prediction.
    pub embedded_levels: usize,
    /// The fewest rows of such a level.
    pub rows_to_embed: usize,
    /// Quasi-Newton updates in each step, which share one factor of the curvature.
    pub updates: usize,
    /// A step ends once an update promises less than this many variances of the noise.
    pub negligible_gain: f64,
    /// A noisy member with terms asks for this much more for each row.
    pub gain_per_row: f64,
    /// The curvature is summed over this many rows,
    pub curvature_rows: usize,
    /// or this many for each parameter, if that is more.
    pub rows_per_parameter: f64,
    /// The same for a close fit.
    pub close_rows_per_parameter: f64,
    /// A fit that leaves less than this share of the variance needs its curvature in float64.
    pub close_fit: f64,
    /// Levenberg's damping at the first step,
    pub damping: f64,
    /// and what it is divided by after each step that went well.
    pub damping_decay: f64,
    /// The damping rises or falls until a descent takes this share of the preconditioned steps.
    pub wanted_scale: f64,
    /// The share of its diagonal that is added to a curvature from few of the rows, to cover their noise.
    pub relative_damping: f64,
    /// Updates in each step of a close fit.
    pub close_updates: usize,
    /// The linear stage is compared with plain least squares below this many observations for each input.
    pub rows_to_skip_least_squares: f64,
    /// The share of the linear stage's penalty is lowered by at least this many of its standard errors.
    pub linear_caution: f64,
    /// Columns are taken to share a unit if none has more than this many times the median spread, or less
    /// than its inverse.
    pub shared_unit: f64,
    /// With fewer observations, the members keep the slopes of the linear stage. Their terms would take over
    /// part of a slope, which then would not continue beyond the data.
    pub rows_to_move_trend: f64,
    /// Shares are lowered by this many more, over the square root of the number of observations.
    pub small_caution: f64,
    /// Where the best share of a single member is at least this, their mean deserves the whole, since it is
    /// less noisy than any of them.
    pub whole_share: f64,
    /// Its floor.
    pub least_damping: f64,
    /// Steps with the starting prior, before the evidence revises it.
    pub steps_before_evidence: usize,
    /// The starting penalty on the terms,
    pub start_strength: f64,
    /// on a level's effect,
    pub level_strength: f64,
    /// and on a level's shifts of the latents.
    pub shift_strength: f64,
    /// The spread of a term's starting coefficients.
    pub start_coefficient: f64,
    /// A weight's share of its group's penalty, beside 1 for a term's linear coefficient.
    pub weight_share: f64,
    /// The power of the degree by which a coefficient's penalty grows.
    pub smoothness: f64,
    /// The sum of squares that one imagined observation adds to a group of the terms,
    pub term_size: f64,
    /// to the linear weights or the effects of levels,
    pub linear_size: f64,
    /// and to the shifts of levels. They keep an early misjudgement from being final.
    pub shift_size: f64,
    /// Degrees of freedom of the Student prior on linear weights, which lets a few of them be large,
    pub linear_tails: f64,
    /// and on the effects of levels.
    pub level_tails: f64,
    /// The most that one step multiplies or divides a term's penalty by.
    pub largest_revision: f64,
    /// A fit that also chose its directions has this many times the freedom that its linearisation counts.
    pub hidden_freedom: f64,
    /// Steps of the trial between bent and plain inputs.
    pub trial_steps: usize,
    /// The share of the bent trial's error that the plain one must get below.
    pub clearly_better: f64,
    /// One of few members is stuck if another has less than this share of its error,
    pub stuck: f64,
    /// and there are this many observations for each parameter.
    pub rows_to_rescue: f64,
    /// Steps in a row that gain less than the tolerance, before the fit stops.
    pub patience: usize,
    /// The same for a close fit, whose held-out error falls less steadily.
    pub close_patience: usize,
    /// The last step is kept whose held-out error is within this share of the best.
    pub slack: f64,
    /// A target is pulled in to this many standard deviations from its held-out prediction,
    pub least_clip: f64,
    /// or to the number of observations to this power, if that is more (Sun, Zhou and Fan, 2020).
    pub clip_growth: f64,
    /// The share of the terms is lowered by this many of its standard errors.
    pub caution: f64,
    /// Passes over all rows of a large table, after the members have settled on the sample.
    pub polishing_steps: usize,
    /// Their damping, in variances of the noise.
    pub polishing_damping: f64,
    /// The members share out the rows of those passes where each then has this many,
    pub rows_per_part: usize,
    /// and this many for each parameter.
    pub part_rows_per_parameter: usize,
    /// The share of the preconditioned step that the first pass tries.
    pub polishing_scale: f64,
}

pub const TUNING: Tuning = Tuning {
    sample_rows: 32_000,
    least_sample_rows: 2_000,
    sample_values: 3_000_000,
    folds: 8,
    least_folds: 6,
    extra_folds: 4,
    least_observations: 10.0,
    shared_linear_cost: 1.5e8,
    linear_steps: 5,
    term_inputs: 64,
    least_term_inputs: 10,
    observations_per_input: 5.0,
    least_terms: 8.0,
    usual_terms: 14.0,
    most_terms: 20.0,
    usual_parameters: 290.0,
    most_parameters: 500.0,
    observations_per_parameter: 3.0,
    site_allowance: 2.0,
    embedded_levels: 256,
    rows_to_embed: 5,
    updates: 16,
    negligible_gain: 0.05,
    gain_per_row: 1e-4,
    curvature_rows: 700,
    rows_per_parameter: 2.0,
    close_rows_per_parameter: 3.0,
    close_fit: 1e-2,
    damping: 10.0,
    damping_decay: 4.0,
    wanted_scale: 0.1,
    relative_damping: 0.01,
    close_updates: 40,
    rows_to_skip_least_squares: 50.0,
    linear_caution: 2.0,
    shared_unit: 30.0,
    rows_to_move_trend: 60.0,
    small_caution: 15.0,
    whole_share: 0.6,
    least_damping: 1e-8,
    steps_before_evidence: 1,
    start_strength: 0.1,
    level_strength: 3.0,
    shift_strength: 3.0,
    start_coefficient: 0.02,
    weight_share: 4.0,
    smoothness: 3.0,
    term_size: 1e-2,
    linear_size: 1e-3,
    shift_size: 1e-3,
    linear_tails: 2.0,
    level_tails: 6.0,
    largest_revision: 4.0,
    hidden_freedom: 1.5,
    trial_steps: 3,
    clearly_better: 0.85,
    stuck: 0.7,
    rows_to_rescue: 5.0,
    patience: 2,
    close_patience: 6,
    slack: 0.03,
    least_clip: 3.5,
    clip_growth: 0.25,
    caution: 1.0,
    polishing_steps: 12,
    polishing_damping: 30.0,
    rows_per_part: 120_000,
    part_rows_per_parameter: 100,
    polishing_scale: 0.5,
};
