//! `land`, `revert` and `reapply` post a command as the user. The CLI itself never merges.

use anyhow::{Result, bail};
use landbot_core::{model::PrSpec, record::Place};

use super::{checkout, github_as_user, print};
use crate::{
    config::{Config, policies},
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
    /// The landed pull request
    pr: PrSpec,
    /// Why, for the revert's message
    reason: Vec<String>,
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
    post(
        Some(&args.pr),
        &format!(
            "revert {}",
            landbot_core::text::one_line(&args.reason.join(" "))
        ),
        config,
    )
    .await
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
    let text = format!("/landbot {}", command.trim_end());
    match github.comment(&Place::from(&pr), None, &text).await? {
        Ok(id) => print(&format!(
            "Commented `{text}` on {pr}. landbot answers there: {}#issuecomment-{id}",
            pull.url
        )),
        Err(refusal) => bail!(
            "GitHub refused the comment on {pr}: {refusal}; check that the token may write to pull requests"
        ),
    }
}
