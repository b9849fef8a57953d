//! One model for each value of some key columns.

mod fit;
mod lower;
mod model;
mod partition;

pub use fit::GroupSettings;
pub use model::{Group, Grouped, KeyColumn};
pub use partition::{Key, Partition, factorise};
