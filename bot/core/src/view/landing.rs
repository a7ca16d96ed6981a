//! What landbot says about a landing. Nothing here changes with the clock, so a comment is edited
//! only when something has happened.

use crate::{
    landing::{
        LandingNews, LandingStep,
        stops::{Stop, WayOn, refused},
    },
    model::{MergeQueue, PrRef, Pull},
    record::{
        Authority, Landing, Pin, Plan, Progress, SoakState, Stage, Step, StepState, WaitKind,
    },
    revert::author_of,
    text::{address, code, list, mention, paragraphs, prose},
    world::{Fetch, World},
};

pub(crate) const STILL_ENQUEUED: &str =
    "It is in GitHub's merge queue already, and will be merged unless someone removes it there.";

/// How the answer starts to a command that has come too late for `pr`.
pub(crate) fn does_not_stop(pr: &PrRef) -> String {
    format!("Your command does not stop {pr}. {STILL_ENQUEUED}")
}

/// Nothing is edited once a landing is over, so this has to stay true after the merge.
const WAS_ENQUEUED: &str =
    "It was in GitHub's merge queue by then, and GitHub merges what nobody removes there.";

fn not_started(checks: &[String]) -> String {
    match list(checks.iter().map(|it| code(it))).as_str() {
        "" => "No check has started on this pull request, though this repository's pull requests usually get some. \
            It stays queued until they run and pass. If none is coming, comment `/landbot land` again, and I will merge it without checks.".to_owned(),
        checks => format!("The policy asks for {checks}, and I have seen no such check start on this pull request. It stays queued until that passes."),
    }
}

fn required_not_started(checks: &[String]) -> String {
    format!(
        "GitHub requires {}, and I have seen no such check start on this pull request. It stays queued until that passes. \
         Look for a path filter that skips it, a request to skip CI in the last commit, or a workflow run that needs approval.",
        list(checks.iter().map(|it| code(it)))
    )
}

fn run_needs_approval(workflows: &[String]) -> String {
    format!(
        "GitHub will not run {} until a committer approves the run in the merge box. This pull request stays queued meanwhile.",
        list(workflows.iter().map(|it| code(it)))
    )
}

fn not_finished(checks: &[String]) -> String {
    format!(
        "This was queued hours ago, and still waits for {} to finish. It stays queued until then. \
         If that is stuck, run it again, or comment `/landbot cancel`.",
        list(checks.iter().map(|it| code(it)))
    )
}

fn blocked(why: &str) -> String {
    format!(
        "I cannot land this yet. {}. It stays queued, and lands once GitHub allows it. \
         If a rule has changed, comment `/landbot land` to have it tried again.",
        prose(why)
    )
}

fn refused_while_blocked(why: &str) -> String {
    format!(
        "I cannot land this yet. {}. It stays queued, and I will try again in a few minutes and then less often. \
         To have it tried at once, comment `/landbot land`.",
        prose(&refused(why))
    )
}

/// Brings the comments and check runs of a landing up to date.
pub(crate) fn tell(world: World<'_>, step: &mut LandingStep) -> Fetch<()> {
    let LandingStep {
        landing,
        decision,
        news,
    } = step;
    for (pr, news) in news {
        let (pin, Some(pull)) = (&landing.pins[pr], world.pull(pr)?) else {
            continue;
        };
        let (name, text) = match news {
            LandingNews::Stopped(stop) => ("stopped", stopped(world, pull, stop)),
            LandingNews::CheckFailed => ("failed", check_failed(pull, landing.plan.step(pr))),
            LandingNews::NotStarted(checks) => ("unchecked", not_started(checks)),
            LandingNews::RequiredNotStarted(checks) => ("required", required_not_started(checks)),
            LandingNews::RunNeedsApproval(workflows) => {
                ("unapproved", run_needs_approval(workflows))
            }
            LandingNews::NotFinished(checks) => ("unfinished", not_finished(checks)),
            LandingNews::Blocked(why) => ("blocked", blocked(why)),
            LandingNews::Refused(why) => ("refused", refused_while_blocked(why)),
            LandingNews::HeldTooLate => (
                "enqueued",
                format!(
                    "This pull request should now wait, but I cannot stop it. {STILL_ENQUEUED}"
                ),
            ),
        };
        // Nobody has asked for a revert that landbot queued itself, so it is for the maintainers.
        let policy = world.policy(&pr.repo);
        let original = world
            .state
            .reverted_by(pr)
            .and_then(|it| it.author.as_ref());
        let others = policy
            .maintainers
            .iter()
            .chain(original)
            .filter(|_| pin.asker().is_none());
        let text = format!(
            "{}{text}",
            mention(
                others
                    .map(Some)
                    .chain([Some(author_of(world, pull)), pin.asker()])
            )
        );
        decision.notify(&*pr, format!("{name}:{}", pin.key(pr)), text);
    }
    for (pr, pin) in &landing.pins {
        let is_enqueued = matches!(world.pull(pr), Ok(Some(it)) if it.is_open() && it.merge_queue == MergeQueue::Inside);
        decision.check(
            pr.repo.commit(&pin.head),
            check(world, landing, pr, is_enqueued),
        );
        decision.status(pr, "landing", status(world, landing, pr, is_enqueued));
    }
    Ok(())
}

fn stopped(world: World<'_>, pull: &Pull, stop: &Stop) -> String {
    let is_own_reapply = (world.state.reapplied_by(&pull.pr))
        .any(|it| it.reapply().is_some_and(|reapply| reapply.is_own()));
    let needless = (world.state.reverted_by(&pull.pr))
        .filter(|it| matches!(it.stage, Stage::Withdrawn { .. }) || !it.stage.is_standing());
    let next = match (&stop.way_on, needless.and_then(|it| it.revert())) {
        (WayOn::InReason, _) => "",
        // landbot closes that, and says so.
        (_, Some(revert)) if revert.is_own() => "",
        (_, Some(_)) => "You can close it.",
        _ if is_own_reapply => {
            "I will queue it again by myself after a new approval, unless it is a draft or lacks a fix that it needs. A committer's `/landbot land` also queues it."
        }
        (WayOn::FixFirst, _) => {
            "Once that is fixed, a committer can comment `/landbot land` to queue it again."
        }
        (WayOn::AskAgain, _) => "To queue it again, a committer can comment `/landbot land`.",
    };
    if pull.merge_queue == MergeQueue::Inside {
        return format!(
            "I cannot stop this pull request. {STILL_ENQUEUED}\n\nI have taken it out of my own queue: {}.",
            prose(&stop.why)
        );
    }
    paragraphs([
        format!(
            "I have not landed this, and have taken it out of the queue: {}.",
            prose(&stop.why)
        ),
        next.to_owned(),
    ])
}

fn check_failed(pull: &Pull, step: Option<&Step>) -> String {
    let waits = step
        .into_iter()
        .flat_map(|it| &it.waits)
        .filter(|wait| wait.kind == WaitKind::Checks);
    let check =
        address(&pull.url).map_or("check".to_owned(), |url| format!("[check]({url}/checks)"));
    format!(
        "A {check} keeps this from landing: {}.\n\n\
         It stays queued, and I will merge it if someone re-runs the check and it passes. A new push takes it out of the queue.",
        prose(&list(waits.map(|wait| &wait.text)))
    )
}

fn status(world: World<'_>, landing: &Landing, pr: &PrRef, is_enqueued: bool) -> String {
    let pin = &landing.pins[pr];
    let left = |why: String| match is_enqueued {
        true => format!("**Too late to stop:** {why}. {WAS_ENQUEUED}"),
        false => format!("**Not landed:** {why}."),
    };
    let headline = match (&pin.progress, &pin.authority) {
        (Progress::Waiting, Authority::Command(who)) => {
            format!("**Queued** by {who}, at commit {}.", pin.head.short())
        }
        (Progress::Waiting, Authority::Approval(who)) => format!(
            "**Queued** on the approval of {who}, at commit {}.",
            pin.head.short()
        ),
        (Progress::Waiting, Authority::Policy) => {
            "**Queued** automatically, because this repository lets me merge my own reverts."
                .to_owned()
        }
        (Progress::Landed, _) => "**Landed.**".to_owned(),
        (Progress::Stopped(why), _) => left(prose(why)),
        (Progress::Cancelled(who), _) => left(format!("cancelled by {who}")),
    };
    let steps = steps(&landing.plan, |step| {
        world.state.queued(&step.pr()).is_some()
    });
    match pin.progress {
        Progress::Waiting if is_enqueued => format!("{headline} {STILL_ENQUEUED}\n\n{steps}"),
        Progress::Waiting => format!(
            "{headline} I will merge it as soon as it is ready.\n\n{steps}\n\n\
             To take it out of the queue, comment `/landbot cancel`. To delay it, comment `/landbot hold 2h`."
        ),
        Progress::Landed if landing.ended.is_none() => format!("{headline}\n\n{steps}"),
        _ => headline,
    }
}

/// The check run has the whole plan even after the step is done.
fn check(world: World<'_>, landing: &Landing, pr: &PrRef, is_enqueued: bool) -> String {
    let title = match &landing.pins[pr].progress {
        Progress::Waiting => "Queued".to_owned(),
        Progress::Landed => "Landed".to_owned(),
        Progress::Stopped(_) | Progress::Cancelled(_) if is_enqueued => {
            format!("Too late to stop\n\nIt left my queue. {WAS_ENQUEUED}")
        }
        Progress::Stopped(why) => format!("Not landed\n\nIt left the queue: {}.", prose(why)),
        Progress::Cancelled(who) => format!("Cancelled\n\n{who} took it out of the queue."),
    };
    let is_queued = |step: &Step| {
        landing
            .pins
            .get(&step.pr())
            .map_or(world.state.queued(&step.pr()).is_some(), Pin::is_waiting)
    };
    format!("{title}\n\n{}", steps(&landing.plan, is_queued))
}

/// A plan as a numbered list.
pub fn steps(plan: &Plan, is_queued: impl Fn(&Step) -> bool) -> String {
    let mut lines = Vec::new();
    for (index, step) in plan.steps.iter().enumerate() {
        let state = match step.state {
            StepState::Open => match (step.ready, is_queued(step)) {
                (true, true) => "landing now",
                (true, false) => "ready, but not queued",
                (false, true) => "waiting",
                (false, false) => "not ready, and not queued",
            },
            StepState::Landed => "landed",
            StepState::Reverted => "reverted",
            StepState::Closed => "closed",
        };
        lines.push(format!(
            "{}. {} {}: {state}",
            index + 1,
            step.pr(),
            code(&step.title)
        ));
        let replaces = step
            .replaces
            .iter()
            .map(|pr| format!("it is the reapply of {pr}"));
        let after = step
            .after
            .iter()
            .filter(|_| step.state == StepState::Open)
            .map(|after| format!("it lands after {} ({})", after.pr, after.why));
        let waits = step.waits.iter().map(|wait| wait.text.clone());
        // A soak holds back only the later steps, so with none it is nothing to plan for.
        let is_awaited = (plan.steps.iter().flat_map(|it| &it.after)).any(|it| it.pr == step.pr());
        let soak = step
            .soak
            .iter()
            .filter(|_| is_awaited && step.state != StepState::Closed)
            .filter(|soak| soak.state == SoakState::NotStarted)
            .map(|soak| {
                format!(
                    "once it has landed, its soak (post-commit testing) {}",
                    soak.text
                )
            });
        lines.extend(
            replaces
                .chain(after)
                .chain(waits)
                .chain(soak)
                .map(|line| format!("    - {}", prose(&line))),
        );
    }
    let asides = plan
        .problems
        .iter()
        .filter(|problem| problem.blocks.is_empty());
    lines.extend(asides.map(|problem| format!("\nNote: {}", prose(&problem.text))));
    lines.join("\n")
}
