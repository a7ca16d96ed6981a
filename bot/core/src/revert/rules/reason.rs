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
            Self::OffTheBranch => write!(f, "the commit is no longer on the watched branch"),
            Self::UndoneAlready => write!(f, "later commits have undone this change already"),
            Self::ErrorGone { builder } => write!(f, "a later build on {} got past the error", quoted(builder)),
            Self::NoLongerBlamed => write!(f, "later builds no longer point to this change"),
            Self::RevertedIn(commit, by) | Self::JustReverted(commit, by, _) => write!(f, "{commit} has been reverted in {by}"),
            Self::ReappliedIn(commit, with) => write!(f, "{commit} has been reverted, and then reapplied in {with}"),
            Self::Closing => write!(f, "I am closing it"),
            Self::Replaced => write!(f, "another revert has taken its place"),
            Self::Refused(why) => write!(f, "GitHub refused my revert: {}", quoted(why)),
            Self::ReapplyIsOpen(pr) => write!(f, "{pr} brings the change back already"),
            Self::IsARevert => write!(f, "it is itself a revert, and undoing it would bring back what it took out"),
            Self::ModeOpensNone => write!(f, "the policy of this repository leaves reverts to people"),
            Self::ModeMergesNone => write!(f, "the policy of this repository leaves the merging of reverts to people"),
            Self::Breaker(why) => write!(f, "landbot only comments until a maintainer's `/landbot resume`, since {why}"),
            Self::Class(class) => write!(f, "the policy does not list `{class}` among the failures that landbot reverts for"),
            Self::TooOld(age) => write!(f, "it landed more than {age} ago"),
            Self::AgeUnknown => write!(f, "I cannot tell when it landed"),
            Self::Exempt(why) => write!(f, "{why}"),
            Self::FollowUpExempt(fix, why) => write!(f, "{fix}, a fix that failed, would have to go too, and {why}"),
            Self::TooManyCommits(commits) => write!(f, "with the fixes that failed it takes {commits} commits, which is more than the policy allows"),
            Self::OpeningCap(opened) => write!(f, "I have opened {} in 24 hours, and the policy allows no more", count(*opened, "revert")),
            Self::MergingCap(merged, _) => write!(f, "I have merged {} in 24 hours, and the policy allows no more", count(*merged, "revert")),
            Self::Conflict(paths, later) => {
                write!(f, "the revert conflicts in {}, and I never resolve conflicts", list(paths.iter().map(|it| quoted(it))))?;
                match list(later.iter().map(|(sha, title)| format!("{} ({})", sha.short(), quoted(title)))).as_str() {
                    "" => Ok(()),
                    later => write!(f, ". In the way, newest first: {later}"),
                }
            }
            Self::NotOwn => write!(f, "a person opened it"),
            Self::PushedTo => write!(f, "someone has pushed to it"),
            Self::NotExact => write!(f, "it does not take out exactly the culprit"),
            Self::Paused(pause) => write!(f, "{pause}"),
            Self::Held(hold) => write!(f, "{hold}"),
            Self::HeldAlong(hold) => write!(f, "{} is {hold}, which holds this revert too", hold.on),
            Self::ChangesRequested(by) => write!(f, "{by} has asked for changes"),
            Self::Muted(mute) => write!(f, "{mute}"),
            Self::Outage(outage) => write!(f, "{} unrelated errors appeared at about the same time, which looks like an outage", outage.errors),
            Self::BuildsUnread(trouble) => write!(f, "{trouble}, so I cannot tell whether the error is still there"),
            Self::PersonIsReverting(pr, until) => write!(f, "{pr} sets out to revert it in its own way, so I am waiting for that until {}", stamp(*until)),
            Self::FixMayHaveWorked(fix) => write!(f, "{fix} may have fixed it: a build with that commit stops at another error, and no longer shows this one"),
            Self::LikelyFix(fix, sign, until) => write!(f, "{fix} may be a fix ({sign}), so I am waiting for a build of it, until {}", stamp(*until)),
            Self::Unconfirmed(Unconfirmed::SeenOnce) => write!(f, "only one build has shown the error, and I need a second to rule out a fault of the machine"),
            Self::Unconfirmed(Unconfirmed::MayBeFlaky(failures)) => write!(f, "it has failed in {}, and I need {FAILURES_TO_MERGE} in a row to rule out a flaky test", count(*failures, "build")),
            Self::Unconfirmed(Unconfirmed::OneDirectory) => write!(f, "only one builder has shown the error, and it does not build clean, so its directory may be stale"),
            Self::Unconfirmed(Unconfirmed::PointsElsewhere) => write!(f, "the second build with the error does not single out this change"),
            Self::Hidden { builder } => write!(f, "the latest build on {} no longer shows this error, and stops at another", quoted(builder)),
            Self::UntriedFix(fix, sign) => write!(f, "{fix} may be a fix ({sign}), and no clean build or second builder has failed with it yet"),
            Self::CheckFails(check, error) => write!(f, "its check {} fails with an error that the branch does not have: {}", quoted(check), quoted(error)),
            Self::CheckUnread(check) => write!(f, "its check {} has failed, and I cannot tell whether the branch fails in the same way", quoted(check)),
            Self::CheckNotPast(check) => write!(f, "its check {} does not get past the error", quoted(check)),
            Self::CheckEnforced(check) => write!(f, "its check {} has failed, and GitHub enforces it", quoted(check)),
            Self::BranchRules(rule) => rule.fmt(f),
            Self::ChecksPending(checks) => write!(f, "{} must finish", list(checks.iter().map(|it| quoted(it)))),
            Self::NoChecksYet(_) => write!(f, "no check has started on it yet"),
            Self::SemanticConflicts(conflicts) => write!(f, "{}", list(conflicts.iter().map(|it| {
                let (commit, name) = (format!("{}@{}", it.repo, it.sha.short()), quoted(&it.name));
                match it.kind {
                    ConflictKind::Uses => format!("it removes {name}, which {commit} uses"),
                    ConflictKind::Removed => format!("it puts back a use of {name}, which {commit} has removed or changed"),
                    ConflictKind::Overwritten => format!("it puts back what {commit} did in {name}, which no passing build has had"),
                }
            }))),
        }
    }
}

impl fmt::Display for Exemption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(pattern) => write!(
                f,
                "the policy leaves reverts in {} to people",
                quoted(pattern)
            ),
            Self::Author(author) => write!(f, "the policy exempts changes by {author}"),
            Self::Label(label) => write!(f, "it has the label {}", quoted(label)),
        }
    }
}

impl fmt::Display for FixSign {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NamesTheChange => write!(f, "it names this change"),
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
