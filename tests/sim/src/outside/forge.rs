//! The hub as GitHub's API shows it. Its branches have no rules, so only the checker says no.

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use landbot::ports::{Forge, Found, Lookup, Refusal};
use landbot_core::{
    CommitRef, Login, PrRef, RepoName, Sha, Time,
    command::{self, CommandMessage, Via},
    model::{
        Branch, Check, ClosedIssue, Details, Glance, MergeQueue, MergeRules, Pull, PullCommit,
        Push, Review,
    },
    record::{MergeRequest, Outcome, Place, Proposal},
    world::IssueQuestion,
};
use secrecy::SecretString;

use super::{Outside, Service, ci::failure_of};
use crate::{
    check,
    world::{
        Comment, World,
        checks::{CheckRun, Job},
        code::Repo,
        commits::paths,
        hub::{LANDBOT, Pr, login},
        lab::BUILD_STEP,
    },
};

fn glance(world: &World, pr: &Pr) -> Glance {
    let edits = match pr.landed.as_slice() {
        [] => world.hub.edits_of(&world.commits, pr),
        landed => landed
            .iter()
            .flat_map(|it| world.commits.edits(it))
            .collect(),
    };
    Glance {
        pr: pr.pr.clone(),
        paths: paths(pr.repo, &edits),
    }
}

fn check_of(run: &CheckRun) -> Check {
    let is_status = run.job == Job::Namesake;
    Check {
        name: run.job.name().to_owned(),
        source: if is_status { "status" } else { "actions" }.to_owned(),
        workflow: None,
        state: run.state,
        skipped: run.is_skipped,
        log: (!is_status).then_some(run.id.into()),
        finished: None,
        enforced: false,
        awaits_approval: false,
    }
}

/// Only a build that has met errors has a log worth reading.
fn check_details(world: &World, id: u64) -> Result<Option<Details>> {
    let mut runs = world.hub.prs.values().flat_map(|pr| &pr.checks);
    let Some(CheckRun {
        errors,
        built: Some(trees),
        ..
    }) = runs.find(|it| u64::from(it.id) == id && !it.errors.is_empty())
    else {
        return Ok(None);
    };
    let tree = &trees[errors[0].repo as usize];
    Ok(Some(Details {
        failures: vec![failure_of(BUILD_STEP, errors, tree)?],
        ..Details::default()
    }))
}

fn pull(world: &World, pr: &Pr, is_worked_out: bool) -> Pull {
    let hub = &world.hub;
    let reviews = pr.approvals.iter().map(|approval| Review {
        by: login(approval.by),
        can_write: hub.can_write(approval.by),
        approves: true,
        commit: Some(approval.head.clone()),
        at: approval.at,
    });
    let others = hub.prs.values();
    let named_by = others.filter(|other| other.body.contains(&pr.pr.to_string()));
    let is_known = is_worked_out && pr.is_open();
    Pull {
        pr: pr.pr.clone(),
        url: format!("http://127.0.0.1:1/{}/pull/{}", pr.pr.repo, pr.pr.number),
        title: pr.title.clone(),
        body: pr.body.clone(),
        author: login(pr.author),
        status: pr.status.clone(),
        draft: pr.draft,
        head: pr.head().clone(),
        head_branch: pr.branch.clone(),
        head_repo: Some(pr.pr.repo.clone()),
        base: "main".to_owned(),
        created: pr.pushes[0].at,
        edited: pr.edited,
        mergeable: is_known.then(|| hub.merged(&world.commits, pr).is_some()),
        blocked: Some(false),
        review_decision: None,
        merge_queue: MergeQueue::Off,
        labels: pr.labels.clone(),
        paths: glance(world, pr).paths,
        reviews: reviews.collect(),

        unresolved_threads: 0,
        checks: pr.checks.iter().map(check_of).collect(),
        commit_count: own_commits(world, pr).len(),
        has_more_paths: false,
        below: Vec::new(),
        above: Vec::new(),
        in_native_stack: false,
        named_by: named_by
            .map(|it| (it.pr.clone(), it.body.clone()))
            .collect(),
    }
}

fn own_commits<'a>(world: &'a World, pr: &'a Pr) -> Vec<&'a Sha> {
    match pr.landed.len() {
        0 | 1 => world.hub.commits_of(&world.commits, pr),
        _ => pr.landed.iter().collect(),
    }
}

/// All are in the name of the pull request's author, so there is no credit to keep.
fn pull_commits(world: &World, pr: &Pr) -> Vec<PullCommit> {
    let listed = own_commits(world, pr).into_iter().map(|sha| PullCommit {
        sha: sha.clone(),
        message: world.commits[sha].message.clone(),
        author: format!("{0} <{0}@example.com>", pr.author),
        login: Some(login(pr.author)),
        parents: world.commits[sha].parent.iter().cloned().collect(),
    });
    listed.collect()
}

fn find(world: &mut World, lookup: &Lookup) -> Found {
    let is_worked_out = !(world.is_stormy && world.chance(10));
    match lookup {
        Lookup::Pull(pr) => {
            let found = world.hub.prs.get(pr);
            let found = found.map(|it| Box::new(pull(world, it, is_worked_out)));
            Found::Pull(pr.clone(), found)
        }
        Lookup::OpenInto(branch) => {
            let prs = world.hub.prs.values();
            let open = prs.filter(|it| it.is_open() && it.pr.repo == branch.repo);
            let open = open.filter(|_| branch.name == "main");
            Found::OpenInto(branch.clone(), open.map(|it| glance(world, it)).collect())
        }
        Lookup::Tip(_) => unreachable!("the engine has a mirror"),
    }
}

fn pr_from<'a>(world: &'a World, branch: &Branch) -> Option<&'a Pr> {
    let mut prs = world.hub.prs.values();
    prs.find(|it| it.pr.repo == branch.repo && it.branch == branch.name)
}

fn open(world: &mut World, proposal: &Proposal) -> Result<Outcome> {
    world.judge(check::open(world, proposal));
    let head = world.hub.branches.get(&proposal.branch);
    let head = head.context("no such branch")?.clone();
    let mut prs = world.hub.prs.values();
    if prs.any(|it| it.branch == proposal.branch && it.is_open()) {
        bail!("a pull request from that branch exists");
    }
    let pr = world.open_pr(
        LANDBOT,
        &head,
        proposal.title.clone(),
        proposal.body.clone(),
    );
    let it = world.pr_mut(&pr);
    (it.branch, it.draft) = (proposal.branch.clone(), proposal.draft);
    (it.undoes, it.is_reapply) = (proposal.undo.clone(), proposal.is_reapply);
    let count = ["reapplies opened", "reverts opened"][usize::from(it.is_landbots_revert())];
    world.count(count);
    world.react_to(&pr);
    world.begin_look();
    Ok(Outcome::Opened { pr, head })
}

fn merge(world: &mut World, merge: &MergeRequest) -> Outcome {
    let pr = &world.hub.prs[&merge.pr];
    let can_merge = pr.is_open()
        && !pr.draft
        && *pr.head() == merge.head
        && world.hub.merged(&world.commits, pr).is_some();
    let outcome = match check::merge(world, merge) {
        Ok(_) if !can_merge => Outcome::Refused("it cannot be merged at that head".to_owned()),
        Ok(kind) => {
            world.count(kind);
            let message = format!("{}\n\n{}", merge.title, merge.body);
            world.squash(&merge.pr, LANDBOT, message);
            Outcome::Done
        }
        Err(violation) => {
            world.judge(Err(violation.clone()));
            Outcome::Refused(violation)
        }
    };
    world.begin_look();
    outcome
}

#[async_trait]
impl Forge for Outside {
    async fn look_up(&self, lookups: &[Lookup]) -> Result<Vec<Found>> {
        if lookups.is_empty() {
            return Ok(Vec::new());
        }
        let what = format!("look up {} things", lookups.len());
        self.read(Service::GitHub, what, |world| {
            lookups.iter().map(|lookup| find(world, lookup)).collect()
        })
        .await
    }

    async fn pushes(&self, branch: &Branch, _: Option<Time>) -> Result<Option<Vec<Push>>> {
        let what = format!("pushes to {} of {}", branch.name, branch.repo);
        self.read(Service::GitHub, what, |world| match branch.name.as_str() {
            "main" => Some(world.hub.pushes[Repo::of(&branch.repo) as usize].clone()),
            _ => pr_from(world, branch).map(|pr| pr.pushes.clone()),
        })
        .await
    }

    async fn tip(&self, branch: &Branch) -> Result<Option<Sha>> {
        let what = format!("tip of {}", branch.repo);
        self.read(Service::GitHub, what, |world| {
            Some(world.hub.tip(Repo::of(&branch.repo)).clone())
        })
        .await
    }

    async fn can_write(&self, _: &RepoName, who: &Login) -> Result<Option<bool>> {
        self.read(Service::GitHub, format!("permission of {who}"), |world| {
            Some(world.hub.can_write(who.as_str()))
        })
        .await
    }

    async fn pull_of(&self, commit: &CommitRef) -> Result<Option<PrRef>> {
        self.read(Service::GitHub, format!("pull of {commit}"), |world| {
            world.hub.pr_of(&commit.sha).map(|pr| pr.pr.clone())
        })
        .await
    }

    async fn checks_pulls(&self, repo: &RepoName) -> Result<bool> {
        self.read(Service::GitHub, format!("checks of {repo}"), |world| {
            !world.setup.jobs.is_empty()
        })
        .await
    }

    async fn default_branch(&self, _: &RepoName) -> Result<Option<String>> {
        Ok(Some("main".to_owned()))
    }

    async fn merge_rules(&self, _: &Branch) -> Result<MergeRules> {
        Ok(MergeRules::default())
    }

    async fn pull_commits(&self, pr: &PrRef) -> Result<Vec<PullCommit>> {
        self.read(Service::GitHub, format!("commits of {pr}"), |world| {
            pull_commits(world, &world.hub.prs[pr])
        })
        .await
    }

    /// No change closes an issue here.
    async fn closed_issues(&self, _: &IssueQuestion) -> Result<Vec<ClosedIssue>> {
        Ok(Vec::new())
    }

    async fn check_details(&self, _: &RepoName, id: u64) -> Result<Option<Details>> {
        self.read(Service::GitHub, format!("log of check {id}"), |world| {
            check_details(world, id)
        })
        .await?
    }

    async fn pull_from(&self, branch: &Branch) -> Result<Option<PrRef>> {
        let which = pr_from(&self.world(), branch).map_or("no", |_| "the");
        let what = format!("find {which} pull from {}", branch.name);
        self.read(Service::GitHub, what, |world| {
            pr_from(world, branch).map(|pr| pr.pr.clone())
        })
        .await
    }

    async fn commands_since(
        &self,
        repo: &RepoName,
        since: Time,
    ) -> Result<(Vec<CommandMessage>, Option<Time>)> {
        self.read(Service::GitHub, format!("comments of {repo}"), |world| {
            let (now, mut said, mut latest) = (world.now, Vec::new(), None);
            let mut edited = 0;
            for it in &mut world.orders {
                let edit = it.edit.filter(|(at, _)| *at <= now);
                let updated = edit.map_or(it.said.at, |(at, _)| at);
                if it.said.via == Via::GitHub
                    && it.on.repo == *repo
                    && updated >= since
                    && it.known <= Some(now)
                {
                    it.was_given_unedited |= edit.is_none();
                    edited += usize::from(!it.was_given_unedited);
                    latest = latest.max(Some(updated));
                    said.push(CommandMessage {
                        edited_by: edit.map(|(_, by)| by),
                        ..it.said.clone()
                    });
                }
            }
            if edited > 0 {
                world.count("polls that met an edited command");
            }
            said.retain(|it| command::parse(&it.text).is_some());
            (said, latest)
        })
        .await
    }

    async fn find_comments(&self, place: &Place, marker: &str) -> Result<Vec<(u64, String)>> {
        self.read(Service::GitHub, format!("find {marker}"), |world| {
            let comments = (0..).zip(&world.comments);
            let marked = comments.filter(|(_, it)| it.place == *place && it.body.ends_with(marker));
            marked.map(|(id, it)| (id, it.body.clone())).collect()
        })
        .await
    }

    async fn is_private(&self, _: &RepoName) -> Result<bool> {
        Ok(false)
    }

    async fn delete_comment(&self, _: &Place, _: u64) -> Result<()> {
        unreachable!("the checker lets no comment be doubled")
    }

    async fn react(&self, said: &CommandMessage) -> Result<()> {
        self.write(format!("react to {}", said.id), |_| ()).await
    }

    async fn git_token(&self, _: &RepoName) -> Result<SecretString> {
        unreachable!("only the real mirror needs a token")
    }

    async fn comment(
        &self,
        place: &Place,
        id: Option<u64>,
        body: &str,
    ) -> Result<Result<u64, Refusal>> {
        self.write(format!("comment {id:?} on {place}: {body:?}"), |world| {
            world.judge(check::comment(world, place, id, body));
            let comment = Comment {
                place: place.clone(),
                body: body.to_owned(),
                written: world.now,
            };
            match id {
                Some(id) => world.comments[id as usize] = comment,
                None => world.comments.push(comment),
            }
            world.count(id.map_or("comments made", |_| "comments edited"));
            Ok(id.unwrap_or(world.comments.len() as u64 - 1))
        })
        .await
    }

    async fn open(&self, proposal: &Proposal) -> Result<Outcome> {
        let what = format!("open {} to undo {:?}", proposal.branch, proposal.undo);
        self.write(what, |world| open(world, proposal)).await?
    }

    async fn label(&self, pr: &PrRef, labels: &[String]) -> Result<Outcome> {
        self.write(format!("label {pr}"), |world| {
            world.judge(check::is_own(world, pr));
            world.pr_mut(pr).labels = labels.to_vec();
            Outcome::Done
        })
        .await
    }

    async fn close(&self, pr: &PrRef) -> Result<Outcome> {
        self.write(format!("close {pr}"), |world| {
            world.judge(check::is_own(world, pr));
            if world.hub.prs[pr].is_open() {
                world.judge(check::close(world, &world.hub.prs[pr]));
                world.count("pull requests withdrawn");
                world.close_pr(pr, LANDBOT);
                world.moments.push(world.hub.clone());
            }
            Outcome::Done
        })
        .await
    }

    async fn merge(&self, request: &MergeRequest) -> Result<Outcome> {
        *self
            .world()
            .merges_tried
            .entry(request.pr.clone())
            .or_default() += 1;
        let what = format!("merge {} at {:?}", request.pr, request.head);
        self.write(what, |world| merge(world, request)).await
    }
}
