//! Why a rule objects, and the words for that. Each reads as a clause after "because".

use std::fmt;

use landbot_blame::{Class, ConflictKind, SemanticConflict};

use crate::{
    incident::{outage::Outage, repeats::FAILURES_TO_MERGE, sightings::Unconfirmed},
    model::{CommitRef, Login, PrRef, Sha, Span, Time, stamp},
    record::{Hold, Mute, Pause, Place},
    revert::fixes::FixSign,
    text::{count, list},
    world::UnmetRule,
};

#[derive(Clone, Debug)]
pub enum Reason {
    /// With the reason that was given at the time.
    Withdrawn(String),
    OffTheBranch,
    UndoneAlready,
    ErrorGone {
        builder: String,
    },
    NoLongerBlamed,
    RevertedIn(CommitRef, Sha),
    ReappliedIn(CommitRef, Sha),
    /// The revert that has just landed may be this very one.
    JustReverted(CommitRef, Sha, Time),
    Closing,
    Replaced,
    Refused(String),
    Dismissed(PrRef),
    ReapplyIsOpen(PrRef),
    IsARevert,
    ModeOpensNone,
    ModeMergesNone,
    Breaker(String),
    Class(Class),
    TooOld(Span),
    AgeUnknown,
    Exempt(Exemption),
    FollowUpExempt(Place, Exemption),
    TooManyCommits(usize),
    OpeningCap(usize),
    MergingCap(usize, Option<Time>),
    /// In these paths, with these later commits and their titles, newest first.
    Conflict(Vec<String>, Vec<(Sha, String)>),
    NotOwn,
    PushedTo,
    NotExact,
    Paused(Pause),
    Held(Hold),
    /// The hold is on something else that the revert takes out.
    HeldAlong(Hold),
    ChangesRequested(Login),
    Muted(Mute),
    Outage(Outage),
    BuildsUnread(String),
    PersonIsReverting(PrRef, Time),
    FixMayHaveWorked(CommitRef),
    LikelyFix(CommitRef, FixSign, Time),
    Unconfirmed(Unconfirmed),
    Hidden {
        builder: String,
    },
    UntriedFix(CommitRef, FixSign),
    /// The check, and its error.
    CheckFails(String, String),
    CheckUnread(String),
    CheckNotPast(String),
    CheckEnforced(String),
    BranchRules(UnmetRule),
    ChecksPending(Vec<String>),
    /// With when they are overdue.
    NoChecksYet(Time),
    SemanticConflicts(Vec<SemanticConflict>),
    /// The builder that had an error before the change, and that error.
    OlderErrorWent(String, String),
    OlderErrorUnshown(String, String),
}

/// What in the policy leaves a change to people.
#[derive(Clone, Debug)]
pub enum Exemption {
    Path(String),
    Author(Login),
    Label(String),
}

impl Reason {
    /// When it ends by itself, if it does.
    pub fn until(&self) -> Option<Time> {
        match self {
            Self::Held(hold) | Self::HeldAlong(hold) => Some(hold.until),
            Self::Muted(mute) => Some(mute.until),
            Self::Outage(outage) => Some(outage.quiet_until),
            Self::JustReverted(.., until)
            | Self::PersonIsReverting(_, until)
            | Self::LikelyFix(.., until) => Some(*until),
            Self::MergingCap(_, until) => *until,
            _ => None,
        }
    }
}

/// `text` between backticks, which the text itself must not end.
fn quoted(text: &str) -> String {
    format!("`{}`", text.replace('`', "'"))
}

impl fmt::Display for Reason {
    #[rustfmt::skip]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Withdrawn(why) => write!(f, "{why}"),
            Self::OffTheBranch => write!(f, "the commit is no longer on the branch that I watch"),
            Self::UndoneAlready => write!(f, "later commits have undone this change already"),
            Self::ErrorGone { builder } => write!(f, "a later build on {} no longer has the error", quoted(builder)),
            Self::NoLongerBlamed => write!(f, "later builds no longer point to this change"),
            Self::RevertedIn(commit, by) | Self::JustReverted(commit, by, _) => write!(f, "{commit} has been reverted in {by}"),
            Self::ReappliedIn(commit, with) => write!(f, "{commit} has been reverted, and then reapplied in {with}"),
            Self::Closing => write!(f, "I am closing it"),
            Self::Replaced => write!(f, "another revert has taken its place"),
            Self::Refused(why) => write!(f, "GitHub refused my revert: {}", quoted(why)),
            Self::Dismissed(pr) => write!(f, "an earlier revert of it, {pr}, was closed without being merged"),
            Self::ReapplyIsOpen(pr) => write!(f, "{pr} is open already to bring the reverted change back"),
            Self::IsARevert => write!(f, "the change is itself a revert, and undoing it would bring back what it took out"),
            Self::ModeOpensNone => write!(f, "automatic reverts are not enabled in this repository"),
            Self::ModeMergesNone => write!(f, "in this repository a committer decides whether to merge each revert"),
            Self::Breaker(why) => write!(f, "{why}, so automatic reverts are off until a maintainer comments `/landbot resume`"),
            Self::Class(class) => write!(f, "automatic reverts are not enabled for `{class}` failures in this repository"),
            Self::TooOld(age) => write!(f, "the change landed more than {age} ago, which is too long for an automatic revert"),
            Self::AgeUnknown => write!(f, "I cannot tell when the change landed, and it may be too old for an automatic revert"),
            Self::Exempt(why) => write!(f, "{why}"),
            Self::FollowUpExempt(fix, why) => write!(f, "{fix}, a fix that failed, would have to be reverted too, and {why}"),
            Self::TooManyCommits(commits) => write!(f, "the fixes that failed would have to be reverted too, and {commits} commits are more than the policy lets me revert at once"),
            Self::OpeningCap(opened) => write!(f, "I have opened {} in 24 hours, and the policy allows no more", count(*opened, "revert")),
            Self::MergingCap(merged, _) => write!(f, "I have merged {} in 24 hours, and the policy allows no more", count(*merged, "revert")),
            Self::Conflict(paths, later) => {
                write!(f, "the revert conflicts in {}, and I never resolve conflicts", list(paths.iter().map(|it| quoted(it))))?;
                match list(later.iter().map(|(sha, title)| format!("{} ({})", sha.short(), quoted(title)))).as_str() {
                    "" => Ok(()),
                    later => write!(f, ". Later commits changed the same files (newest first): {later}"),
                }
            }
            Self::NotOwn => write!(f, "a person opened it"),
            Self::PushedTo => write!(f, "someone has pushed to it"),
            Self::NotExact => write!(f, "it is not an exact revert of just one change"),
            Self::Paused(pause) => write!(f, "{pause}"),
            Self::Held(hold) => write!(f, "it is {hold}"),
            Self::HeldAlong(hold) => write!(f, "{} is {hold}, and that applies to this revert too", hold.on),
            Self::ChangesRequested(by) => write!(f, "{by} has asked for changes"),
            Self::Muted(mute) => write!(f, "{mute}"),
            Self::Outage(outage) => write!(f, "{} unrelated errors appeared at about the same time, which looks like an outage", outage.errors),
            Self::BuildsUnread(trouble) => write!(f, "{trouble}, so I cannot tell whether the error is still there"),
            Self::PersonIsReverting(pr, until) => write!(f, "{pr} proposes a different revert of the change, which I will wait for until {}", stamp(*until)),
            Self::FixMayHaveWorked(fix) => write!(f, "{fix} may have fixed the error: a build with that commit fails with a different one"),
            Self::LikelyFix(fix, sign, until) => write!(f, "{fix} may be a fix ({sign}), and I will wait until {} for a build to show whether it works", stamp(*until)),
            Self::Unconfirmed(Unconfirmed::SeenOnce) => write!(f, "only one build has shown the error, and I need a second build to rule out a problem with the machine"),
            Self::Unconfirmed(Unconfirmed::MayBeFlaky(failures)) => write!(f, "to rule out a flaky test I need {FAILURES_TO_MERGE} failures in a row, from builds of this very commit or from rebuilds, and I have {failures}"),
            Self::Unconfirmed(Unconfirmed::OneDirectory) => write!(f, "only one builder has shown the error, and it may reuse its build directory, so stale files could be the cause"),
            Self::Unconfirmed(Unconfirmed::PointsElsewhere) => write!(f, "the second build with the error does not single out this change"),
            Self::Hidden { builder } => write!(f, "the latest build on {} no longer shows this error, and stops at another", quoted(builder)),
            Self::UntriedFix(fix, sign) => write!(f, "{fix} may be a fix ({sign}), and I need a build from scratch, or two builders, to show that the error is still there with it"),
            Self::CheckFails(check, error) => write!(f, "its check {} fails with an error that the main branch does not have: {}", quoted(check), quoted(error)),
            Self::CheckUnread(check) => write!(f, "its check {} has failed, and I cannot tell whether the main branch fails in the same way", quoted(check)),
            Self::CheckNotPast(check) => write!(f, "its check {} fails without showing that the revert removes the error", quoted(check)),
            Self::CheckEnforced(check) => write!(f, "its check {} has failed, and GitHub requires it to pass", quoted(check)),
            Self::BranchRules(rule) => rule.fmt(f),
            Self::ChecksPending(checks) => write!(f, "{} must finish", list(checks.iter().map(|it| quoted(it)))),
            Self::NoChecksYet(_) => write!(f, "no check has started on it yet"),
            Self::SemanticConflicts(conflicts) => write!(f, "{}", list(conflicts.iter().map(|it| {
                let (commit, name) = (format!("{}@{}", it.repo, it.sha.short()), quoted(&it.name));
                match it.kind {
                    ConflictKind::Uses => format!("it removes {name}, which {commit} uses"),
                    ConflictKind::Removed => format!("it puts back a use of {name}, which {commit} has removed or changed"),
                    ConflictKind::Overwritten => format!("it restores lines that {commit} wrote in {name}, and a failing builder has never passed with them"),
                    ConflictKind::Unlisted => format!("it takes {name} out of the build, and {commit} has written to that file since"),
                    ConflictKind::Completed => format!("it takes lines out of {name} that {commit} may need, and no build has passed with that commit"),
                }
            }))),
            Self::OlderErrorWent(builder, error) => write!(f, "the revert may bring back an older error, which {} had before the change and does not have with it: {}", quoted(builder), quoted(error)),
            Self::OlderErrorUnshown(builder, error) => write!(f, "the change may also have fixed an older error on {}, and no build with the change has shown that error to be still there: {}", quoted(builder), quoted(error)),
        }
    }
}

impl fmt::Display for Exemption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(pattern) => write!(
                f,
                "it changes {}, where the policy allows no automatic reverts",
                quoted(pattern)
            ),
            Self::Author(author) => write!(
                f,
                "the policy allows no automatic reverts of changes by {author}"
            ),
            Self::Label(label) => write!(
                f,
                "it has the label {}, which turns off automatic reverts",
                quoted(label)
            ),
        }
    }
}

impl fmt::Display for FixSign {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NamesTheChange => write!(f, "its message mentions the change"),
            Self::Announced(by) => write!(f, "{by} named it as the fix"),
            Self::Diff(sentence) => write!(
                f,
                "{}",
                sentence.trim_end_matches('.').replacen("It ", "it ", 1)
            ),
            Self::SameFile(path) => write!(f, "it changes {}", quoted(path)),
            Self::SameAuthor => write!(f, "it is by the same author"),
            Self::BuildFile(path) => {
                write!(f, "it changes how the code is built, in {}", quoted(path))
            }
        }
    }
}
