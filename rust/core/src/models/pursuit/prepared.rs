//! The first two passes over a raw table, with which both flexible models begin.

use super::input_map::InputMap;
use super::levels::LevelSlots;
use super::tuning::TUNING;
use crate::engine::pass::Driver;
use crate::engine::runtime;
use crate::errors::{MemoryRequest, Result};
use crate::inputs::{Encoding, Sample, TableStatistics, TargetDomain};

/// Refuses a sample that would not fit in memory, with the copies and sums that are made of it.
fn require_sample(width: usize, rows: usize) -> Result<()> {
    runtime::require_memory(6.0 * width as f64 * (rows + 8 * TUNING.folds) as f64, || {
        MemoryRequest::Summaries { width, folds: 1 }
    })
}

/// What a fit knows of its table before it looks at a target.
pub struct Prepared {
    pub statistics: TableStatistics,
    pub sample: Sample,
    pub levels: Vec<LevelSlots>,
    pub inputs: InputMap,
}

impl Prepared {
    pub fn new(driver: &impl Driver, domain: TargetDomain) -> Result<Self> {
        let sample_rows = (TUNING.sample_values / driver.width().max(1))
            .clamp(TUNING.least_sample_rows, TUNING.sample_rows);
        let with_targets = |width: usize| width + driver.targets();
        require_sample(
            with_targets(driver.width()),
            driver.in_memory().map_or(0, |rows| rows.count().min(sample_rows)),
        )?;
        let mut statistics = TableStatistics::gather(driver, domain, sample_rows)?;
        let mut encoding = Encoding::new(&mut statistics)?;
        require_sample(with_targets(encoding.sources().len()), statistics.rows.min(sample_rows))?;
        let sample = Sample::draw(driver, &statistics, &mut encoding)?;
        let levels = LevelSlots::of_all(&encoding, &sample);
        Ok(Self { inputs: InputMap::new(encoding, &sample), statistics, sample, levels })
    }
}
