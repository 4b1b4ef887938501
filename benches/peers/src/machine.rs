//! What the benchmarks run on.

use std::process::Command;
use std::{env, fs, iter, thread};

/// The CPUs that this process may use.
pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

/// The numbers of threads that a scaling table has a row for, in rising order from 2.
pub fn thread_counts() -> Vec<usize> {
    thread_counts_for(cores())
}

/// The powers of two below `cores`, then `cores` and its doubles, to show preemption too. All are
/// even, so that they divide into producers and consumers.
fn thread_counts_for(cores: usize) -> Vec<usize> {
    let doubling = |first| iter::successors(Some(first), |count| Some(count * 2));
    let all = (cores / 2 * 2).max(2);
    let fewer = doubling(2).take_while(|&count| count < all);
    let more = doubling(all).take_while(|&count| count <= (2 * all).max(16));
    fewer.chain(more).collect()
}

/// The processor, kernel and compiler, in one line.
pub fn machine() -> String {
    let cpuinfo = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = cpuinfo
        .lines()
        .find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    let model = model.map_or(env::consts::ARCH, |(_, model)| model.trim());
    let cores = cores();
    let kernel = output_of("uname", "-sr");
    let kernel = kernel.split('-').next().unwrap_or_default();
    format!(
        "{model}, {cores} cores, {kernel}, {}",
        output_of("rustc", "-V")
    )
}

fn output_of(program: &str, argument: &str) -> String {
    match Command::new(program).arg(argument).output() {
        Ok(output) => String::from_utf8_lossy(&output.stdout).trim().into(),
        Err(_) => format!("no {program}"),
    }
}

#[cfg(test)]
mod tests {
    use super::thread_counts_for;

    #[test]
    fn thread_counts_reach_every_core_and_go_beyond() {
        assert_eq!(thread_counts_for(1), [2, 4, 8, 16]);
        assert_eq!(thread_counts_for(13), [2, 4, 8, 12, 24]);
        assert_eq!(thread_counts_for(64), [2, 4, 8, 16, 32, 64, 128]);
    }
}
