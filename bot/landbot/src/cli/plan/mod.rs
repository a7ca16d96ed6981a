//! `landbot plan`.

mod reverts;

use std::io::IsTerminal;

use anyhow::Result;
use landbot_core::{
    PrRef, Span,
    policy::{OWN_POLICY_PATH, Policies, Policy},
    record::{Plan, Record, Request, StepState},
};

use super::{
    checkout::{self, PullName, RepoOption, Scope},
    github_as_user, print, print_json, render, status,
};
use crate::{
    config::Config,
    github::GitHub,
    ports::{Clock, Found, Lookup, SystemClock},
    sources::{Knowledge, Sources, learn},
    web::api::Status,
    web::api::standing,
};

#[derive(clap::Args)]
pub(super) struct Args {
    /// 123, #123, repo#123, owner/repo#123, a URL or a branch; the current branch's pull request if left out
    pr: Option<PullName>,
    #[command(flatten)]
    repo: RepoOption,
    /// Print JSON
    #[arg(long, conflicts_with = "markdown")]
    json: bool,
    /// Print Markdown, with a Mermaid graph
    #[arg(long)]
    markdown: bool,
    /// Print it again whenever it changes, until no step is left to land
    #[arg(long)]
    watch: bool,
    /// The service, whose queue, holds, pauses and mutes are added
    #[arg(long, env = "LANDBOT_URL")]
    url: Option<String>,
}

pub(super) async fn run(args: Args, config: &Config) -> Result<()> {
    let scope = Scope::new(config, args.repo.clone())?;
    let github = github_as_user(config).await?;
    let pr = scope.pull_request(args.pr.as_ref(), &github).await?;
    let mut policies = scope.known;
    if config.file.is_none() {
        // With no policy, its branch would not be read, and nothing would show a revert.
        (policies.entry(pr.repo.clone())).or_insert_with(|| Policy::plain(&pr.repo));
    }
    let sources = Sources::on_github(github.clone(), None);
    let mut shown: Option<Plan> = None;
    loop {
        match work_out(&pr, &sources, &github, &policies, args.url.as_deref()).await {
            Ok(plan) => {
                if shown
                    .as_ref()
                    .is_none_or(|shown| without_estimates(shown) != without_estimates(&plan))
                {
                    show(&plan, &args, shown.is_some())?;
                }
                if !args.watch
                    || plan
                        .steps
                        .iter()
                        .all(|step| matches!(step.state, StepState::Landed | StepState::Closed))
                {
                    return Ok(());
                }
                shown = Some(plan);
            }
            // A watch of hours should outlast a passing failure.
            Err(error) if shown.is_some() => tracing::warn!("{error:#}"),
            Err(error) => return Err(error),
        }
        SystemClock
            .sleep(config.timing.poll.min(Span::seconds(30)))
            .await;
    }
}

fn without_estimates(plan: &Plan) -> Plan {
    let mut plan = plan.clone();
    for step in &mut plan.steps {
        step.estimate_seconds = None;
        step.soak
            .iter_mut()
            .for_each(|soak| soak.estimate_seconds = None);
    }
    plan
}

fn show(plan: &Plan, args: &Args, is_update: bool) -> Result<()> {
    const CLEAR: &str = "\x1b[2J\x1b[H";
    if args.json {
        return print_json(plan);
    }
    let now = SystemClock.now();
    let text = if args.markdown {
        render::markdown(plan, now)
    } else {
        render::table(plan, standing, now)
    };
    match (is_update, std::io::stdout().is_terminal()) {
        (true, true) => print(&format!("{CLEAR}\n{text}")),
        (true, false) => print(&format!("\n{text}")),
        (false, _) => print(&text),
    }
}

async fn work_out(
    pr: &PrRef,
    sources: &Sources,
    github: &GitHub,
    policies: &Policies,
    service: Option<&str>,
) -> Result<Plan> {
    let mut known = Knowledge {
        policies: policies.clone(),
        ..Knowledge::default()
    };
    let tips = policies
        .values()
        .map(|policy| Lookup::Tip(policy.watched()));
    let lookups: Vec<Lookup> = tips.chain([Lookup::Pull(pr.clone())]).collect();
    let (found, status) = tokio::join!(sources.forge.look_up(&lookups), service_status(service));
    for found in found? {
        if let Found::Tip {
            branch, own_policy, ..
        } = &found
            && let Some(policy) = known.policies.get_mut(&branch.repo)
        {
            policy.branch.clone_from(&branch.name);
            match own_policy
                .as_ref()
                .map(|own| policy.with_own(own.trim_start_matches('\u{feff}')))
            {
                Some(Ok(changed)) => *policy = changed,
                Some(Err(error)) => {
                    tracing::warn!("{OWN_POLICY_PATH} of {} is left out: {error}", branch.repo)
                }
                None => {}
            }
        }
        learn(&mut known.facts, found);
    }
    let mut request = Request::of(pr);
    if let Some(status) = &status {
        let holds = status.holds.iter().cloned().map(Record::Hold);
        let pauses = status.pauses.iter().cloned().map(Record::Pause);
        let mutes = status.mutes.iter().cloned().map(Record::Mute);
        let flaky = status.flaky_tests.iter().cloned().map(Record::FlakyTest);
        for record in holds.chain(pauses).chain(mutes).chain(flaky) {
            known.state.put(record);
        }
        for revert in &status.reverts {
            known.state.put(
                landbot_core::record::Reversal::outline(
                    &revert.commit,
                    revert.pr.clone(),
                    revert.reapply.as_ref(),
                )
                .into(),
            );
        }
        if let Some(landing) = status
            .queue
            .iter()
            .find(|landing| landing.plan.step(pr).is_some())
        {
            request = Request {
                root: landing.pr.clone(),
                with: landing.with.clone(),
                after: landing.after.clone(),
            };
        }
    }
    let plan = reverts::plan_minding_them(sources, github, &mut known, &request).await?;
    let mut plan = plan.ok_or_else(|| checkout::no_such(pr))?;
    // The service has read the logs and the diffs, so where it has a step its word is the better.
    for theirs in status
        .iter()
        .flat_map(|status| &status.queue)
        .flat_map(|landing| &landing.plan.steps)
    {
        let is_same = |step: &&mut landbot_core::record::Step| {
            step.pr() == theirs.pr()
                && step.head == theirs.head
                && (step.state == StepState::Open) == (theirs.state == StepState::Open)
        };
        if let Some(step) = plan.steps.iter_mut().find(is_same) {
            *step = theirs.clone();
        }
    }
    Ok(plan)
}

async fn service_status(url: Option<&str>) -> Option<Status> {
    let status = status::fetch(url.filter(|url| !url.is_empty())?).await;
    status
        .inspect_err(|error| tracing::warn!("the queue and holds are left out: {error:#}"))
        .ok()
}
