//! `make bench`: landbot's speed as ratios to a baseline in the same run, and its cost under load.

mod big_log;
mod big_repo;
mod first_answer;
mod flake_search;
mod measure;
mod push;
mod service;

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Result, bail, ensure};
use clap::{Parser, ValueEnum};
use git2::{Oid, Repository, Signature};
use landbot::git::revert::{Reverted, revert};

use self::{
    big_repo::git,
    measure::{Work, compare, output, peak_megabytes},
    service::{puppet, receipts},
};

const MOST_MEGABYTES: f64 = 64.0;
/// "About ten times", with room for noise.
const TENFOLD: f64 = 11.0;
const MOST_PUSHED: u32 = 100;
const RANGE: usize = big_repo::COMMITS / 10;

struct Bench {
    landbot: PathBuf,
    data: PathBuf,
}

#[derive(Parser)]
struct Args {
    /// The landbot binary
    landbot: PathBuf,
    /// A directory that keeps the generated data
    data: PathBuf,
    /// Without any, all
    parts: Vec<Part>,
    /// How much of the day to play
    #[arg(long, default_value_t = 24, value_parser = clap::value_parser!(u8).range(2..=24))]
    hours: u8,
    /// The multiples of its load to play it at
    #[arg(long, default_value = "1,10", value_delimiter = ',', value_parser = clap::value_parser!(u8).range(1..))]
    scales: Vec<u8>,
    /// How many times each latency is measured
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Diagnose,
    Blame,
    Revert,
    Push,
    First,
    Search,
    Latency,
    Stall,
    Day,
}

fn main() -> Result<()> {
    #[expect(deprecated, reason = "landbot uses this provider")]
    rustls::crypto::ring::default_provider()
        .install_default()
        .ok();
    let runtime = tokio::runtime::Runtime::new()?;
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.as_slice() {
        [role, config] if role == puppet::ROLE => {
            return runtime.block_on(puppet::play(config.as_ref()));
        }
        [role, database, port] if role == receipts::ROLE => {
            return runtime.block_on(receipts::play(database.as_ref(), port.parse()?));
        }
        _ => {}
    }
    let args = Args::parse();
    // A change to a generator makes new data.
    let mut version = DefaultHasher::new();
    [include_str!("big_log.rs"), include_str!("big_repo.rs")].hash(&mut version);
    let bench = Bench {
        landbot: args.landbot,
        data: std::path::absolute(args.data)?.join(format!("{:016x}", version.finish())),
    };
    fs::create_dir_all(&bench.data)?;
    let is_wanted = |part| args.parts.is_empty() || args.parts.contains(&part);
    if [Part::Diagnose, Part::Blame, Part::Revert]
        .into_iter()
        .any(is_wanted)
    {
        println!("| Work | Baseline | Wall, ms | CPU, ms | Wall ratio | CPU ratio | Goal |");
        println!("|---|---|---|---|---|---|---|");
    }
    if is_wanted(Part::Diagnose) {
        bench.diagnose()?;
    }
    if is_wanted(Part::Blame) {
        bench.blame()?;
    }
    if is_wanted(Part::Revert) {
        bench.revert()?;
    }
    if is_wanted(Part::Push) {
        let objects = runtime.block_on(push::objects_sent(&bench.repo()?))?;
        println!(
            "\nA revert's push, with the server one commit ahead, sends {objects} objects. The goal is under {MOST_PUSHED}: {}.",
            verdict(objects < MOST_PUSHED)
        );
    }
    if is_wanted(Part::First) {
        runtime.block_on(first_answer::print(&bench.landbot))?;
    }
    if is_wanted(Part::Search) {
        flake_search::print();
    }
    if is_wanted(Part::Latency) {
        let (repo, rounds) = (bench.repo()?, args.rounds.into());
        runtime.block_on(service::latencies(
            &bench.landbot,
            &bench.data,
            &repo,
            rounds,
        ))?;
    }
    if is_wanted(Part::Stall) {
        runtime.block_on(service::stalls::compare(&bench.landbot, &bench.data))?;
    }
    if is_wanted(Part::Day) {
        runtime.block_on(service::days(&bench.repo()?, args.hours, &args.scales))?;
    }
    Ok(())
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "MISSED" }
}

/// Prints one row. CPU time decides, because other work on the machine changes it least.
fn row(names: [&str; 2], goal: f64, ours: Work<'_>, baseline: Work<'_>) -> Result<()> {
    let [ours, baseline] = compare(ours, baseline)?;
    let both = |ours: f64, baseline: f64| format!("{:.1} / {:.1}", ours * 1e3, baseline * 1e3);
    println!(
        "| {} | {} | {} | {:.2} | {:.2} | {goal}, {} |",
        names.join(" | "),
        both(ours.wall, baseline.wall),
        both(ours.cpu, baseline.cpu),
        ours.wall / baseline.wall,
        ours.cpu / baseline.cpu,
        verdict(ours.cpu / baseline.cpu <= goal)
    );
    Ok(())
}

/// A quick wrong answer is no result.
fn expect(command: &mut Command, words: &[&str]) -> Result<()> {
    let printed = output(command)?;
    ensure!(
        words.iter().all(|word| printed.contains(word)),
        "{command:?} printed:\n{printed}"
    );
    Ok(())
}

impl Bench {
    /// It gets its name only once it is whole.
    fn cached(&self, name: &str, write: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let path = self.data.join(name);
        if !path.exists() {
            eprintln!("generating {}", path.display());
            let draft = tempfile::tempdir_in(&self.data)?;
            write(&draft.path().join(name))?;
            fs::rename(draft.path().join(name), &path)?;
        }
        Ok(path)
    }

    fn repo(&self) -> Result<PathBuf> {
        self.cached("repo.git", big_repo::write)
    }

    fn diagnose(&self) -> Result<()> {
        let log = |megabytes| {
            self.cached(&format!("{megabytes}.log"), |path| {
                Ok(big_log::write(path, megabytes)?)
            })
        };
        let (large, small) = (log(200)?, log(20)?);
        let command = |log: &Path| {
            let mut command = Command::new(&self.landbot);
            command.arg("diagnose").arg(log);
            command
        };
        let diagnose = |log| expect(&mut command(log), &["compile: ", "Last.cpp:12"]);
        let mut grep = Command::new("grep");
        grep.args(["-cE", "error|FAILED"])
            .arg(&large)
            .env("LC_ALL", "C");
        let name = "`diagnose`, 200 MB";
        row(
            [name, "`grep -cE`"],
            2.0,
            &mut || diagnose(&large),
            &mut || output(&mut grep).map(drop),
        )?;
        row(
            [name, "the same, 20 MB"],
            TENFOLD,
            &mut || diagnose(&large),
            &mut || diagnose(&small),
        )?;
        let peak = peak_megabytes(&command(&large))?;
        println!(
            "| {name}: {peak:.0} MB at peak | | | | | | {MOST_MEGABYTES} MB, {} |",
            verdict(peak < MOST_MEGABYTES)
        );
        Ok(())
    }

    fn blame(&self) -> Result<()> {
        let repo = self.repo()?;
        let log = self.cached("small.log", |path| Ok(fs::write(path, big_repo::LOG)?))?;
        let range = |commits| format!("main~{commits}..main");
        let blame = |commits| {
            let mut command = Command::new(&self.landbot);
            command.args(["blame", "--log"]).arg(&log);
            command.arg(format!("{}:{}", repo.display(), range(commits)));
            expect(&mut command, &["\nculprit ", big_repo::CULPRIT_TITLE])
        };
        let patches = |commits| output(git(&repo).args(["log", "-p", &range(commits)])).map(drop);
        row(
            ["`blame`, 50 commits", "`git log -p`"],
            3.0,
            &mut || blame(RANGE),
            &mut || patches(RANGE),
        )?;
        let all = big_repo::COMMITS + 1;
        row(
            ["`blame`, 500 commits and one of every file", "`git log -p`"],
            1.0,
            &mut || blame(all),
            &mut || patches(all),
        )?;
        let names = ["`blame`, 500 commits", "the same, 50"];
        row(
            names,
            TENFOLD,
            &mut || blame(big_repo::COMMITS),
            &mut || blame(RANGE),
        )
    }

    fn revert(&self) -> Result<()> {
        let repo = self.repo()?;
        let id = |name| {
            Ok::<_, anyhow::Error>(Repository::open_bare(&repo)?.revparse_single(name)?.id())
        };
        let (tip, undone) = (id("main")?, id("main~10")?);
        let (mut ours, mut theirs) = (None, None);
        row(
            ["a revert commit", "`git merge-tree`, `commit-tree`"],
            2.0,
            &mut || {
                self.in_scratch(&repo, |dir| revert_as_landbot(dir, tip, undone))
                    .map(|tree| ours = Some(tree))
            },
            &mut || {
                self.in_scratch(&repo, |dir| revert_with_git(dir, tip, undone))
                    .map(|tree| theirs = Some(tree))
            },
        )?;
        ensure!(
            ours == theirs,
            "landbot made the tree {ours:?}, and git {theirs:?}"
        );
        Ok(())
    }

    /// Runs `work` in an empty repository that borrows the objects of `repo`, so that it finds none
    /// of its own there already.
    fn in_scratch(&self, repo: &Path, work: impl FnOnce(&Path) -> Result<Oid>) -> Result<Oid> {
        let dir = tempfile::tempdir_in(&self.data)?;
        for inner in ["objects/info", "refs"] {
            fs::create_dir_all(dir.path().join(inner))?;
        }
        fs::write(dir.path().join("HEAD"), "ref: refs/heads/main\n")?;
        let objects = repo.join("objects");
        fs::write(
            dir.path().join("objects/info/alternates"),
            objects.as_os_str().as_encoded_bytes(),
        )?;
        work(dir.path())
    }
}

/// As the service does it, from opening the repository on. Returns the tree.
fn revert_as_landbot(dir: &Path, tip: Oid, undone: Oid) -> Result<Oid> {
    let repo = Repository::open_bare(dir)?;
    let onto = repo.find_commit(tip)?;
    let Reverted::Tree(tree) = revert(&repo, onto.tree_id(), &[undone])? else {
        bail!("the revert conflicts");
    };
    let who = Signature::now("landbot", "landbot@example.org")?;
    repo.commit(None, &who, &who, "Revert", &repo.find_tree(tree)?, &[&onto])?;
    Ok(tree)
}

fn revert_with_git(dir: &Path, tip: Oid, undone: Oid) -> Result<Oid> {
    let (tip, base, parent) = (
        tip.to_string(),
        format!("--merge-base={undone}"),
        format!("{undone}^"),
    );
    let tree = output(git(dir).args(["merge-tree", "--write-tree", &base, &tip, &parent]))?;
    let who = ["-c", "user.name=git", "-c", "user.email=git@example.org"];
    output(
        git(dir)
            .args(who)
            .args(["commit-tree", "-m", "Revert", "-p", &tip, tree.trim()]),
    )?;
    Ok(tree.trim().parse()?)
}
