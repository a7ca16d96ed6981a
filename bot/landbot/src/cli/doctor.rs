//! `landbot doctor`.

#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) async fn run(_: Args, _: &crate::config::Config) -> anyhow::Result<()> {
    anyhow::bail!("not built")
}
