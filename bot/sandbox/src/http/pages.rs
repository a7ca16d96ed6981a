//! Plain-text pages behind the links that the API hands out, and log downloads.

use super::call::{Answer, Call, Refusal, Reply};
use crate::world::{RepoId, World};

pub fn issue(world: &mut World, call: &Call) -> Answer {
    let key = call.issue(world)?;
    let issue = world.issue(key);
    let merged = world.is_pull(key) && world.pull(key).merged.is_some();
    let state = if merged { "merged" } else { issue.state() };
    let opening = format!(
        "{} #{} ({state})\n\n--- {}\n{}\n",
        issue.title, key.number, issue.author, issue.body
    );
    let comments = world.repos[key.repo]
        .comments
        .iter()
        .filter(|comment| comment.on == key.number);
    Ok(Reply::text(
        200,
        comments.fold(opening, |page, comment| {
            format!("{page}\n--- {}\n{}\n", comment.author, comment.body)
        }),
    ))
}

pub fn commit(world: &mut World, call: &Call) -> Answer {
    let repo = call.repo(world)?;
    let commit = call.commit(world, repo).map_err(|_| Refusal::not_found())?;
    Ok(Reply::text(
        200,
        world.repos[repo].git.run(&["show", &commit.sha])?,
    ))
}

fn job_log(world: &World, repo: RepoId, id: u64) -> Option<String> {
    let (_, job, check) = world.find_job(repo, id)?;
    Some(job.log(check.completed_at()?))
}

pub fn run(world: &mut World, call: &Call) -> Answer {
    let (repo, id) = (call.repo(world)?, call.id("run")?);
    let run = world.repos[repo]
        .runs
        .iter()
        .find(|run| run.id == id)
        .ok_or_else(Refusal::not_found)?;
    let opening = format!(
        "{} #{} on {} ({})\n",
        run.workflow.name,
        run.number,
        run.commit.sha,
        run.status()
    );
    let jobs = run
        .jobs
        .iter()
        .filter(|(id, _)| call.id("job").ok().is_none_or(|wanted| wanted == *id));
    let page = jobs.fold(opening, |page, (id, job)| {
        format!(
            "{page}\n--- {}\n{}",
            job.name,
            job_log(world, repo, *id).unwrap_or_default()
        )
    });
    Ok(Reply::text(200, page))
}

/// The link is its own credential. One sent with it is ignored: here the link has the API's
/// origin, so a client has no cause to drop its token on the way.
pub fn log(world: &mut World, call: &Call) -> Answer {
    let link = world
        .log_links
        .get(call.param("secret"))
        .filter(|&&(_, _, lapses)| world.now() < lapses);
    Ok(
        match link.and_then(|&(repo, job, _)| job_log(world, repo, job)) {
            Some(log) => Reply::text(200, log),
            None => Reply::text(403, "This link has expired.\n".to_owned()),
        },
    )
}
