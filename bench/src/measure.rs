//! Reading a process's cost, and printing it.

use std::{fs, process::Command};

use loggia_tests::Process;

pub const SERVER_CORE: &str = "0";
pub const LOAD_CORE: &str = "1";

pub fn pinned(core: &str, command: &Command) -> Command {
    let mut pinned = Command::new("taskset");
    pinned.args(["-c", core]).arg(command.get_program()).args(command.get_args());
    pinned.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    pinned
}

/// User and system time of all threads, those that have ended included.
pub fn cpu_micros(processes: &[&Process]) -> f64 {
    const MICROS_PER_TICK: f64 = 10_000.0;
    let ticks = |process: &&Process| -> f64 {
        let stat = fs::read_to_string(format!("/proc/{}/stat", process.id())).unwrap();
        let fields = stat.rsplit_once(')').unwrap().1.split_whitespace();
        fields.skip(11).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum()
    };
    processes.iter().map(ticks).sum::<f64>() * MICROS_PER_TICK
}

pub fn peak_megabytes(process: &Process) -> f64 {
    let status = fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap();
    number_after(&status, "VmHWM:") / 1024.0
}

pub fn number_after(text: &str, label: &str) -> f64 {
    let number = text.split_once(label).and_then(|(_, rest)| rest.split_whitespace().next());
    number.and_then(|it| it.parse().ok()).unwrap_or_else(|| panic!("no {label} in {text}"))
}

pub fn quantile(mut samples: Vec<f64>, fraction: f64) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[((samples.len() - 1) as f64 * fraction).round() as usize]
}

/// `N` contenders take turns. The first gets its median, and each other that times its median ratio
/// to the first within a round, so that the machine's drift cancels.
pub async fn alternate<const N: usize>(
    rounds: usize,
    mut measure: impl AsyncFnMut(usize) -> f64,
) -> [f64; N] {
    let mut samples = [const { Vec::new() }; N];
    for _ in 0..rounds {
        for (contender, samples) in samples.iter_mut().enumerate() {
            samples.push(measure(contender).await);
        }
    }
    let first = samples[0].clone();
    samples.map(|own| {
        let ratios = own.iter().zip(&first).map(|(own, first)| own / first);
        quantile(ratios.collect(), 0.5) * quantile(first.clone(), 0.5)
    })
}

pub fn figure(what: &str, value: f64, unit: &str) {
    println!("  {what:<52} {value:>9.2} {unit}");
}

pub fn at_most(what: &str, value: f64, target: f64) {
    figure(what, value, &target_note(value <= target, format!("at most {target}")));
}

pub fn at_least(what: &str, value: f64, target: f64) {
    figure(what, value, &target_note(value >= target, format!("at least {target}")));
}

fn target_note(is_met: bool, target: String) -> String {
    format!("(target {target}: {})", if is_met { "met" } else { "MISSED" })
}
