//! `land`, `revert` and `reapply` post a command as the user. The CLI itself never merges.

use anyhow::{Result, bail};
use landbot_core::{
    command::{Command, parse},
    model::{CommitSpec, PrSpec},
    record::Place,
    text::one_line,
};

use super::{checkout, github_as_user, print};
use crate::{
    config::{Config, policies},
    failure::bad_input,
    github::GitHub,
    ports::{Forge, Found, Lookup},
};

#[derive(clap::Args)]
pub(super) struct Land {
    /// The pull request; the current branch's if left out
    pr: Option<PrSpec>,
    /// Another pull request to land with it, in the order that the policies give
    #[arg(long, value_name = "PR")]
    with: Vec<PrSpec>,
    /// A pull request that must land first
    #[arg(long, value_name = "PR")]
    after: Vec<PrSpec>,
}

#[derive(clap::Args)]
pub(super) struct Revert {
    /// The landed pull request, or the id of a commit
    #[arg(value_name = "PR|COMMIT", value_parser = change)]
    change: Change,
    /// After a commit, any more that are to go out with it. Then why, for the revert's message
    reason: Vec<String>,
}

#[derive(Clone)]
enum Change {
    Pull(PrSpec),
    Commit(CommitSpec),
}

/// Seven digits or more are a commit's id, even with no letter among them.
fn change(text: &str) -> Result<Change, String> {
    let change = (text.parse().map(Change::Commit)).or_else(|_| text.parse().map(Change::Pull));
    change.map_err(|error| format!("{error}, or at least 7 digits of a commit's id"))
}

#[derive(clap::Args)]
pub(super) struct Reapply {
    /// The reverted pull request
    pr: PrSpec,
    /// Let it come back with no fix
    #[arg(long)]
    unchanged: bool,
}

pub(super) async fn land(args: Land, config: &Config) -> Result<()> {
    let known = policies::load(config)?;
    let mut command = "land".to_owned();
    for (word, specs) in [("with", &args.with), ("after", &args.after)] {
        for spec in specs {
            command.push_str(&format!(
                " {word} {}",
                checkout::resolve(spec, config, &known)?
            ));
        }
    }
    post(args.pr.as_ref(), &command, config).await
}

pub(super) async fn revert(args: Revert, config: &Config) -> Result<()> {
    let rest = one_line(&args.reason.join(" "));
    let spec = match &args.change {
        Change::Commit(spec) => spec,
        Change::Pull(pr) => {
            let command = format!("revert {rest}");
            // The service would revert those commits, and not the pull request.
            if let Some(Ok(Command::Revert { commits, .. })) = parse(&format!("/landbot {command}"))
                && !commits.is_empty()
            {
                return Err(bad_input("give a pull request or commits, not both"));
            }
            return post(Some(pr), &command, config).await;
        }
    };
    let repo = checkout::repo_of(spec, config, &policies::load(config)?)?;
    let github = github_as_user(config).await?;
    let Some((sha, page)) = github.find_commit(&repo, &spec.id).await? else {
        return Err(bad_input(format!(
            "{repo} has no commit {} that this token can see; check the id, or write owner/repo@id",
            spec.id
        )));
    };
    let command = format!("revert {} {rest}", sha.short());
    let link = format!("{page}#commitcomment-");
    comment(&github, &Place::Commit(repo.commit(&sha)), &command, &link).await
}

pub(super) async fn reapply(args: Reapply, config: &Config) -> Result<()> {
    post(
        Some(&args.pr),
        if args.unchanged {
            "reapply unchanged"
        } else {
            "reapply"
        },
        config,
    )
    .await
}

async fn post(spec: Option<&PrSpec>, command: &str, config: &Config) -> Result<()> {
    let github = github_as_user(config).await?;
    let mut known = policies::load(config)?;
    if spec.is_none() {
        github.name_default_branches(&mut known).await?;
    }
    let pr = checkout::pull_request(spec, config, &known, &github).await?;
    let Some(Found::Pull(_, Some(pull))) = github.look_up(&[Lookup::Pull(pr.clone())]).await?.pop()
    else {
        return Err(checkout::no_such(&pr));
    };
    let link = format!("{}#issuecomment-", pull.url);
    comment(&github, &Place::from(&pr), command, &link).await
}

/// `link` is the address of the new comment, but for its id.
async fn comment(github: &GitHub, place: &Place, command: &str, link: &str) -> Result<()> {
    let text = format!("/landbot {}", command.trim_end());
    let needed = match place {
        Place::Thread(_) => "pull requests",
        Place::Commit(_) | Place::Check(_) => "contents",
    };
    match github.comment(place, None, &text).await? {
        Ok(id) => print(&format!(
            "Commented `{text}` on {place}. landbot answers there: {link}{id}"
        )),
        Err(refusal) => bail!(
            "GitHub refused the comment on {place}: {refusal}; check that the token may write to {needed}"
        ),
    }
}
