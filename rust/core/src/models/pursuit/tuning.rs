//! Every tuning constant of the pursuit fit. Their values were chosen on the benchmark tables.

use std::sync::LazyLock;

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
    /// Fewer observations get the linear stage alone.
    pub least_observations: f64,
    /// The most inputs of the linear stage on the sample.
    pub linear_inputs: usize,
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
    /// The most levels of a column that shift the latents. The others only add to the prediction.
    pub embedded_levels: usize,
    /// The fewest rows of such a level.
    pub rows_to_embed: usize,
    /// Quasi-Newton updates in each step, which share one factor of the curvature.
    pub updates: usize,
    /// A step ends once an update promises less than this many variances of the noise.
    pub negligible_gain: f64,
    /// The curvature is summed over this many rows,
    pub curvature_rows: usize,
    /// or this many for each parameter, if that is more.
    pub rows_per_parameter: f64,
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
    /// The share of the linear stage's penalty is lowered by this many of its standard errors.
    pub linear_caution: f64,
    /// The terms' share is lowered by this many more, over the square root of the number of observations.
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
    /// Steps in a row that gain less than the tolerance, before the fit stops.
    pub patience: usize,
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
}

//DEV
pub static TUNING: LazyLock<Tuning> = LazyLock::new(|| {
    let get = |name: &str, usual: f64| std::env::var(name).map_or(usual, |value| value.parse().unwrap());
    Tuning {
        sample_rows: get("sample_rows", 32_000.) as usize,
        least_sample_rows: get("least_sample_rows", 2_000.) as usize,
        sample_values: get("sample_values", 3_000_000.) as usize,
        folds: get("folds", 8.) as usize,
        least_folds: get("least_folds", 6.) as usize,
        extra_folds: get("extra_folds", 4.) as usize,
        least_observations: get("least_observations", 10.0),
        linear_inputs: get("linear_inputs", 2500.) as usize,
        shared_linear_cost: get("shared_linear_cost", 1.5e8),
        linear_steps: get("linear_steps", 5.) as usize,
        term_inputs: get("term_inputs", 64.) as usize,
        least_term_inputs: get("least_term_inputs", 10.) as usize,
        observations_per_input: get("observations_per_input", 5.0),
        least_terms: get("least_terms", 8.0),
        usual_terms: get("usual_terms", 16.0),
        most_terms: get("most_terms", 24.0),
        usual_parameters: get("usual_parameters", 290.0),
        most_parameters: get("most_parameters", 500.0),
        observations_per_parameter: get("observations_per_parameter", 3.0),
        embedded_levels: get("embedded_levels", 256.) as usize,
        rows_to_embed: get("rows_to_embed", 5.) as usize,
        updates: get("updates", 12.) as usize,
        negligible_gain: get("negligible_gain", 0.05),
        curvature_rows: get("curvature_rows", 1000.) as usize,
        rows_per_parameter: get("rows_per_parameter", 2.5),
        close_fit: get("close_fit", 1e-2),
        damping: get("damping", 10.0),
        damping_decay: get("damping_decay", 4.0),
        wanted_scale: get("wanted_scale", 0.1),
        relative_damping: get("relative_damping", 0.01),
        close_updates: get("close_updates", 24.) as usize,
        rows_to_skip_least_squares: get("rows_to_skip_least_squares", 50.0),
        linear_caution: get("linear_caution", 1.0),
        small_caution: get("small_caution", 10.0),
        whole_share: get("whole_share", 0.6),
        least_damping: get("least_damping", 1e-8),
        steps_before_evidence: get("steps_before_evidence", 1.) as usize,
        start_strength: get("start_strength", 0.1),
        level_strength: get("level_strength", 3.0),
        shift_strength: get("shift_strength", 3.0),
        start_coefficient: get("start_coefficient", 0.02),
        weight_share: get("weight_share", 4.0),
        smoothness: get("smoothness", 3.0),
        term_size: get("term_size", 1e-2),
        linear_size: get("linear_size", 1e-3),
        shift_size: get("shift_size", 1e-3),
        linear_tails: get("linear_tails", 2.0),
        level_tails: get("level_tails", 6.0),
        largest_revision: get("largest_revision", 4.0),
        hidden_freedom: get("hidden_freedom", 1.5),
        trial_steps: get("trial_steps", 4.) as usize,
        clearly_better: get("clearly_better", 0.85),
        patience: get("patience", 2.) as usize,
        slack: get("slack", 0.03),
        least_clip: get("least_clip", 3.5),
        clip_growth: get("clip_growth", 0.25),
        caution: get("caution", 1.0),
        polishing_steps: get("polishing_steps", 6.) as usize,
    }
});
