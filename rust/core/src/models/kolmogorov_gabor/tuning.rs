//! Every tuning constant of the Kolmogorov-Gabor fit. Their values were chosen on the benchmark tables and
//! test functions.

pub struct KernelTuning {
    /// The folds of the linear stage.
    pub folds: usize,
    /// The highest degree in one column.
    pub degree: usize,
    /// The polynomials' range passes the data by this share of it, and by one spacing more.
    pub margin: f64,
    /// A column's polynomials are scaled as if its spread were at least this share of its range.
    pub least_spread: f64,
    /// The most knots of a column's ranks.
    pub knots: usize,
    /// The kernel reads one numeric column for this many observations,
    pub observations_per_column: f64,
    /// but at least this many,
    pub least_columns: usize,
    /// and at most this many.
    pub most_columns: usize,
    /// The most prior deviation of a linear weight, which keeps the kernel well conditioned.
    pub largest_weight: f64,
    /// The prior mean and deviation of the logarithm of all columns' linear variances together.
    pub size: [f64; 2],
    /// The usual fall of a variance's logarithm with each degree, and the deviation of the logarithm of that.
    pub decay: [f64; 2],
    /// The prior means of the logarithms of the rough variances, in the product and in the main effects.
    pub rough: [f64; 2],
    /// The same for the smooth start.
    pub smooth_rough: [f64; 2],
    /// Their prior deviation.
    pub rough_deviation: f64,
    /// The prior mean and deviation of the logarithm of what main effects have beyond the product.
    pub main: [f64; 2],
    /// The prior deviation of the logarithm of the product's variance.
    pub amplitude_deviation: f64,
    /// The prior mean and deviation of the logarithm of what multiplies the linear stage's variances.
    pub linear: [f64; 2],
    /// The same for the noise.
    pub noise: [f64; 2],
    /// The prior deviations of a column's own size, decay, rough, main and main rough parameters.
    pub column_deviations: [f64; 5],
    /// That of one degree's own parameter.
    pub degree_deviation: f64,
    /// About how sharply the data settle the shared parameters. They steer the first steps.
    pub shared_curvatures: [f64; 9],
    /// The same for a column's own,
    pub column_curvatures: [f64; 5],
    /// and for a degree's.
    pub degree_curvature: f64,
    /// The share of the covariance's diagonal that is added to cover rounding.
    pub jitter: f64,
    /// A function is switched off if its variance over all rows is below this share of one row's noise.
    pub negligible: f64,
    /// That share is at last multiplied by this,
    pub pruning_step: f64,
    /// up to this many times,
    pub pruning_rounds: usize,
    /// while the squared leave-one-out errors rise by less than this share.
    pub pruning_loss: f64,
    /// The most that one step moves a parameter.
    pub longest_step: f64,
    /// A step stalls if it gains less than this,
    pub least_gain: f64,
    /// and this much for each row.
    pub gain_per_row: f64,
    /// A search stops after this many stalls in a row.
    pub patience: usize,
    /// The most readings of one site that the search uses.
    pub readings: usize,
    /// The noise has a part for each site where the sites are at most this share of the rows.
    pub few_sites: f64,
    /// The rows in a block of the first stage,
    pub small_block_rows: usize,
    /// the most such blocks,
    pub small_blocks: usize,
    /// and the most steps on them.
    pub first_steps: usize,
    /// Up to this many rows, the second stage has one block of all.
    pub whole_rows: usize,
    /// Otherwise it has blocks of this many neighbours,
    pub block_rows: usize,
    /// at most this many of them,
    pub blocks: usize,
    /// each around one of this many first rows.
    pub seeds: usize,
    /// The most steps of the second stage,
    pub last_steps: usize,
    /// and the same where the first stage already had every row.
    pub small_steps: usize,
    /// The curvature grows as this power of the rows, since part of it is the prior's.
    pub growth_power: f64,
    /// The share of the leave-one-out errors in the second stage's cost,
    pub error_share: f64,
    /// which rises from 0 between these numbers of rows. Fewer would overfit those errors.
    pub error_rows: [f64; 2],
    /// The most rows that are solved exactly.
    pub exact_rows: usize,
    /// A larger table with this many readings for each site is thinned to that size.
    pub many_readings: usize,
    /// The rows whose held-out errors are worked out.
    pub judged_rows: usize,
    /// Beyond the exact route, rows times centres squared is about this,
    pub centre_work: f64,
    /// until the centres are this few.
    pub least_centres: usize,
    /// A very large table can afford more again: their square is this many times its rows,
    pub squares_per_row: f64,
    /// up to this many centres.
    pub most_centres: usize,
    /// The share of the centres that are drawn at random.
    pub pilot_share: f64,
    /// The most rows whose cross-products are summed.
    pub product_rows: usize,
    /// What the noise is multiplied by, to cover the part of the kernel that the centres miss.
    pub centre_noise: f64,
    /// The share of the diagonal that is added to those cross-products.
    pub centre_jitter: f64,
    /// A column's levels get a pass of their own if they number over this share of the centres.
    pub many_levels: f64,
    /// A residual is taken to keep at least this share of its row's held-out error.
    pub least_kept: f64,
    /// Up to this many rows, the search is repeated without each fold
    pub cross_validated_rows: usize,
    /// unless the logarithm of the gain is over this many times the columns for each row.
    pub doubtful_gain: f64,
    /// Otherwise the errors are taken to be too small by this many times the columns for each row.
    pub flattery: f64,
    /// Between these numbers of rows, the kernel's fit gains a say in the slope beyond the data.
    pub trend_rows: [f64; 2],
    /// The most rows from which the posterior variance comes.
    pub witnesses: usize,
    /// The rows on which the columns' importances are measured.
    pub measured_rows: usize,
}

pub const TUNING: KernelTuning = KernelTuning {
    folds: 8,
    degree: 12,
    margin: 0.01,
    least_spread: 0.01,
    knots: 1000,
    observations_per_column: 3.0,
    least_columns: 12,
    most_columns: 80,
    largest_weight: 1e3,
    size: [0.0, 2.0],
    decay: [1.0, 1.0],
    rough: [0.0, -2.0],
    smooth_rough: [-4.5, -4.0],
    rough_deviation: 7.0,
    main: [-1.0, 2.0],
    amplitude_deviation: 3.0,
    linear: [-1.0, 3.0],
    noise: [-3.0, 10.0],
    column_deviations: [1.8, 0.45, 3.0, 2.5, 3.0],
    degree_deviation: 0.8,
    shared_curvatures: [5.0, 25.0, 5.0, 5.0, 5.0, 5.0, 5.0, 10.0, 5.0],
    column_curvatures: [2.0, 10.0, 0.6, 0.6, 0.6],
    degree_curvature: 0.3,
    jitter: 1e-11,
    negligible: 0.1,
    pruning_step: 8.0,
    pruning_rounds: 3,
    pruning_loss: 0.001,
    longest_step: 2.5,
    least_gain: 0.1,
    gain_per_row: 0.0005,
    patience: 4,
    readings: 8,
    few_sites: 0.95,
    small_block_rows: 256,
    small_blocks: 2,
    first_steps: 20,
    whole_rows: 900,
    block_rows: 500,
    blocks: 4,
    seeds: 64,
    last_steps: 16,
    small_steps: 50,
    growth_power: 0.7,
    error_share: 0.7,
    error_rows: [1000.0, 3000.0],
    exact_rows: 7000,
    many_readings: 8,
    judged_rows: 2000,
    centre_work: 7e10,
    least_centres: 1500,
    squares_per_row: 12.0,
    most_centres: 2800,
    pilot_share: 0.3,
    product_rows: 64000,
    centre_noise: 1.5,
    centre_jitter: 1e-14,
    many_levels: 0.125,
    least_kept: 0.01,
    cross_validated_rows: 300,
    doubtful_gain: 25.0,
    flattery: 1.0,
    trend_rows: [200.0, 1000.0],
    witnesses: 1000,
    measured_rows: 1024,
};
