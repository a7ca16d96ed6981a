//! The words for every variant of the types that give a reason, as one text.

use landbot_blame::{Class, ConflictKind, SemanticConflict};
use landbot_core::{
    CommitRef, Login, PrRef, Span, Time,
    command::{Unreadable, parse},
    incident::{outage::Outage, sightings::Unconfirmed},
    record::{DatabaseLoss, Hold, HoldKind, Mute, Pause, Place, PrKind, RequestedBy},
    revert::{
        fixes::FixSign,
        rules::{Exemption, Reason},
        step::CloseReason,
    },
    world::UnmetRule,
};

use crate::commands::SLIPS;

/// An example of each variant. It does not compile while one is missing, and panics if an example is of another.
macro_rules! every {
    ($($variant:pat => $example:expr,)+) => {{
        let mut examples = Vec::new();
        $(
            let example = $example;
            assert!(matches!(example, $variant), "that is no {}", stringify!($variant));
            examples.push(example);
        )+
        match &examples[0] { $($variant => {})+ }
        examples
    }};
}

fn pr(number: u32) -> PrRef {
    format!("acme/compiler#{number}").parse().unwrap()
}

fn commit(digits: &str) -> CommitRef {
    pr(1).repo.commit(&digits.repeat(10).parse().unwrap())
}

fn login(name: &str) -> Login {
    name.to_owned().into()
}

fn noon() -> Time {
    "2025-05-05T12:00:00Z".parse().unwrap()
}

fn hold(kind: HoldKind) -> Hold {
    Hold {
        on: (&pr(1)).into(),
        by: login("ada"),
        until: noon(),
        reason: String::new(),
        kind,
    }
}

fn pause(is_asked: bool, database: Option<DatabaseLoss>) -> Pause {
    Pause {
        repo: pr(1).repo,
        requested: is_asked.then(|| RequestedBy {
            by: login("ada"),
            reason: "moving the lab".to_owned(),
        }),
        tripped: Some(mistake()),
        database,
        since: noon(),
        resumed: None,
    }
}

fn mistake() -> String {
    format!(
        "the revert of {} (incident 20250505-1) turned out to be a mistake",
        commit("3e22")
    )
}

#[rustfmt::skip]
fn reasons() -> Vec<Reason> {
    use Reason as R;
    let (change, later, text) = (|| commit("3e22"), || commit("5f39"), str::to_owned);
    let mute = Mute { repo: pr(1).repo, builder: text("linux"), by: login("ada"), until: noon(), reason: text("its disk is failing") };
    let mut reasons = every! {
        R::Withdrawn(_) => R::Withdrawn(R::NoLongerBlamed.to_string()),
        R::OffTheBranch => R::OffTheBranch,
        R::UndoneAlready => R::UndoneAlready,
        R::ErrorGone { .. } => R::ErrorGone { builder: text("linux") },
        R::NoLongerBlamed => R::NoLongerBlamed,
        R::RevertedIn(..) => R::RevertedIn(change(), later().sha),
        R::ReappliedIn(..) => R::ReappliedIn(change(), later().sha),
        R::JustReverted(..) => R::JustReverted(change(), later().sha, noon()),
        R::Closing => R::Closing,
        R::Replaced => R::Replaced,
        R::Refused(_) => R::Refused(text("Branch name is not allowed")),
        R::Dismissed(_) => R::Dismissed(pr(3)),
        R::ReapplyIsOpen(_) => R::ReapplyIsOpen(pr(3)),
        R::IsARevert => R::IsARevert,
        R::ModeOpensNone => R::ModeOpensNone,
        R::ModeMergesNone => R::ModeMergesNone,
        R::Breaker(_) => R::Breaker(mistake()),
        R::Class(_) => R::Class(Class::Test),
        R::TooOld(_) => R::TooOld(Span::DAY),
        R::AgeUnknown => R::AgeUnknown,
        R::Exempt(Exemption::Path(_)) => R::Exempt(Exemption::Path(text("vendor/**"))),
        R::Exempt(Exemption::Author(_)) => R::Exempt(Exemption::Author(login("ada"))),
        R::Exempt(Exemption::Label(_)) => R::Exempt(Exemption::Label(text("keep"))),
        R::FollowUpExempt(..) => R::FollowUpExempt(Place::from(&pr(3)), Exemption::Label(text("keep"))),
        R::TooManyCommits(_) => R::TooManyCommits(4),
        R::OpeningCap(_) => R::OpeningCap(10),
        R::MergingCap(..) => R::MergingCap(4, None),
        R::Conflict(..) => R::Conflict(vec![text("lib/shape.c")], vec![(later().sha, text("Widen the base"))]),
        R::NotOwn => R::NotOwn,
        R::PushedTo => R::PushedTo,
        R::NotExact => R::NotExact,
        R::Held(Hold { kind: HoldKind::Hold, .. }) => R::Held(hold(HoldKind::Hold)),
        R::Held(Hold { kind: HoldKind::Fixing(None), .. }) => R::Held(hold(HoldKind::Fixing(None))),
        R::Held(Hold { kind: HoldKind::Fixing(Some(_)), .. }) => R::Held(hold(HoldKind::Fixing(Some(pr(3))))),
        R::Held(Hold { kind: HoldKind::NotMe, .. }) => R::Held(hold(HoldKind::NotMe)),
        R::HeldAlong(_) => R::HeldAlong(hold(HoldKind::Hold)),
        R::ChangesRequested(_) => R::ChangesRequested(login("ada")),
        R::Muted(_) => R::Muted(mute),
        R::Outage(_) => R::Outage(Outage { errors: 5, quiet_until: noon(), is_sure: true }),
        R::BuildsUnread(_) => R::BuildsUnread(text("Buildbot cannot be reached")),
        R::PersonIsReverting(..) => R::PersonIsReverting(pr(3), noon()),
        R::FixMayHaveWorked(_) => R::FixMayHaveWorked(later()),
        R::LikelyFix(..) => R::LikelyFix(later(), FixSign::NamesTheChange, noon()),
        R::Unconfirmed(Unconfirmed::SeenOnce) => R::Unconfirmed(Unconfirmed::SeenOnce),
        R::Unconfirmed(Unconfirmed::MayBeFlaky(_)) => R::Unconfirmed(Unconfirmed::MayBeFlaky(4)),
        R::Unconfirmed(Unconfirmed::OneDirectory) => R::Unconfirmed(Unconfirmed::OneDirectory),
        R::Unconfirmed(Unconfirmed::PointsElsewhere) => R::Unconfirmed(Unconfirmed::PointsElsewhere),
        R::Hidden { .. } => R::Hidden { builder: text("linux") },
        R::UntriedFix(..) => R::UntriedFix(later(), FixSign::SameAuthor),
        R::CheckFails(..) => R::CheckFails(text("ci"), text("use of undeclared identifier 'square'")),
        R::CheckUnread(_) => R::CheckUnread(text("ci")),
        R::CheckNotPast(_) => R::CheckNotPast(text("ci")),
        R::CheckEnforced(_) => R::CheckEnforced(text("ci")),
        R::BranchRules(UnmetRule::Review) => R::BranchRules(UnmetRule::Review),
        R::BranchRules(UnmetRule::Threads) => R::BranchRules(UnmetRule::Threads),
        R::BranchRules(UnmetRule::Checks(_)) => R::BranchRules(UnmetRule::Checks(vec![text("ci")])),
        R::BranchRules(UnmetRule::Unknown(_)) => R::BranchRules(UnmetRule::Unknown(text("code_scanning"))),
        R::ChecksPending(_) => R::ChecksPending(vec![text("ci"), text("docs")]),
        R::NoChecksYet(_) => R::NoChecksYet(noon()),
        R::SemanticConflicts(_) => conflict(ConflictKind::Uses),
        R::OlderErrorWent(..) => R::OlderErrorWent(text("windows"), text("unknown type name 'ssize_t'")),
        R::OlderErrorUnshown(..) => R::OlderErrorUnshown(text("windows"), text("unknown type name 'ssize_t'")),
        R::Paused(Pause { database: None, .. }) => R::Paused(pause(true, None)),
        R::Paused(Pause { database: Some(DatabaseLoss::Restored), .. }) => R::Paused(pause(false, Some(DatabaseLoss::Restored))),
        R::Paused(Pause { database: Some(DatabaseLoss::Lost), .. }) => R::Paused(pause(true, Some(DatabaseLoss::Lost))),
    };
    reasons.push(R::Paused(pause(false, None)));
    let kinds = every! {
        ConflictKind::Uses => ConflictKind::Uses,
        ConflictKind::Removed => ConflictKind::Removed,
        ConflictKind::Overwritten => ConflictKind::Overwritten,
        ConflictKind::Completed => ConflictKind::Completed,
        ConflictKind::Unlisted => ConflictKind::Unlisted,
    };
    reasons.extend(kinds.into_iter().map(conflict));
    let signs = every! {
        FixSign::NamesTheChange => FixSign::NamesTheChange,
        FixSign::Announced(_) => FixSign::Announced(login("ada")),
        FixSign::Diff(_) => FixSign::Diff(text("It changes `lib/shape.c:15`, which the error names.")),
        FixSign::SameFile(_) => FixSign::SameFile(text("lib/shape.c")),
        FixSign::SameAuthor => FixSign::SameAuthor,
        FixSign::BuildFile(_) => FixSign::BuildFile(text("CMakeLists.txt")),
    };
    reasons.extend(signs.into_iter().map(|sign| R::UntriedFix(later(), sign)));
    reasons
}

fn conflict(kind: ConflictKind) -> Reason {
    let name = if !matches!(kind, ConflictKind::Uses | ConflictKind::Removed) {
        "lib/shape.c"
    } else {
        "square"
    };
    Reason::SemanticConflicts(vec![SemanticConflict {
        repo: "acme/compiler".to_owned(),
        sha: commit("5f39").sha,
        kind,
        name: name.to_owned(),
    }])
}

fn closings() -> Vec<CloseReason> {
    use CloseReason as C;
    every! {
        C::Needless(_) => C::Needless(Reason::UndoneAlready),
        C::ReplacedBy(PrKind::Revert, _) => C::ReplacedBy(PrKind::Revert, pr(3)),
        C::ReplacedBy(PrKind::Reapply, _) => C::ReplacedBy(PrKind::Reapply, pr(3)),
        C::Outgrown => C::Outgrown,
        C::BaseDropped(_) => C::BaseDropped(commit("5f39").sha),
        C::RevertedBy(_) => C::RevertedBy(commit("5f39").sha),
        C::ReappliedBy(_) => C::ReappliedBy(commit("5f39").sha),
        C::RevertDropped => C::RevertDropped,
        C::Idle(_) => C::Idle(Span::hours(72)),
        C::OpenedLate(Some(_)) => C::OpenedLate(Some(pr(2))),
        C::OpenedLate(None) => C::OpenedLate(None),
    }
}

fn section(title: &str, lines: impl Iterator<Item = String>) -> String {
    let mut text = format!("==== {title}\n");
    for line in lines.map(|line| format!("- {line}\n")) {
        if !text.contains(&line) {
            text.push_str(&line);
        }
    }
    text
}

pub fn text() -> String {
    let slips = SLIPS.iter().map(|(comment, _)| match parse(comment) {
        Some(Err(Unreadable(answer))) => format!("{comment:?}: {answer}"),
        _ => panic!("{comment:?} was taken"),
    });
    [
        section(
            "Why a revert is not opened or merged. Each follows words such as \"I am not merging it yet, because\"",
            reasons().iter().map(Reason::to_string),
        ),
        section(
            "The comment on a pull request that landbot closes",
            closings().iter().map(|why| format!("**Closed:** {why}.")),
        ),
        section("Mistyped commands, and their answers", slips),
    ]
    .join("\n")
}
