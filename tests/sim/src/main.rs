//! `landbot-sim`: plays many seeds, or replays one.

use std::{io::Write, process::ExitCode};

use clap::Parser;
use landbot_sim::{Summary, Theme, play, scripts};

/// Runs landbot's engine and store through random breakages and faults, and checks each write
#[derive(Parser)]
struct Args {
    #[arg(long, value_enum, default_value_t)]
    theme: Theme,
    /// Replay one seed, and print all that happens in it
    #[arg(long, conflicts_with_all = ["seeds", "from"])]
    seed: Option<u64>,
    /// Play the scripts whose names have these words, and print all that happens in them
    #[arg(long, value_name = "WORDS", conflicts_with_all = ["seed", "seeds", "from"])]
    script: Option<String>,
    /// How many seeds to play
    #[arg(long, default_value_t = 200)]
    seeds: u32,
    /// The first of them
    #[arg(long, default_value_t = 0)]
    from: u32,
}

fn main() -> std::io::Result<ExitCode> {
    let (args, mut out) = (Args::parse(), std::io::stdout());
    let has_passed = if let Some(seed) = args.seed {
        let report = play(args.theme, seed);
        writeln!(out, "{}", report.trace.join("\n"))?;
        report.violation.is_none()
    } else if let Some(words) = args.script {
        let reports = Vec::from_iter(scripts::play(&words));
        for (name, report) in &reports {
            writeln!(out, "SCRIPT {name}\n{}", report.trace.join("\n"))?;
        }
        !reports.is_empty() && reports.iter().all(|(_, it)| it.violation.is_none())
    } else {
        let (from, seeds) = (u64::from(args.from), u64::from(args.seeds));
        let summary = Summary::of(args.theme, from..from + seeds, |seed, so_far| {
            if let Some(violation) = so_far.violations.get(&seed) {
                eprintln!("seed {seed}: {violation}");
            }
            if so_far.seeds % 500 == 0 {
                eprintln!("{} of {seeds} played", so_far.seeds);
            }
        });
        writeln!(out, "{summary}")?;
        summary.has_passed()
    };
    Ok(ExitCode::from(u8::from(!has_passed)))
}
