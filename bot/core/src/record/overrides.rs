//! What people, and the breaker, have told landbot to leave alone.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    model::{CommitRef, Login, PrRef, RepoName, Target, Time, stamp},
    record::RequestedBy,
};

/// A person's word that a change is neither to land nor to be reverted for now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    /// A pull request, or a commit that was pushed directly.
    #[serde(rename = "pr")]
    pub on: Target,
    pub by: Login,
    pub until: Time,
    pub reason: String,
    #[serde(default, rename = "ground")]
    pub kind: HoldKind,
}

/// The command that a hold came from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HoldKind {
    #[default]
    Hold,
    /// With the pull request that is to fix it, if one was named.
    Fixing(Option<PrRef>),
    NotMe,
}

/// A hold that answered an incident's blame. The incident keeps it after it has expired.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BlameResponse {
    pub commit: CommitRef,
    pub by: Login,
    pub at: Time,
    #[serde(rename = "ground")]
    pub kind: HoldKind,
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
    #[serde(rename = "asked")]
    pub requested: Option<RequestedBy>,
    /// Why the breaker has dropped the repository to `comment`.
    pub tripped: Option<String>,
    /// The database may lack holds, cancels and pauses, so nothing is opened or merged.
    #[serde(default)]
    pub database: Option<DatabaseLoss>,
    pub since: Time,
    pub resumed: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DatabaseLoss {
    /// It was restored from a backup.
    Restored,
    /// It was empty, though landbot had run here before.
    Lost,
}

impl Pause {
    /// Whether nothing is opened or merged. The breaker alone only stops what landbot does unasked.
    pub fn stops_everything(&self) -> bool {
        self.requested.is_some() || self.database.is_some()
    }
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
        let kind = match &self.kind {
            HoldKind::Hold => String::new(),
            HoldKind::Fixing(None) => ", to give time for a fix".to_owned(),
            HoldKind::Fixing(Some(fix)) => format!(", to give time for the fix in {fix}"),
            HoldKind::NotMe => ", while the blame is disputed".to_owned(),
        };
        let (until, reason) = (stamp(self.until), aside(&self.reason));
        write!(f, "held by {} until {until}{kind}{reason}", self.by)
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

impl fmt::Display for DatabaseLoss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let how = match self {
            Self::Restored => "restored from a backup",
            Self::Lost => "lost",
        };
        write!(
            f,
            "its database was {how} and may lack recent holds, cancels and pauses"
        )
    }
}

impl fmt::Display for Pause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.requested, &self.tripped) {
            (Some(word), _) => write!(
                f,
                "{} has paused landbot on {}{}",
                word.by,
                self.repo,
                aside(&word.reason)
            )?,
            (None, _) if let Some(loss) = self.database => {
                write!(f, "landbot is paused on {}, because {loss}", self.repo)?
            }
            (None, why) => write!(
                f,
                "automatic reverts are off in {}, because {}",
                self.repo,
                why.as_deref().unwrap_or_default()
            )?,
        }
        // One `resume` ends both, so whoever gives it must know of both.
        if let Some(loss) = self.database.filter(|_| self.requested.is_some()) {
            write!(f, ", and {loss}")?;
        }
        f.write_str("; to end that, a maintainer can comment `/landbot resume`")
    }
}
