//! What builds must show before landbot merges a revert unasked: the error is real, and it is still there.
//!
//! A change may be blamed for several errors. One of them must pass all of these.

use crate::{
    incident::sightings::Sightings,
    revert::{context::RevertContext, fixes, rules::Reason},
    world::Fetch,
};

/// What one error lacks, by rule.
#[derive(Default)]
struct Gaps {
    real: Option<Reason>,
    still_shown: Option<Reason>,
    fixes_failed: Option<Reason>,
}

pub(super) fn real(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    Ok(least_gaps(context)?.real)
}

pub(super) fn still_shown(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    Ok(least_gaps(context)?.still_shown)
}

pub(super) fn fixes_failed(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    Ok(least_gaps(context)?.fixes_failed)
}

/// Those of the error that is nearest to being proved.
fn least_gaps(context: &RevertContext<'_>) -> Fetch<Gaps> {
    let mut all = Vec::new();
    for incident in context
        .accusers
        .iter()
        .filter(|it| context.policy.revert.covers(it.error.class))
    {
        let sightings = Sightings::of(context.world, incident)?;
        let untried = fixes::possible_and_untried(context, incident, &sightings)?;
        all.push(Gaps {
            real: sightings.unconfirmed()?.map(Reason::Unconfirmed),
            still_shown: (sightings.hidden_by()?).map(|build| Reason::Hidden {
                builder: build.builder.clone(),
            }),
            fixes_failed: untried.map(|(fix, sign)| Reason::UntriedFix(fix, sign)),
        });
    }
    let least = all
        .into_iter()
        .min_by_key(|it| [&it.real, &it.still_shown, &it.fixes_failed].map(Option::is_some));
    Ok(least.unwrap_or(Gaps {
        real: Some(Reason::NoLongerBlamed),
        ..Gaps::default()
    }))
}
