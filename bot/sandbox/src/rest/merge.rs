//! The two ways to ask for a merge, and the merge of the base into a pull request.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::http::call::{Answer, Call, Refusal, Reply, ok};
use crate::webhooks::uuid;
use crate::world::merge::{HEAD_MOVED, Landing, Manner, MergeRequest, Method};
use crate::world::{Key, Permission, World};

#[derive(Deserialize)]
struct Options {
    sha: Option<String>,
    merge_method: Option<String>,
    merge_action: Option<String>,
    commit_title: Option<String>,
    commit_message: Option<String>,
    #[serde(default)]
    bypass_rules: bool,
}

impl Options {
    fn read(world: &World, call: &Call) -> Result<(Key, Self), Refusal> {
        let (key, options) = (call.pull(world)?, call.json::<Self>()?);
        call.require(world, key.repo, Permission::Write)?;
        let choices = [
            (
                "merge_method",
                &options.merge_method,
                ["merge", "squash", "rebase"],
            ),
            (
                "merge_action",
                &options.merge_action,
                ["default", "direct_merge", "merge_queue"],
            ),
        ];
        for (field, given, allowed) in choices {
            if given
                .as_deref()
                .is_some_and(|given| !allowed.contains(&given))
            {
                return Err(Refusal::invalid(
                    "PullRequest",
                    field,
                    &format!("must be one of {}", allowed.join(", ")),
                ));
            }
        }
        Ok((key, options))
    }

    fn manner(&self, default: Method) -> Manner {
        Manner {
            method: self.merge_method.as_deref().map_or(default, Method::named),
            title: self.commit_title.clone(),
            message: self.commit_message.clone(),
            bypasses: self.bypass_rules,
        }
    }
}

pub fn now(world: &mut World, call: &Call) -> Answer {
    let (key, options) = Options::read(world, call)?;
    // This merge uses a bypass without being asked.
    let manner = Manner {
        bypasses: true,
        ..options.manner(Method::Merge)
    };
    if let Some(why) = world.forbidden_workflow(key, call.actor()?) {
        return Err(Refusal::new(403, why));
    }
    if let Some(why) = world.refused_method(key, manner.method) {
        return Err(Refusal::new(405, why));
    }
    if world.stack_of(key).is_some() {
        return Err(Refusal::new(
            405,
            "A stacked pull request must be merged with the asynchronous merge API.",
        ));
    }
    if world.issue(key).is_open()
        && options
            .sha
            .as_ref()
            .is_some_and(|sha| *sha != world.pull(key).head_sha)
    {
        return Err(Refusal::new(409, HEAD_MOVED));
    }
    world
        .land(key, call.actor()?, &manner, false)?
        .map_err(|why| Refusal::new(405, why))?;
    let sha = world.pull(key).merged.as_ref().map(|merged| &merged.sha);
    ok(json!({"sha": sha, "merged": true, "message": "Pull Request successfully merged"}))
}

fn outcome(status: &str, message: &str) -> Value {
    json!({"status": status, "details": {"message": message}})
}

fn merged(sha: &str, message: &str) -> Value {
    json!({"status": "merged", "details": {"message": message, "sha": sha}})
}

fn pending(request: &MergeRequest, message: &str) -> Value {
    let details = json!({
        "message": message,
        "uuid": request.uuid,
        "merge_method": request.method,
        "merge_action": request.action,
        "expected_head_sha": request.head,
    });
    json!({"status": "pending", "details": details})
}

pub fn later(world: &mut World, call: &Call) -> Answer {
    let (key, options) = Options::read(world, call)?;
    let pull = world.pull(key);
    let earlier = world
        .merge_requests
        .iter()
        .find(|request| request.key == key && request.outcome.is_none());
    let (status, body) = if let Some(done) = &pull.merged {
        (200, merged(&done.sha, "Pull request is already merged."))
    } else if world.queue_position(key).is_some() {
        (
            200,
            outcome("enqueued", "Pull request is already in the merge queue."),
        )
    } else if !world.issue(key).is_open() {
        (400, outcome("failed", "Pull request is closed."))
    } else if pull.draft {
        (400, outcome("failed", "Pull request is a draft."))
    } else if let Some(earlier) = earlier {
        (
            409,
            pending(
                earlier,
                "A merge request already exists for this pull request.",
            ),
        )
    } else {
        let request = MergeRequest {
            uuid: uuid(),
            key,
            by: call.actor()?.to_owned(),
            manner: options.manner(Method::Squash),
            is_custom: [
                &options.merge_method,
                &options.commit_title,
                &options.commit_message,
            ]
            .iter()
            .any(|it| it.is_some()),
            head: options.sha.unwrap_or_else(|| pull.head_sha.clone()),
            method: options.merge_method.unwrap_or_else(|| "default".to_owned()),
            action: options.merge_action.unwrap_or_else(|| "default".to_owned()),
            outcome: None,
        };
        (
            202,
            pending(
                world.merge_requests.push_mut(request),
                "Merge request enqueued.",
            ),
        )
    };
    Ok(Reply::json(status, body))
}

pub fn result(world: &mut World, call: &Call) -> Answer {
    let key = call.pull(world)?;
    let request = world
        .merge_requests
        .iter()
        .find(|request| request.key == key && request.uuid == call.param("uuid"));
    let request = request.ok_or_else(Refusal::not_found)?;
    ok(match &request.outcome {
        None => pending(request, "Merge request is in progress."),
        Some(Ok(Landing::Merged(sha))) => merged(sha, "Pull request was merged."),
        Some(Ok(Landing::Enqueued)) => {
            outcome("enqueued", "Pull request was added to the merge queue.")
        }
        Some(Err(why)) => outcome("failed", why),
    })
}

pub fn update_branch(world: &mut World, call: &Call) -> Answer {
    let key = call.pull(world)?;
    call.require(world, key.repo, Permission::Write)?;
    (world.update_branch(key, call.actor()?)?).map_err(|why| Refusal::new(422, why))?;
    let body = json!({"message": "Updating pull request branch.", "url": world.issue_page(key)});
    Ok(Reply::json(202, body))
}
