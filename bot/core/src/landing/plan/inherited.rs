//! Tells an author when a failed check is not their doing.

use std::collections::BTreeSet;

use crate::{
    model::{Check, RepoName, error_of},
    record::Incident,
    text::list,
    world::{Fetch, World},
};

/// A clause that says so, if all that `check` failed with is the branch's own failure or a flaky test.
pub(super) fn explain(world: World<'_>, repo: &RepoName, check: &Check) -> Fetch<Option<String>> {
    let is_open = |it: &&Incident| it.is_red() && it.lead().first.revisions.contains_key(repo);
    let incidents: Vec<&Incident> = world.state.incidents.values().filter(is_open).collect();
    // A log is read only if it could say so.
    let Some(log) = check
        .log
        .filter(|_| !incidents.is_empty() || !world.state.flaky_tests.is_empty())
    else {
        return Ok(None);
    };
    let Some(details) = world.facts.check_errors.get(&(repo.clone(), log))? else {
        return Ok(None);
    };
    let mut causes = BTreeSet::new();
    for failure in &details.failures {
        let flaky = (failure.failed_tests().iter())
            .filter(|it| world.state.flaky_test(repo, &it.name, world.now).is_some());
        let flaky: Vec<_> = flaky
            .map(|it| (error_of(it).signature(), &it.name))
            .collect();
        if failure.symptoms().next().is_none() {
            return Ok(None);
        }
        for (signature, _) in failure.symptoms() {
            let has_it = |incident: &&&Incident| {
                let mut all = incident
                    .errors()
                    .into_iter()
                    .chain(incident.tests.iter().map(error_of));
                all.any(|it| it.signature() == signature)
            };
            causes.insert(
                match (
                    incidents.iter().find(has_it),
                    flaky.iter().find(|(it, _)| *it == signature),
                ) {
                    (Some(incident), _) => format!(
                        "`{}` fails in the same way in {} (incident {})",
                        world.policy(&incident.lead().home).branch,
                        incident.lead().first.url,
                        incident.id
                    ),
                    (None, Some((_, name))) => {
                        format!("`{}` is a flaky test", name.replace('`', "'"))
                    }
                    (None, None) => return Ok(None),
                },
            );
        }
    }
    Ok((!causes.is_empty()).then(|| {
        format!(
            "the `{}` failure is not caused by this change, since {}",
            check.name,
            list(causes)
        )
    }))
}
