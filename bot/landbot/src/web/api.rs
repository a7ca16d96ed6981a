//! The JSON under `/api/v1`. It is apart from the stored records, so that each can change by itself.

use std::sync::Arc;

use axum::{Json, extract::State};
use landbot_blame::{Class, Suspect, Verdict};
use landbot_core::{
    CommitRef, Login, PrRef, Time,
    incident::Incident,
    landing::Landing,
    plan::Plan,
    reversal::{Reversal, Stage},
    state::{Hold, Record},
};
use serde::{Deserialize, Serialize};

use super::{Failed, Shared};
use crate::engine::Troubles;

/// How many of what has ended are listed.
const RECENT: u32 = 50;

#[derive(Serialize, Deserialize)]
pub struct Incidents {
    pub incidents: Vec<IncidentView>,
}

#[derive(Serialize, Deserialize)]
pub struct IncidentView {
    pub id: String,
    pub opened: Time,
    pub ended: Option<Time>,
    /// A later build got past the error.
    pub gone: bool,
    pub class: Class,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub message: String,
    pub builds: Vec<BuildView>,
    pub verdict: Verdict,
    pub suspects: Vec<Suspect>,
    pub explanation: Vec<String>,
}

/// The first red build of one builder.
#[derive(Serialize, Deserialize)]
pub struct BuildView {
    pub builder: String,
    pub url: String,
}

#[derive(Serialize, Deserialize)]
pub struct Status {
    /// Those that are not over.
    pub incidents: Vec<IncidentView>,
    pub reverts: Vec<RevertView>,
    pub queue: Vec<LandingView>,
    pub holds: Vec<Hold>,
    pub troubles: Troubles,
}

#[derive(Serialize, Deserialize)]
pub struct RevertView {
    pub commit: CommitRef,
    pub pr: Option<PrRef>,
    pub state: String,
    pub why: Option<String>,
    pub revert: Option<PrRef>,
    pub reapply: Option<PrRef>,
    pub ended: Option<Time>,
}

#[derive(Serialize, Deserialize)]
pub struct LandingView {
    pub pr: PrRef,
    pub with: Vec<PrRef>,
    pub after: Vec<PrRef>,
    /// `None` where the policy asked.
    pub by: Option<Login>,
    pub plan: Plan,
}

impl From<Incident> for IncidentView {
    fn from(it: Incident) -> Self {
        let (verdict, suspects, explanation) = it
            .finding
            .map_or((Verdict::None, Vec::new(), Vec::new()), |it| {
                (it.verdict, it.suspects, it.explanation)
            });
        Self {
            id: it.id,
            opened: it.opened,
            ended: it.ended,
            gone: it.gone.is_some(),
            class: it.error.class,
            file: it.error.file,
            line: it.error.line,
            message: it.error.message,
            builds: it
                .streaks
                .into_iter()
                .map(|streak| BuildView {
                    builder: streak.first.builder,
                    url: streak.first.url,
                })
                .collect(),
            verdict,
            suspects,
            explanation,
        }
    }
}

impl From<Reversal> for RevertView {
    fn from(it: Reversal) -> Self {
        let (state, why) = match it.stage {
            Stage::Proposed => ("proposed", None),
            Stage::Declined { why } => ("declined", Some(why)),
            Stage::Paused { why, .. } => ("paused", Some(why)),
            Stage::Withdrawn { why } => ("withdrawn", Some(why)),
            Stage::Dismissed => ("dismissed", None),
            Stage::Reverted { .. } => ("reverted", None),
            Stage::Reapplied { .. } => ("reapplied", None),
            Stage::GivenUp => ("given_up", None),
        };
        let [revert, reapply] = [it.revert, it.reapply].map(|tracked| tracked.map(|it| it.pr));
        Self {
            commit: it.commit,
            pr: it.pr,
            state: state.to_owned(),
            why,
            revert,
            reapply,
            ended: it.ended,
        }
    }
}

impl From<Landing> for LandingView {
    fn from(it: Landing) -> Self {
        let by = it
            .pins
            .get(&it.request.root)
            .or(it.pins.values().next())
            .and_then(|pin| pin.asker().cloned());
        Self {
            pr: it.request.root,
            with: it.request.with,
            after: it.request.after,
            by,
            plan: it.plan,
        }
    }
}

pub(super) async fn incidents(
    State(shared): State<Arc<Shared>>,
) -> Result<Json<Incidents>, Failed> {
    let records = shared.store.records("incident", RECENT).await?.into_iter();
    let incidents = records.filter_map(|record| {
        if let Record::Incident(it) = record {
            Some((*it).into())
        } else {
            None
        }
    });
    Ok(Json(Incidents {
        incidents: incidents.collect(),
    }))
}

pub(super) async fn status(State(shared): State<Arc<Shared>>) -> Result<Json<Status>, Failed> {
    let now = shared.clock.now();
    let state = shared.store.records_since(now).await?;
    Ok(Json(Status {
        queue: state.open_landings().cloned().map(Into::into).collect(),
        incidents: state
            .incidents
            .into_values()
            .filter(|it| it.ended.is_none())
            .map(Into::into)
            .collect(),
        reverts: state
            .reversals
            .into_values()
            .filter(|it| it.ended.is_none())
            .map(Into::into)
            .collect(),
        holds: state
            .holds
            .into_values()
            .filter(|hold| hold.until > now)
            .collect(),
        troubles: shared.store.mark("troubles").await?.unwrap_or_default(),
    }))
}
