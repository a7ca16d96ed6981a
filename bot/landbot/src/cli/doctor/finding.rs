//! What one check found.

use std::fmt::{self, Display};

use anyhow::Result;
use landbot_core::text::one_line;
use serde::Serialize;

use crate::cli::render::{BOLD, DIM, GREEN, RED, YELLOW};

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Check {
    Policies,
    Key,
    Installation,
    Permissions,
    Events,
    Webhook,
    BranchRules,
    Mirror,
    Reads,
    Builders,
    LastBuild,
    Database,
    Discord,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Ok,
    /// The service runs, but less well or less safely than it could.
    Warning,
    Failed,
    /// It is not configured, or depends on something that failed.
    Skipped,
}

#[derive(Serialize)]
pub struct Verdict {
    outcome: Outcome,
    detail: String,
    mend: Option<String>,
}

#[derive(Serialize)]
pub struct Finding {
    check: Check,
    /// A repository, or the owner of an installation.
    subject: Option<String>,
    #[serde(flatten)]
    verdict: Verdict,
}

impl Check {
    pub fn of(self, subject: impl Display, verdict: Verdict) -> Finding {
        Finding {
            subject: Some(subject.to_string()),
            ..self.of_all(verdict)
        }
    }

    pub fn of_all(self, verdict: Verdict) -> Finding {
        Finding {
            check: self,
            subject: None,
            verdict,
        }
    }
}

impl Verdict {
    fn new(outcome: Outcome, detail: impl Display, mend: Option<String>) -> Self {
        Self {
            outcome,
            detail: detail.to_string(),
            mend,
        }
    }

    pub fn ok(detail: impl Display) -> Self {
        Self::new(Outcome::Ok, detail, None)
    }

    pub fn skipped(why: impl Display) -> Self {
        Self::new(Outcome::Skipped, why, None)
    }

    pub fn warning(detail: impl Display, mend: impl Display) -> Self {
        Self::new(Outcome::Warning, detail, Some(mend.to_string()))
    }

    pub fn failed(detail: impl Display, mend: impl Display) -> Self {
        Self::new(Outcome::Failed, detail, Some(mend.to_string()))
    }

    /// landbot's errors read "cause; what to do". `mend` is for one that has only a cause.
    pub fn of_error(error: &anyhow::Error, mend: &str) -> Self {
        let text = format!("{error:#}");
        let (cause, mend) = text.split_once("; ").unwrap_or((&text, mend));
        Self::failed(cause, mend)
    }

    pub fn of(checked: Result<String>, mend: &str) -> Self {
        checked.map_or_else(|error| Self::of_error(&error, mend), Self::ok)
    }
}

impl Finding {
    pub fn outcome(&self) -> Outcome {
        self.verdict.outcome
    }
}

/// The name that JSON has for a variant.
fn name(variant: impl Serialize) -> String {
    let name = serde_json::to_value(variant).unwrap_or_default();
    name.as_str().unwrap_or_default().to_owned()
}

impl Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let style = match self.outcome() {
            Outcome::Ok => GREEN,
            Outcome::Warning => YELLOW,
            Outcome::Failed => RED,
            Outcome::Skipped => DIM,
        };
        let (outcome, check) = (name(self.outcome()), name(self.check));
        write!(f, "{style}{outcome:<7}{style:#}  {check:<12}  ")?;
        if let Some(subject) = &self.subject {
            write!(f, "{subject}: ")?;
        }
        f.write_str(&one_line(&self.verdict.detail))?;
        if let Some(mend) = &self.verdict.mend {
            write!(f, "\n{:23}{BOLD}To mend:{BOLD:#} {}", "", one_line(mend))?;
        }
        Ok(())
    }
}
