//! Times two pieces of work in turns, so that both meet the same load.

use std::{fs, process::Command, time::Instant};

use anyhow::{Context, Result, ensure};

const ROUNDS: usize = 7;
/// Linux counts CPU time in hundredths of a second, so a round repeats work that is quicker than this.
const LEAST_CPU_SECONDS: f64 = 0.4;
const TICKS_PER_SECOND: f64 = 100.0;

pub type Work<'a> = &'a mut dyn FnMut() -> Result<()>;

/// Seconds for one run.
#[derive(Clone, Copy)]
pub struct Cost {
    pub wall: f64,
    pub cpu: f64,
}

fn about(process: u32, file: &str) -> Result<String> {
    fs::read_to_string(format!("/proc/{process}/{file}")).context("the benchmarks need Linux")
}

/// The largest resident set so far of a process that is running.
pub fn resident_peak_megabytes(process: u32) -> Result<f64> {
    let status = about(process, "status")?;
    let mut words = status.split_whitespace().skip_while(|it| *it != "VmHWM:");
    Ok(words.nth(1).context("no peak in /proc")?.parse::<f64>()? * 1024.0 / 1e6)
}

/// User and system time so far, of a process and of the children that it has waited for.
pub fn cpu_seconds(process: u32) -> Result<f64> {
    let stat = about(process, "stat")?;
    let (_, fields) = stat
        .rsplit_once(") ")
        .context("no fields in /proc/self/stat")?;
    let ticks = fields.split(' ').skip(11).take(4).map(str::parse::<f64>);
    Ok(ticks.sum::<Result<f64, _>>()? / TICKS_PER_SECOND)
}

fn round(work: Work<'_>) -> Result<Cost> {
    let (started, cpu_before) = (Instant::now(), cpu_seconds(std::process::id())?);
    let (mut runs, mut cpu) = (0.0, 0.0);
    while cpu < LEAST_CPU_SECONDS {
        work()?;
        runs += 1.0;
        cpu = cpu_seconds(std::process::id())? - cpu_before;
    }
    Ok(Cost {
        wall: started.elapsed().as_secs_f64() / runs,
        cpu: cpu / runs,
    })
}

pub fn percentile(mut values: Vec<f64>, percent: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() * percent / 100]
}

fn median(costs: &[Cost]) -> Cost {
    let middle = |of: fn(&Cost) -> f64| percentile(costs.iter().map(of).collect(), 50);
    Cost {
        wall: middle(|cost| cost.wall),
        cpu: middle(|cost| cost.cpu),
    }
}

/// The median cost of each, after one run that fills the page cache.
pub fn compare(ours: Work<'_>, baseline: Work<'_>) -> Result<[Cost; 2]> {
    ours()?;
    baseline()?;
    let (mut of_ours, mut of_baseline) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        of_ours.push(round(ours)?);
        of_baseline.push(round(baseline)?);
    }
    Ok([median(&of_ours), median(&of_baseline)])
}

/// What it prints. That goes to a pipe, because grep stops at the first match if it goes nowhere.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command
        .output()
        .with_context(|| format!("cannot run {command:?}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed: {complaint}");
    Ok(String::from_utf8(output.stdout)?)
}

/// The largest resident set, by GNU time.
pub fn peak_megabytes(command: &Command) -> Result<f64> {
    let report = tempfile::NamedTempFile::new()?;
    let mut time = Command::new("time");
    time.args(["-f", "%M", "-o"]).arg(report.path());
    output(time.arg(command.get_program()).args(command.get_args()))?;
    Ok(fs::read_to_string(report)?.trim().parse::<f64>()? * 1024.0 / 1e6)
}
