//! What people, and the breaker, have told landbot to leave alone.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{CommitRef, Login, PrRef, RepoName, Time, reversal::Word, time::stamp};

/// A person's word that a pull request is neither to land nor to be reverted for now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub pr: PrRef,
    pub by: Login,
    pub until: Time,
    pub reason: String,
    #[serde(default)]
    pub ground: Ground,
}

/// The command that a hold came from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ground {
    #[default]
    Hold,
    /// With the pull request that is to fix it, if one was named.
    Fixing(Option<PrRef>),
    NotMe,
}

/// A hold that answered an incident's blame. The incident keeps it after it has expired.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plea {
    pub commit: CommitRef,
    pub by: Login,
    pub at: Time,
    pub ground: Ground,
    pub reason: String,
}

/// A builder whose red builds blame nobody, and which no soak waits for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mute {
    /// The repository whose commits start it.
    pub repo: RepoName,
    pub builder: String,
    pub by: Login,
    pub until: Time,
    pub reason: String,
}

/// What stands on a repository until a maintainer resumes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    pub repo: RepoName,
    /// `/landbot pause`: nothing is opened or merged.
    pub asked: Option<Word>,
    /// Why the breaker has dropped the repository to `comment`.
    pub tripped: Option<String>,
    pub since: Time,
    pub resumed: Option<Time>,
}

/// Backticks in a reason would end the code span that keeps it inert.
fn aside(reason: &str) -> String {
    match reason {
        "" => String::new(),
        reason => format!(" (`{}`)", reason.replace('`', "'")),
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ground = match &self.ground {
            Ground::Hold => String::new(),
            Ground::Fixing(None) => ", for a fix".to_owned(),
            Ground::Fixing(Some(fix)) => format!(", for the fix in {fix}"),
            Ground::NotMe => ", over a dispute of the blame".to_owned(),
        };
        let (until, reason) = (stamp(self.until), aside(&self.reason));
        write!(f, "held by {} until {until}{ground}{reason}", self.by)
    }
}

impl fmt::Display for Mute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (until, reason) = (stamp(self.until), aside(&self.reason));
        write!(
            f,
            "`{}` is muted by {} until {until}{reason}",
            self.builder, self.by
        )
    }
}

impl fmt::Display for Pause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.asked, &self.tripped) {
            (Some(word), _) => write!(
                f,
                "{} has paused landbot on {}{}",
                word.by,
                self.repo,
                aside(&word.reason)
            )?,
            (None, why) => write!(
                f,
                "landbot opens no reverts on {} unasked, because {}",
                self.repo,
                why.as_deref().unwrap_or_default()
            )?,
        }
        f.write_str("; a maintainer's `/landbot resume` ends that")
    }
}
