//! Stops landbot from reverting unasked once it has been wrong.

use crate::{
    incident::{IncidentNews, IncidentStep},
    policy::Mode,
    record::{Grade, Pause, Record},
    world::World,
};

/// Trips the breaker, once for an incident, when a revert of landbot's or a disputed blame proves wrong.
pub(super) fn watch(world: World<'_>, step: &mut IncidentStep) {
    let incident = &mut step.incident;
    let history = &incident.history;
    let Some(named) = history
        .named
        .as_ref()
        .filter(|_| history.grade == Grade::Wrong && !incident.has_tripped)
    else {
        return;
    };
    let (commit, id) = (named.commit.clone(), &incident.id);
    let why = if history.by_landbot {
        format!("the revert of {commit} (incident {id}) turned out to be a mistake")
    } else if incident.disputes().any(|it| it.commit == commit) {
        format!("the blame on {commit} (incident {id}) was disputed, and proved wrong")
    } else {
        return;
    };
    if world.policy(&commit.repo).revert.mode >= Mode::Open {
        incident.has_tripped = true;
        step.decision.records.push(Record::Pause(Pause {
            tripped: Some(why.clone()),
            ..world.state.pause_from(&commit.repo, world.now)
        }));
        step.news.push(IncidentNews::Tripped { commit, why });
    }
}
