//! `landbot init`: makes the App through GitHub's manifest flow, and writes what the service needs.

mod files;
mod page;

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow};
use http::Method;
use landbot_core::{RepoName, text::list};
use serde_json::{Value, json};
use url::Url;

use self::{files::Files, page::Page};
use super::{
    print,
    shell::{quoted, stop_signal},
};
use crate::{
    config::{Config, GitHubConfig, is_plain_address},
    failure::bad_input,
    github::app::{self, Account, AccountKind, App, NewApp, WEBHOOK_PATH, anonymously},
};

/// GitHub's limit on an App's name.
const LONGEST_NAME: usize = 34;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The repositories to work on. They have one owner, who will own the App
    #[arg(required = true, value_name = "OWNER/REPO")]
    repos: Vec<RepoName>,
    /// Where GitHub can reach the service. Without it there are no webhooks, and landbot only polls
    #[arg(long, value_parser = web_address)]
    url: Option<Url>,
    /// A workflow whose failed jobs landbot may re-run, to tell a flaky test from a broken one. The App then asks to write to Actions
    #[arg(long, value_name = "WORKFLOW")]
    rerun: Vec<String>,
    /// Where the service will listen
    #[arg(long, value_name = "ADDRESS", default_value_t = Config::default().listen)]
    listen: SocketAddr,
    /// Where the service will keep its mirrors and database, relative to the configuration
    #[arg(long, value_name = "DIR", default_value_os_t = Config::default().data_dir)]
    data_dir: PathBuf,
    /// The port of the set-up page, for `ssh -L`; any free one if left out
    #[arg(long)]
    port: Option<u16>,
    /// What the owner is; GitHub is asked if this is left out
    #[arg(long)]
    account: Option<AccountKind>,
    /// The address of GitHub's pages, if not github.com's
    #[arg(long, value_name = "URL", env = "GITHUB_SERVER_URL", value_parser = web_address, requires = "api_url")]
    github_url: Option<Url>,
    /// The address of its API
    #[arg(long, value_name = "URL", env = "GITHUB_API_URL", value_parser = web_address, requires = "github_url")]
    api_url: Option<Url>,
}

fn web_address(text: &str) -> Result<Url, &'static str> {
    let url = text.parse().ok().filter(is_plain_address);
    url.ok_or("write an address such as https://landbot.example.org, with no login or query")
}

pub(super) async fn run(mut args: Args, config_file: Option<&Path>) -> Result<()> {
    let mut seen = std::collections::BTreeSet::new();
    args.repos.retain(|repo| seen.insert(repo.clone()));
    let owner = args.repos[0].owner();
    if let Some(other) = args.repos.iter().find(|repo| repo.owner() != owner) {
        return Err(bad_input(format!(
            "a private App works only for its owner, and {other} does not belong to {owner}; run `landbot init` for each owner"
        )));
    }
    let standard = GitHubConfig::default();
    let github = GitHubConfig {
        api_url: args.api_url.clone().unwrap_or(standard.api_url),
        git_url: args.github_url.clone().unwrap_or(standard.git_url),
        ..standard
    };
    let mut files = Files::check(config_file.unwrap_or("landbot.toml".as_ref()), &args.repos)?;
    let kind = match args.account {
        Some(kind) => kind,
        None => account_kind(&github, owner).await?,
    };
    let mut branches = Vec::new();
    for repo in &args.repos {
        branches.push(default_branch(&github, repo).await);
    }

    let settings = app::settings_url(&github, owner, kind);
    let mut page = Page::open(
        args.port.unwrap_or(0),
        &format!("{settings}/new"),
        manifest(&args, &github),
    )
    .await?;
    let stop = stop_signal()?;
    tokio::pin!(stop);
    eprintln!(
        "Open this in a browser that is signed in to GitHub as an owner of {owner}:\n  {}",
        page.url
    );

    // Once GitHub has made the App, no failure ends the wait: loading the page again tries again.
    let mut made: Option<NewApp> = None;
    loop {
        let arrival = tokio::select! {
            arrival = page.arrival() => arrival?,
            () = &mut stop => return Err(abandoned(&settings)),
        };
        let attempt = async {
            let new = match made.take() {
                Some(new) => new,
                None => app::convert(&github, &arrival.code)
                    .await?
                    .ok_or_else(|| spent(&settings))?,
            };
            let new = made.insert(new);
            files.write(new, &github, &args, &branches)?;
            anyhow::Ok(new.app.install_url())
        };
        match attempt.await {
            Ok(install) => {
                arrival.answer(Ok(install));
                break;
            }
            Err(error) => {
                eprintln!(
                    "{error:#}\nWhen that is mended, load the page again. Until then leave this running."
                );
                arrival.answer(Err(format!("{error:#}")));
            }
        }
    }
    page.close().await;
    let new = made.context("GitHub made no App")?;
    print(&next_steps(&new, &args, &files, &github))
}

fn abandoned(settings: &str) -> anyhow::Error {
    anyhow!(
        "stopped before the end; if {settings} lists the new App, delete it there and run `landbot init` again"
    )
}

fn spent(settings: &str) -> anyhow::Error {
    anyhow!(
        "GitHub's code is used up or more than an hour old; delete the new App at {settings}, and start again from the first page"
    )
}

async fn account_kind(github: &GitHubConfig, owner: &str) -> Result<AccountKind> {
    let account = anonymously::<Account>(github, Method::GET, &format!("/users/{owner}")).await;
    let account = account.map_err(|error| {
        anyhow!("{error:#}; check the network, or say with --account what {owner} is")
    })?;
    account.and_then(|account| account.kind).ok_or_else(|| {
        bad_input(format!(
            "GitHub has no user or organisation {owner}; check the name"
        ))
    })
}

/// `None` for a private repository, which nothing can read yet. Its policy then names no branch.
async fn default_branch(github: &GitHubConfig, repo: &RepoName) -> Option<String> {
    let about = anonymously::<Value>(github, Method::GET, &format!("/repos/{repo}")).await;
    if matches!(about, Ok(None)) {
        eprintln!(
            "warning: GitHub shows no public repository {repo}. If it is private, go on. If the name is mistyped, press Ctrl-C and start again."
        );
    }
    Some(about.ok()??["default_branch"].as_str()?.to_owned())
}

fn manifest(args: &Args, github: &GitHubConfig) -> Value {
    let (mut manifest, repo) = (app::manifest(), &args.repos[0]);
    let name = format!("landbot-{}", repo.owner());
    manifest["name"] = name.chars().take(LONGEST_NAME).collect::<String>().into();
    manifest["url"] = format!("{}/{repo}", github.git_url.as_str().trim_end_matches('/')).into();
    if !args.rerun.is_empty() {
        manifest["default_permissions"]["actions"] = "write".into();
    }
    match &args.url {
        Some(url) => {
            let base = url.as_str().trim_end_matches('/');
            let hook = format!("{}{WEBHOOK_PATH}", base.trim_end_matches(WEBHOOK_PATH));
            manifest["hook_attributes"] = json!({ "url": hook });
        }
        None => manifest["hook_attributes"]["active"] = false.into(),
    }
    manifest
}

fn next_steps(new: &NewApp, args: &Args, files: &Files, github: &GitHubConfig) -> String {
    let App { slug, owner, .. } = &new.app;
    let (settings, wanted) = (new.app.settings_url(github), args.repos[0].owner());
    let config = quoted(&files.config);
    let mut steps = Vec::new();
    if !(owner.login.iter()).any(|login| login.eq_ignore_ascii_case(wanted)) {
        steps.push(format!(
            "Transfer the App to {wanted}, since another account was signed in: {settings}/advanced"
        ));
    }
    if args.url.is_some() && new.webhook_secret.is_none() {
        steps.push(format!(
            "GitHub made no webhook secret. Copy the one in {} to {settings}",
            files.webhook_secret.display()
        ));
    }
    steps.extend([
        format!(
            "Install the App on {}, on the page that the browser shows now: {}",
            list(&args.repos),
            new.app.install_url()
        ),
        format!("landbot doctor --config {config}"),
        format!("landbot serve --config {config}"),
        "landbot only observes. When `landbot status` shows that it blames rightly, raise `mode` in the policy".to_owned(),
    ]);
    if args.rerun.is_empty() {
        steps.push(format!(
            "If landbot may re-run failed jobs to rule out flaky tests, list their workflows under [[rebuilds.reruns]] in the configuration, and let the App write to Actions: {settings}/permissions"
        ));
    }
    let steps = (1..).zip(steps).map(|(n, step)| format!("  {n}. {step}\n"));
    let written = files.all().map(|file| format!("  {}\n", file.display()));
    format!(
        "Made the App {slug}, and wrote:\n{}\nNext:\n{}",
        written.collect::<String>(),
        steps.collect::<String>()
    )
}
