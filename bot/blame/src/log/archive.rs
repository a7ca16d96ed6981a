//! A zip of logs. GitHub's has `1_JOB.txt` for each job, or `JOB/2_STEP.txt` for each step, or both.

use std::collections::BTreeMap;
use std::io::{self, Read};

use flate2::bufread::DeflateDecoder;
use rawzip::{CompressionMethod, ZipArchive};

use super::findings::Findings;
use super::input::Input;
use super::model::{Class, Diagnosis};
use super::scan::scan;

/// A zip's index is at its end, so the whole of it is held in memory.
const LARGEST: u64 = 512 << 20;

/// Gives the diagnosis of the job that says most. A job that failed often has the others cancelled.
pub fn diagnose(zip: impl Read) -> io::Result<Diagnosis> {
    let mut bytes = Vec::new();
    if zip.take(LARGEST).read_to_end(&mut bytes)? as u64 == LARGEST {
        let cause = "the zip archive is over 512 MiB; unpack it and give one log";
        return Err(io::Error::other(cause));
    }
    let archive = ZipArchive::from_slice(&bytes).map_err(damaged)?;
    let mut jobs: BTreeMap<String, Vec<_>> = BTreeMap::new();
    let mut entries = archive.entries();
    while let Some(entry) = entries.next_entry().map_err(damaged)? {
        let path = String::from_utf8_lossy(entry.file_path().as_ref()).into_owned();
        if !entry.is_dir() && !path.starts_with("__MACOSX/") {
            let (job, step) = job_and_step(&path);
            let member = (step, entry.compression_method(), entry.wayfinder());
            jobs.entry(job.to_owned()).or_default().push(member);
        }
    }
    let mut diagnoses = Vec::new();
    for mut members in jobs.into_values() {
        members.sort_by_key(|(step, ..)| *step);
        if members.first().is_some_and(|(step, ..)| step.is_none()) {
            // The job's whole log has all that its steps have.
            members.retain(|(step, ..)| step.is_none());
        }
        let mut findings = None;
        for (_, method, position) in members {
            let entry = archive.get_entry(position).map_err(damaged)?;
            let data: Box<dyn Read> = match method {
                CompressionMethod::STORE => Box::new(entry.data()),
                CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(entry.data())),
                _ => return Err(damaged("it is not compressed with deflate")),
            };
            let input = Input::open(entry.verifying_reader(data)).map_err(damaged)?;
            if input.objection().is_none() {
                scan(input, findings.get_or_insert_with(Findings::default)).map_err(damaged)?;
            }
        }
        diagnoses.extend(findings.map(Findings::conclude));
    }
    let best = diagnoses.into_iter().min_by_key(|it| match it.class {
        Class::Configure | Class::Compile | Class::Link => 0,
        Class::Crash | Class::Test => 1,
        Class::Unknown => 2,
        Class::Infra if it.errors.iter().all(|it| it.message.ends_with("canceled")) => 4,
        Class::Infra => 3,
        Class::None => 5,
    });
    best.ok_or_else(|| io::Error::other("the zip archive holds no log in plain text"))
}

/// A file that is not numbered as GitHub does is a job of its own.
fn job_and_step(path: &str) -> (&str, Option<u32>) {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let numbered = name.strip_suffix(".txt").and_then(|name| {
        let (number, title) = name.split_once('_')?;
        Some((number.parse().ok()?, title))
    });
    match numbered {
        Some((_, job)) if folder.is_empty() => (job, None),
        Some((step, _)) => (folder, Some(step)),
        None => (path, None),
    }
}

fn damaged(cause: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("cannot unpack the zip archive: {cause}"))
}
