//! The answer to `/landbot land`. It stands alone, since it is also read in a terminal and in chat.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    model::PrRef,
    record::{Pin, Plan, Step, StepState, WaitKind},
    text::{bullets, list, paragraphs, prose},
    world::World,
};

/// `plan` is from before the command, and `pins` are what is queued after it.
pub(crate) fn answer(world: World<'_>, plan: &Plan, pins: &BTreeMap<PrRef, Pin>) -> String {
    let open = (plan.steps.iter()).filter(|step| step.state == StepState::Open);
    let (queued, others): (Vec<&Step>, Vec<&Step>) =
        open.partition(|step| pins.contains_key(&step.pr()));
    let names = Vec::from_iter(queued.iter().map(|step| step.pr().to_string()));
    let mut parts = vec![format!(
        "Queued: {}. I will merge {} as soon as it is ready.",
        names.join(", then "),
        if names.len() == 1 { "it" } else { "each" },
    )];
    parts.extend(queued.iter().map(|step| waits(step, &pins[&step.pr()])));

    let left_out = (others.into_iter().map(Step::pr)).filter(|pr| world.state.queued(pr).is_none());
    parts.push(not_queued(plan, pins, &Vec::from_iter(left_out)));
    for guess in &plan.guesses {
        let pr = guess.repo.pr(guess.number);
        if world.watches(&pr.repo) && matches!(world.pull(&pr), Ok(Some(pull)) if pull.is_open()) {
            parts.push(format!(
                "{pr} is only mentioned, so I have not queued it. If it should land with this, comment `/landbot land with {pr}`."
            ));
        }
    }
    paragraphs(parts)
}

/// What a step waits for, less what the command has just lifted.
fn waits(step: &Step, pin: &Pin) -> String {
    let waits = step.waits.iter().filter(|wait| match wait.kind {
        WaitKind::Soak | WaitKind::SoakTimeout | WaitKind::Break => pin.soak_skipped_by.is_none(),
        WaitKind::Checks => !pin.lands_unchecked,
        _ => true,
    });
    match bullets(waits.map(|wait| prose(&wait.text))).as_str() {
        "" => String::new(),
        waits => format!("For now, {} waits because:\n\n{waits}", step.pr()),
    }
}

/// Names the linked pull requests that nobody has queued.
fn not_queued(plan: &Plan, pins: &BTreeMap<PrRef, Pin>, left_out: &[PrRef]) -> String {
    if left_out.is_empty() {
        return String::new();
    }
    let mut awaited = BTreeSet::from_iter(pins.keys());
    for step in plan.steps.iter().rev() {
        if awaited.contains(&step.pr()) {
            awaited.extend(step.after.iter().map(|after| &after.pr));
        }
    }
    let first = match list(left_out.iter().filter(|pr| awaited.contains(pr))).as_str() {
        "" => String::new(),
        first => format!(" This cannot land until someone lands {first}."),
    };
    let (is, it) = if left_out.len() == 1 {
        ("is", "it")
    } else {
        ("are", "them")
    };
    format!(
        "{} {is} linked to this, but not queued.{first} To queue {it} too, comment `/landbot land with {}`.",
        list(left_out),
        Vec::from_iter(left_out.iter().map(PrRef::to_string)).join(" "),
    )
}
