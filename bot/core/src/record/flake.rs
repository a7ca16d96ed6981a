//! A test that has failed and then passed with nothing relevant changed.

use serde::{Deserialize, Serialize};

use crate::model::{RepoName, Time};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FlakyTest {
    /// The repository whose commits start the builds that run it.
    pub repo: RepoName,
    pub name: String,
    /// How many of the recent builds that ran it it failed in, on the builders where it has failed.
    pub failures: usize,
    pub runs: usize,
    /// Its latest failures, the newest first.
    pub latest: Vec<TestFailure>,
    /// It counts as flaky until then, unless it flakes again.
    pub until: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TestFailure {
    pub builder: String,
    pub url: String,
    pub at: Time,
}

impl FlakyTest {
    /// The share of its runs that failed, in percent.
    pub fn percent(&self) -> usize {
        (self.failures * 100).div_ceil(self.runs.max(1))
    }
}
