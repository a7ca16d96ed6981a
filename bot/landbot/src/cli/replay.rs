//! `landbot replay`.

use anyhow::Result;
use landbot_core::Span;

use super::{github_as_user, report::Shape};
use crate::{
    config::{Config, policies},
    service::{
        replay::replay,
        report::{Operation, Report},
    },
};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    shape: Shape,
    /// The pause after each page of builds, each build's logs, and each question to GitHub
    #[arg(long, default_value = "500ms", value_name = "SPAN")]
    pace: Span,
}

pub(super) async fn run(args: Args, config: &Config) -> Result<()> {
    let period = args.shape.check()?;
    let (policies, github) = (policies::load(config)?, github_as_user(config).await?);
    let replayed = replay(config, policies, github, period, args.pace).await?;
    args.shape.show(&Report {
        gaps: replayed.gaps,
        ..Report::new(
            Operation::Replay,
            replayed.period,
            replayed.incidents,
            None,
            &config.github.git_url,
        )
    })
}
