//! The memory limit.

use crate::error::{Result, ensure};

/// Requests for fewer bytes are granted without asking the system, which is slow.
const ALWAYS_GRANTED: f64 = 2e8;

/// Refuses a request whose working memory, of `values` float64 numbers, exceeds the machine's.
pub fn require_memory(values: f64, request: impl FnOnce() -> String) -> Result<()> {
    let bytes = 8.0 * values;
    if bytes < ALWAYS_GRANTED {
        return Ok(());
    }
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let total = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory) as f64;
    ensure!(
        bytes <= total,
        "This needs about {:.3e} GB of working memory, over this machine's limit of {:.1} GB: {}",
        bytes / 1e9,
        total / 1e9,
        request()
    );
    Ok(())
}
