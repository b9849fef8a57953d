//! The memory limit: the least of the machine's, the control group's and the process's own.

use std::path::Path;

use crate::errors::{Error, MemoryLimit, MemoryRequest, Result, ensure};

/// Requests for fewer bytes are granted without a system call.
const ALWAYS_GRANTED: f64 = 4e6;
/// Requests for fewer bytes are not compared with the machine and the control group, which is slow.
const FITS_ANY_MACHINE: f64 = 1e8;

/// The tightest limit of a control group in `membership` or of any of its ancestors. `membership` is
/// the text of `/proc/self/cgroup`, and `mount` is where the hierarchies are.
fn cgroup_limit(membership: &str, mount: &Path) -> Option<f64> {
    let limit_in = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (root, file) = match controllers {
            "" => (mount.to_owned(), "memory.max"),
            _ if controllers.split(',').any(|name| name == "memory") => {
                (mount.join("memory"), "memory.limit_in_bytes")
            }
            _ => return None,
        };
        // A group without a limit says "max", and a container may not show its ancestors at all.
        let read =
            |group: &Path| std::fs::read_to_string(root.join(group).join(file)).ok()?.trim().parse().ok();
        Path::new(group.trim_start_matches('/')).ancestors().filter_map(read).reduce(f64::min)
    };
    membership.lines().filter_map(limit_in).reduce(f64::min)
}

fn machine_limit() -> f64 {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let membership = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let group = cgroup_limit(&membership, Path::new("/sys/fs/cgroup"));
    (system.total_memory() as f64).min(group.unwrap_or(f64::INFINITY))
}

/// The bytes that `ulimit -v` and `ulimit -d` still leave, where either is set.
#[cfg(target_os = "linux")]
fn room_under_process_limits() -> Option<f64> {
    // Each limit, with the line of `/proc/self/status` that counts against it.
    let room = |(resource, usage)| {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: `limit` is valid for writing.
        if unsafe { libc::getrlimit(resource, &mut limit) } != 0 || limit.rlim_cur == libc::RLIM_INFINITY {
            return None;
        }
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let kilobytes = |line: &str| line.strip_prefix(usage)?.split_whitespace().next()?.parse().ok();
        let used: f64 = status.lines().find_map(kilobytes).unwrap_or(0.0);
        Some((limit.rlim_cur as f64 - 1024.0 * used).max(0.0))
    };
    [(libc::RLIMIT_AS, "VmSize:"), (libc::RLIMIT_DATA, "VmData:")]
        .into_iter()
        .filter_map(room)
        .reduce(f64::min)
}

/// Other systems do not enforce these limits.
#[cfg(not(target_os = "linux"))]
fn room_under_process_limits() -> Option<f64> {
    None
}

/// Address space that allocators and the stacks of threads take beyond a request, as a factor and
/// in bytes.
const OVERHEAD: (f64, f64) = (1.5, 1e8);

/// Refuses a request whose working memory, of `values` float64 numbers, is more than there is.
pub fn require_memory(values: f64, request: impl FnOnce() -> MemoryRequest) -> Result<()> {
    let bytes = 8.0 * values;
    if bytes < ALWAYS_GRANTED {
        return Ok(());
    }
    let machine = if bytes < FITS_ANY_MACHINE { f64::INFINITY } else { machine_limit() };
    ensure!(
        bytes <= machine,
        Error::Memory { bytes, limit: MemoryLimit::Machine(machine), request: request() }
    );
    let (room, needed) =
        (room_under_process_limits().unwrap_or(f64::INFINITY), OVERHEAD.0 * bytes + OVERHEAD.1);
    ensure!(
        needed <= room,
        Error::Memory { bytes: needed, limit: MemoryLimit::Process(room), request: request() }
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_group_above_the_process_counts_in_both_versions() {
        let mount = std::env::temp_dir().join(format!("eikg-cgroups-{}", std::process::id()));
        for (file, limit) in [
            ("jobs/memory.max", "4000"),
            ("jobs/ours/memory.max", "max"),
            ("jobs/theirs/memory.max", "10"),
            ("memory/memory.limit_in_bytes", "9223372036854771712"),
            ("memory/batch/memory.limit_in_bytes", "3000"),
        ] {
            std::fs::create_dir_all(mount.join(file).parent().unwrap()).unwrap();
            std::fs::write(mount.join(file), format!("{limit}\n")).unwrap();
        }
        let found = ["0::/jobs/ours\n", "5:cpu:/jobs/theirs\n4:blkio,memory:/batch/step\n0::/\n", "0::/\n"]
            .map(|membership| cgroup_limit(membership, &mount));
        std::fs::remove_dir_all(&mount).unwrap();
        assert_eq!(found, [Some(4000.0), Some(3000.0), None]);
    }
}
