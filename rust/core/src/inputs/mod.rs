//! Raw tables: statistics of their columns, the encoding that makes every cell a finite number, and a
//! bounded sample of the rows.

mod blocks;
mod column_tally;
mod encoder;
mod encoding;
mod sample;
mod spoilt;
mod statistics;
mod weights;

pub use blocks::{RawBlock, for_each_block};
pub use encoder::{Encoder, encode_rows};
pub use encoding::{ColumnEncoding, Encoding, LevelEncoding, NumberEncoding};
pub use sample::{Sample, SamplePass, SampledRow};
pub use statistics::{StatisticsPass, TableStatistics, TargetDomain, priority};
pub use weights::weight_limits;
