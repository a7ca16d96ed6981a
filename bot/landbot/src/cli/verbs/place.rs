//! Where a verb's comment goes.

use anyhow::{Context, Result};
use landbot_core::{
    PrRef, Span,
    command::{About, Spec},
    model::{Branch, CommitSpec},
    record::Place,
};

use crate::{
    cli::checkout::{self, PullName, Scope},
    failure::bad_input,
    github::GitHub,
    ports::{Forge, Found, Lookup},
};

pub(super) enum Named {
    Pull(PullName),
    Commit(CommitSpec),
}

impl Named {
    /// What a verb's first word names. `None` if it is already one of the command's own words.
    ///
    /// Where a branch can be meant, a word is taken for one. If it were a reason whenever there is no
    /// such branch, a mistyped name would give the command on the current branch.
    pub fn read(word: &str, spec: &Spec) -> Result<Option<Self>> {
        // GitHub numbers issues and pull requests as one.
        let pull = match word.contains("://") {
            true => word.replacen("/issues/", "/pull/", 1).parse(),
            false => word.parse(),
        };
        let takes_branch = spec.about != About::Repo;
        // Such as a length of time, or the id of an incident.
        let is_value =
            word.parse::<Span>().is_ok() || word.bytes().all(|it| b"0123456789-".contains(&it));
        Ok(match (pull, word.parse()) {
            // Seven digits or more are a commit's id, even with no letter among them.
            (_, Ok(commit)) if spec.name == "revert" => Some(Self::Commit(commit)),
            (Ok(number @ PullName::Number(_)), _) => Some(Self::Pull(number)),
            (_, Ok(commit)) if takes_branch => Some(Self::Commit(commit)),
            (Ok(branch), _) => (takes_branch && !is_value).then_some(Self::Pull(branch)),
            (Err(why), _) if takes_branch => return Err(bad_input(why)),
            (Err(_), _) => None,
        })
    }
}

pub(super) async fn find(
    named: Option<&Named>,
    spec: &Spec,
    scope: &Scope<'_>,
    github: &GitHub,
) -> Result<Place> {
    let name = match (named, spec.about) {
        (Some(Named::Commit(commit)), _) => return of_commit(commit, scope, github).await,
        (Some(Named::Pull(name)), _) => Some(name),
        (None, About::Pull) => None,
        (None, _) => return by_default(spec, scope, github).await,
    };
    let pr = scope.pull_request(name, github).await?;
    match is_pull(&pr, github).await?
        || (spec.about != About::Pull && github.has_issue(&pr).await?)
    {
        true => Ok(Place::Thread(pr)),
        false => Err(checkout::no_such(&pr)),
    }
}

async fn is_pull(pr: &PrRef, github: &GitHub) -> Result<bool> {
    let found = github.look_up(&[Lookup::Pull(pr.clone())]).await?;
    Ok(matches!(found[..], [Found::Pull(_, Some(_))]))
}

async fn of_commit(commit: &CommitSpec, scope: &Scope<'_>, github: &GitHub) -> Result<Place> {
    let repo = scope.repo_of(commit)?;
    match github.find_commit(&repo, &commit.id).await? {
        Some((sha, _)) => Ok(Place::Commit(repo.commit(&sha))),
        None => Err(bad_input(format!(
            "{repo} has no commit {} that this token can see; check the id, or write owner/repo@id",
            commit.id
        ))),
    }
}

/// A command about a whole repository still has to be a comment on something.
async fn by_default(spec: &Spec, scope: &Scope<'_>, github: &GitHub) -> Result<Place> {
    if let Some((repo, branch)) = scope
        .current_branch()
        .filter(|_| spec.about == About::Either)
        && let Some(pr) = scope.pull_from(&repo, &branch, github).await?
    {
        return Ok(Place::Thread(pr));
    }
    let repo = scope.project()?;
    let policy = scope.known.get(&repo);
    if let Some(contact) = policy
        .and_then(|it| it.contact.clone())
        .filter(|it| it.repo == repo)
    {
        return Ok(Place::Thread(contact));
    }
    // With no words of its own, it would be taken to be about the latest commit.
    if spec.about == About::Either && spec.arguments.is_empty() {
        return Err(bad_input(format!(
            "name a pull request, an issue or a commit, as in `landbot {} 123`; `landbot status` says why the branch is red",
            spec.name
        )));
    }
    let name = policy.map(|it| it.branch.clone()).unwrap_or_default();
    let branch = Branch { repo, name };
    let (_, commits) = github.history(&branch, None).await?;
    let tip = commits
        .tip()
        .context("GitHub lists no commit of the branch")?;
    Ok(Place::Commit(branch.repo.commit(tip)))
}
