//! Opening, reading and editing pull requests.

use serde::Deserialize;

use crate::http::call::{Answer, Call, Refusal, check_length, created, ok};
use crate::world::issues::Happening;
use crate::world::pulls::MOST_FILES;
use crate::world::{Key, RepoId, World};

const LONGEST_TITLE: usize = 256;

fn invalid(field: &str, message: &str) -> Refusal {
    Refusal::invalid("PullRequest", field, message)
}

pub fn check_text(resource: &str, title: Option<&str>, body: Option<&str>) -> Result<(), Refusal> {
    match title {
        Some(title) if title.trim().is_empty() => {
            Err(Refusal::invalid(resource, "title", "title can't be blank"))
        }
        Some(title) if title.chars().count() > LONGEST_TITLE => Err(Refusal::invalid(
            resource,
            "title",
            "title is too long (maximum is 256 characters)",
        )),
        _ => check_length(resource, body.unwrap_or_default()),
    }
}

/// The repository and branch of `branch` or `owner:branch`.
fn find_head<'a>(world: &World, base: RepoId, head: &'a str) -> Option<(RepoId, &'a str)> {
    let (owner, branch) = head
        .split_once(':')
        .unwrap_or((&world.repos[base].owner, head));
    let repo = world.find_repo(owner, &world.repos[base].name)?;
    let branch = &head[head.len() - branch.len()..];
    let root = |repo: RepoId| world.repos[repo].parent.unwrap_or(repo);
    (root(repo) == root(base)).then_some((repo, branch))
}

/// Whether an open PR from `head` to `base` may come to exist.
fn check_branches(
    world: &World,
    repo: RepoId,
    (source, head): (RepoId, &str),
    base: &str,
) -> Result<(), Refusal> {
    let (home, fork) = (&world.repos[repo], &world.repos[source]);
    let head_sha = fork
        .branches
        .get(head)
        .ok_or_else(|| invalid("head", &format!("The branch {head} does not exist")))?;
    let base_sha = home
        .branches
        .get(base)
        .ok_or_else(|| invalid("base", &format!("The branch {base} does not exist")))?;
    let same = |key: Key| {
        let pull = world.pull(key);
        pull.head_repo == source && pull.head_branch == head && pull.base_branch == base
    };
    if world.open_pulls(repo).into_iter().any(same) {
        return Err(invalid(
            "head",
            &format!("A pull request already exists for {}:{head}.", fork.owner),
        ));
    }
    if source != repo {
        home.git.fetch(&fork.git, &format!("refs/heads/{head}"))?;
    }
    match home.git.merge_base(base_sha, head_sha) {
        None => Err(invalid(
            "head",
            &format!("The {head} branch has no history in common with {base}"),
        )),
        Some(common) if common == *head_sha => Err(invalid(
            "head",
            &format!("No commits between {base} and {head}"),
        )),
        Some(_) => Ok(()),
    }
}

pub fn create(world: &mut World, call: &Call) -> Answer {
    #[derive(Deserialize)]
    struct New {
        title: String,
        head: String,
        base: String,
        body: Option<String>,
        #[serde(default)]
        draft: bool,
    }
    let (repo, new) = (call.repo(world)?, call.json::<New>()?);
    check_text("PullRequest", Some(&new.title), new.body.as_deref())?;
    let head = find_head(world, repo, &new.head)
        .ok_or_else(|| invalid("head", "The head repository does not exist"))?;
    check_branches(world, repo, head, &new.base)?;
    let key = world.open_issue(
        repo,
        call.actor()?,
        &new.title,
        &new.body.unwrap_or_default(),
    );
    world.open_pull(key, head, &new.base, new.draft)?;
    created(world.full_pull_json(key, None, "unknown"))
}

pub fn get(world: &mut World, call: &Call) -> Answer {
    let key = call.pull(world)?;
    let (mergeable, state) = (world.mergeable(key)?, world.merge_state(key)?);
    ok(world.full_pull_json(key, mergeable, &state.to_lowercase()))
}

pub fn list(world: &mut World, call: &Call) -> Answer {
    let repo = call.repo(world)?;
    let state = call.query("state").unwrap_or("open");
    // GitHub ignores a `head` that has no owner, and lists everything.
    let head = call.query("head").and_then(|head| head.split_once(':'));
    let mut keys = world.all_pulls(repo);
    keys.retain(|&key| {
        let pull = world.pull(key);
        let from = |(owner, branch): (&str, &str)| {
            world.repos[pull.head_repo]
                .owner
                .eq_ignore_ascii_case(owner)
                && pull.head_branch == branch
        };
        ["all", world.issue(key).state()].contains(&state)
            && call.admits("base", &pull.base_branch)
            && head.is_none_or(from)
    });
    let sort = call.query("sort").unwrap_or("created");
    if sort == "updated" {
        keys.sort_by_key(|&key| world.issue(key).update_order);
    }
    if call
        .query("direction")
        .map_or(sort == "created", |direction| direction == "desc")
    {
        keys.reverse();
    }
    Ok(call.page(world, keys, |key| world.pull_json(key)))
}

pub fn update(world: &mut World, call: &Call) -> Answer {
    #[derive(Deserialize, PartialEq)]
    #[serde(rename_all = "lowercase")]
    enum State {
        Open,
        Closed,
    }
    #[derive(Deserialize)]
    struct Edit {
        title: Option<String>,
        body: Option<String>,
        base: Option<String>,
        state: Option<State>,
    }
    let (key, edit, actor) = (call.pull(world)?, call.json::<Edit>()?, call.actor()?);
    call.require_owner(world, key.repo, &world.issue(key).author)?;
    check_text("PullRequest", edit.title.as_deref(), edit.body.as_deref())?;
    let (pull, open) = (world.pull(key), world.issue(key).is_open());
    let new_base = edit.base.filter(|base| *base != pull.base_branch);
    let reopen = edit.state == Some(State::Open) && !open;
    if new_base.is_some() && !open {
        return Err(invalid(
            "base",
            "Cannot change the base branch of a closed pull request.",
        ));
    }
    if reopen && pull.merged.is_some() {
        return Err(invalid(
            "state",
            "state cannot be changed. The pull request has been merged.",
        ));
    }
    if reopen || new_base.is_some() {
        check_branches(
            world,
            key.repo,
            (pull.head_repo, &pull.head_branch),
            new_base.as_ref().unwrap_or(&pull.base_branch),
        )?;
    }
    world.edit_pull(key, actor, edit.title.as_deref(), edit.body.as_deref());
    if let Some(base) = new_base {
        world.retarget(key, actor, &base, |from, to| Happening::BaseChanged {
            from,
            to,
        })?;
    }
    if reopen {
        world.reopen(key, actor)?;
    } else if edit.state == Some(State::Closed) {
        world.close(key, actor);
    }
    ok(world.full_pull_json(key, None, "unknown"))
}

pub fn files(world: &mut World, call: &Call) -> Answer {
    let key = call.pull(world)?;
    Ok(call.page(
        world,
        world.pull(key).files.iter().take(MOST_FILES),
        |file| world.file_json(key, file),
    ))
}

pub fn commits(world: &mut World, call: &Call) -> Answer {
    let key = call.pull(world)?;
    let shas = world.pull(key).commits.clone();
    let commits = shas
        .iter()
        .filter_map(|sha| world.repos[key.repo].commit(sha));
    let commits: Vec<_> = commits.collect();
    Ok(call.page(world, commits, |it| world.commit_json(key.repo, &it)))
}

pub fn of_commit(world: &mut World, call: &Call) -> Answer {
    let repo = call.repo(world)?;
    let sha = call.commit(world, repo)?.sha;
    Ok(
        call.page(world, world.pulls_with_commit(repo, &sha), |key| {
            world.pull_json(key)
        }),
    )
}
