//! All that least squares needs to know about some rows, in a size that does not grow with them.

mod column_stats;
mod first_pass;
mod gather;
mod merge;

pub use column_stats::ColumnStats;
pub use first_pass::{
    ColumnPass, FoldSummaries, check_weight_sum, require_one_target, summarise_all, summarise_with_targets,
};
pub use gather::{Route, summarise};
pub use merge::Summary;
