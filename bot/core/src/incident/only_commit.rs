//! A commit that lies alone between a pass and a failure is a suspect, whatever the log says.

use landbot_blame::{Class, Evidence, EvidenceKind, Suspect, Verdict, bisect::Outcome};

use crate::{
    model::{CommitRef, Ranges},
    record::{Incident, RebuildResult},
    world::{Fetch, World},
};

/// The commit of `ranges`, if they have just one.
pub(super) fn of(world: World<'_>, ranges: &Ranges) -> Fetch<Option<CommitRef>> {
    let mut commits = Vec::new();
    for (repo, (good, bad)) in ranges {
        let between = world.mainline(repo)?.between(good, bad).iter();
        commits.extend(between.take(2).map(|it| repo.commit(&it.sha)));
    }
    Ok(commits.pop().filter(|_| commits.is_empty()))
}

/// Makes that commit a suspect, unless the machine or a flaky test is at fault, or a rebuild has cleared it.
pub(super) fn suspect(world: World<'_>, incident: &mut Incident) -> Fetch<()> {
    let is_excused = incident.error.class == Class::Infra
        || incident.error.is_unmet_requirement()
        || world.state.is_flaky(incident, world.now);
    let Some(finding) =
        (incident.finding.as_mut()).filter(|it| it.verdict != Verdict::Culprit && !is_excused)
    else {
        return Ok(());
    };
    let Some(commit) = of(world, &finding.ranges)? else {
        return Ok(());
    };
    let clears_it = |rebuild: &RebuildResult| {
        let has_it = rebuild.commits.get(commit.repo.as_str()) == Some(&commit.sha);
        rebuild.outcome
            == if has_it {
                Outcome::Passes
            } else {
                Outcome::Fails
            }
    };
    if incident
        .rebuilds
        .iter()
        .flat_map(|it| &it.attempts)
        .any(clears_it)
    {
        return Ok(());
    }
    if finding.suspects.is_empty() {
        finding.suspects.push(Suspect {
            repo: commit.repo.to_string(),
            title: world
                .message_of(&commit)?
                .lines()
                .next()
                .unwrap_or_default()
                .to_owned(),
            sha: commit.sha.clone(),
            score: 1,
            evidence: Vec::new(),
        });
    }
    finding.verdict = Verdict::Suspects;
    let own = finding
        .suspects
        .iter_mut()
        .filter(|it| it.sha == commit.sha);
    own.for_each(|it| {
        it.evidence.push(Evidence {
            kind: EvidenceKind::OnlyCommit,
            text: "It is the only commit between the last build that passed and the first that failed.".to_owned(),
        })
    });
    Ok(())
}
