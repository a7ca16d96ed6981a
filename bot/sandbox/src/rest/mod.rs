//! The REST routes.

mod actions;
mod app;
mod checks;
mod issues;
mod merge;
mod pulls;
mod reactions;
mod repos;
mod reviews;
mod rules;

use axum::http::Method;
use axum::routing::MethodFilter;

pub use self::rules::Ruleset;
use crate::auth::Who;
use crate::http::Handler;
use crate::http::call::{Answer, Call, Refusal};
use crate::world::World;
use crate::world::app::Access;

const GET: MethodFilter = MethodFilter::GET;
const POST: MethodFilter = MethodFilter::POST;
const PUT: MethodFilter = MethodFilter::PUT;
const PATCH: MethodFilter = MethodFilter::PATCH;
const DELETE: MethodFilter = MethodFilter::DELETE;

const GLOBAL: &[(MethodFilter, &str, Handler)] = &[
    (GET, "/app", app::get),
    (GET, "/app/installations", app::installations),
    (
        POST,
        "/app/installations/{id}/access_tokens",
        app::mint_token,
    ),
    (GET, "/app/hook/config", app::webhook),
    (GET, "/app/hook/deliveries", app::deliveries),
    (POST, "/app-manifests/{code}/conversions", app::convert),
    (GET, "/user", app::user),
    (GET, "/users/{login}", app::account),
];

/// Under `/repos/{owner}/{repo}`.
const IN_REPO: &[(MethodFilter, &str, Handler)] = &[
    (GET, "", repos::get),
    (GET, "/installation", app::installation),
    (GET, "/collaborators/{login}/permission", repos::permission),
    (GET, "/activity", repos::activity),
    (GET, "/branches/{branch}", rules::branch),
    (GET, "/rules/branches/{branch}", rules::of_branch),
    (GET, "/rulesets/{id}", rules::ruleset),
    (DELETE, "/git/refs/{*ref}", repos::delete_ref),
    (GET, "/pulls", pulls::list),
    (POST, "/pulls", pulls::create),
    (GET, "/pulls/{number}", pulls::get),
    (PATCH, "/pulls/{number}", pulls::update),
    (GET, "/pulls/{number}/files", pulls::files),
    (GET, "/commits/{ref}", repos::get_commit),
    (GET, "/commits/{ref}/pulls", pulls::of_commit),
    (GET, "/pulls/{number}/reviews", reviews::list),
    (POST, "/pulls/{number}/reviews", reviews::create),
    (
        PUT,
        "/pulls/{number}/reviews/{id}/dismissals",
        reviews::dismiss,
    ),
    (GET, "/pulls/{number}/comments", reviews::list_comments),
    (POST, "/pulls/{number}/comments", reviews::create_comment),
    (GET, "/pulls/{number}/commits", pulls::commits),
    (PUT, "/pulls/{number}/update-branch", merge::update_branch),
    (PUT, "/pulls/{number}/merge", merge::now),
    (PUT, "/pulls/{number}/merge-async", merge::later),
    (GET, "/pulls/{number}/merge-async/{uuid}", merge::result),
    (POST, "/issues", issues::create),
    (GET, "/issues/{number}", issues::get),
    (POST, "/issues/{number}/labels", issues::add_labels),
    (
        DELETE,
        "/issues/{number}/labels/{name}",
        issues::remove_label,
    ),
    (GET, "/issues/{number}/comments", issues::list_comments),
    (POST, "/issues/{number}/comments", issues::create_comment),
    (GET, "/issues/comments", issues::list_repo_comments),
    (GET, "/issues/comments/{id}", issues::get_comment),
    (PATCH, "/issues/comments/{id}", issues::update_comment),
    (DELETE, "/issues/comments/{id}", issues::delete_comment),
    (GET, "/issues/comments/{id}/reactions", reactions::list),
    (POST, "/issues/comments/{id}/reactions", reactions::create),
    (GET, "/commits/{ref}/comments", issues::list_commit_comments),
    (
        POST,
        "/commits/{ref}/comments",
        issues::create_commit_comment,
    ),
    (GET, "/comments", issues::list_repo_commit_comments),
    (PATCH, "/comments/{id}", issues::update_commit_comment),
    (
        POST,
        "/comments/{id}/reactions",
        reactions::create_on_commit,
    ),
    (POST, "/statuses/{ref}", checks::create_status),
    (GET, "/commits/{ref}/statuses", checks::list_statuses),
    (GET, "/commits/{ref}/status", checks::combined_status),
    (POST, "/check-runs", checks::create_run),
    (GET, "/check-runs/{id}", checks::get_run),
    (PATCH, "/check-runs/{id}", checks::update_run),
    (GET, "/commits/{ref}/check-runs", checks::list_runs),
    (GET, "/actions/runs", actions::list_runs),
    (GET, "/actions/runs/{id}", actions::get_run),
    (GET, "/actions/runs/{id}/jobs", actions::list_jobs),
    (
        GET,
        "/actions/runs/{id}/attempts/{attempt}",
        actions::get_run,
    ),
    (
        GET,
        "/actions/runs/{id}/attempts/{attempt}/jobs",
        actions::list_jobs,
    ),
    (
        POST,
        "/actions/runs/{id}/rerun-failed-jobs",
        actions::rerun_failed_jobs,
    ),
    (GET, "/actions/jobs/{id}", actions::get_job),
    (GET, "/actions/jobs/{id}/logs", actions::job_log),
    (GET, "/actions/workflows", actions::list_workflows),
    (
        GET,
        "/actions/workflows/{workflow}/runs",
        actions::list_runs,
    ),
    (
        POST,
        "/actions/workflows/{workflow}/dispatches",
        actions::dispatch,
    ),
];

pub fn routes() -> Vec<(MethodFilter, String, Handler)> {
    let global = GLOBAL
        .iter()
        .map(|&(method, path, handler)| (method, path.to_owned(), handler));
    let in_repo = IN_REPO.iter().map(|&(method, path, handler)| {
        (method, format!("/repos/{{owner}}/{{repo}}{path}"), handler)
    });
    global.chain(in_repo).collect()
}

/// The permissions of which an installation needs one, for a path below a repository's.
fn permissions_for(path: &[&str]) -> &'static [&'static str] {
    match path {
        ["pulls", _, "merge" | "merge-async", ..]
        | ["git" | "activity" | "branches" | "comments", ..]
        | ["commits", _, "comments"] => &["contents"],
        ["pulls", ..] | ["commits", _, "pulls"] => &["pull_requests"],
        ["issues", ..] => &["issues", "pull_requests"],
        ["check-runs", ..] | ["commits", _, "check-runs"] => &["checks"],
        ["statuses", ..] | ["commits", _, "statuses" | "status"] => &["statuses"],
        ["actions", ..] => &["actions"],
        _ => &["metadata"],
    }
}

/// Runs a handler if the caller has the right kind of credential for it.
pub fn serve(handler: Handler, world: &mut World, call: &Call) -> Answer {
    let segments: Vec<&str> = call.path.split('/').skip(1).collect();
    let wants_jwt = matches!(segments[..], ["app", ..] | ["repos", _, _, "installation"]);
    match (wants_jwt, call.who == Who::App) {
        (true, false) => return Err(Refusal::new(401, "A JSON web token could not be decoded")),
        (false, true) => return Err(Refusal::new(401, "Bad credentials")),
        _ => {}
    }
    if let ["repos", owner, ..] = segments[..]
        && let Some(why) = world.quirks.wall(&call.who, owner)
    {
        return Err(Refusal::new(403, why));
    }
    let writes = call.method != Method::GET && segments[0] == "repos" && !wants_jwt;
    if writes {
        call.actor()?;
    }
    if let (Who::Installation(_), ["repos", _, _, path @ ..]) = (&call.who, &segments[..]) {
        let access = if writes { Access::Write } else { Access::Read };
        if !(permissions_for(path).iter()).any(|name| world.app.may(name, access)) {
            return Err(call.forbidden());
        }
    }
    let mut reply = handler(world, call)?;
    reply.wrote = writes && reply.status < 300;
    Ok(reply)
}
