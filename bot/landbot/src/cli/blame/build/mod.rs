//! Blames one build, by the rules that the service would have used when it finished.

mod trail;

use std::sync::Arc;

use anyhow::{Context, Result};
use landbot_blame::{Blame, BuildError, Class, Verdict};
use landbot_core::{
    CommitRef, RepoName, World, incident,
    model::{Build, BuildHistory, Colour},
    policy::Policies,
    record::{Incident, Record},
    text::count,
    world::{CommitStatus, State},
};

pub(super) use self::trail::Trail;
use super::answer::{Answer, FailedBuild, revert_command};
use crate::{
    ci,
    cli::{
        checkout,
        diagnose::{self, not_a_build},
        github_as_user,
        project::{self, Cache},
    },
    config::{Config, policies},
    failure::bad_input,
    git::Mirrors,
    github::{GitHub, RunPage},
    sources::{Knowledge, Sources},
};

/// How many commits to fetch where there is no checkout: weeks of llvm-project, at a fraction of its size.
const DEPTH: u32 = 3000;

/// Blames the build whose page is `url`.
pub(super) async fn at(url: &str, cache: &Cache, config: &Config) -> Result<Answer> {
    if !ci::is_build_page(url) {
        return Err(not_a_build(url));
    }
    let mut policies = policies::load(config)?;
    let run = RunPage::parse(url);
    if let Some(RunPage { repo, .. }) = &run {
        check_server(url, config)?;
        policies = project::policies_of(repo, policies);
        project::add_every_workflow(&mut policies, repo);
    }
    let github = github_as_user(config).await?;
    github.name_default_branches(&mut policies).await?;
    if let Some(RunPage { repo, .. }) = run
        .as_ref()
        .filter(|it| policies[&it.repo].branch.is_empty())
    {
        return Err(bad_input(format!(
            "there is no repository {repo} that this token can see; check the address"
        )));
    }
    let trail = Trail::of(url, &policies, &github).await?;
    let repo = trail.builds[0].repo.clone();
    Investigation::new(github, policies, &repo, cache, config)?
        .blame(trail)
        .await
}

/// With no configuration, a run of another server would be looked for on the wrong one.
fn check_server(url: &str, config: &Config) -> Result<()> {
    let theirs = url.parse::<url::Url>().map_err(|_| not_a_build(url))?;
    let (theirs, ours) = (theirs.authority(), config.github.git_url.authority());
    if config.file.is_some() || theirs.trim_start_matches("www.") == ours {
        return Ok(());
    }
    Err(bad_input(format!(
        "that run is on {theirs}, and landbot is set to ask {ours}; set GITHUB_SERVER_URL and GITHUB_API_URL to that server's addresses"
    )))
}

pub(super) struct Investigation {
    sources: Sources,
    known: Knowledge,
    /// What comes before `owner/name` in the address of a commit.
    site: String,
}

impl Investigation {
    /// If this is a checkout of `repo`, its objects are used.
    pub fn new(
        github: Arc<GitHub>,
        policies: Policies,
        repo: &RepoName,
        cache: &Cache,
        config: &Config,
    ) -> Result<Self> {
        let mirrors = Mirrors::new(
            cache.dir(config)?,
            &config.github,
            github.clone(),
            Some(DEPTH),
        );
        let mirrors = mirrors.borrowing(checkout::lender(repo, config))?;
        Ok(Self {
            sources: Sources::on_github(github, Some(Arc::new(mirrors))),
            known: Knowledge {
                policies,
                ..Knowledge::default()
            },
            site: config
                .github
                .git_url
                .as_str()
                .trim_end_matches('/')
                .to_owned(),
        })
    }

    pub async fn blame(mut self, mut trail: Trail) -> Result<Answer> {
        let repo = trail.builds[0].repo.clone();
        match trail.builds[0].colour {
            Colour::Red => {}
            Colour::Green => {
                return Ok(Answer::nobody(
                    Class::None,
                    vec!["This build is green.".to_owned()],
                ));
            }
            Colour::Grey => {
                let why = "This build neither passed nor failed: it was cancelled or skipped, or it timed out.";
                return Ok(Answer::nobody(Class::None, vec![why.to_owned()]));
            }
        }
        let branch = self.known.policies[&repo].watched();
        let fetch = self.sources.git()?.sync(&branch, None);
        let (is_whole, mainline) = tokio::try_join!(trail.read_first(), fetch)?;
        let mainline = mainline.unwrap_or_default();
        self.known.facts.mainlines.set(repo, mainline.clone());

        let mut incident = self.investigate(&trail.builds).await?;
        let is_open = |it: &Incident| match it.culprit() {
            // The error may be older than a commit that only tried to fix it.
            Some(culprit) => trail
                .first_failure()
                .is_some_and(|first| !mainline.contains(&first.commit, &culprit.sha)),
            None => it.error.class != Class::Infra,
        };
        if !is_whole && incident.as_ref().is_some_and(is_open) && trail.read_earlier_logs().await {
            incident = self.investigate(&trail.builds).await?;
        }
        let target = &trail.builds[0];
        let mut answer = match incident {
            Some(incident) => self.answer(incident, target).await?,
            None => unplaced(target, &branch.name),
        };
        answer.build = Some(FailedBuild {
            builder: target.builder.clone(),
            url: target.url.clone(),
            repo: branch.repo,
            branch: branch.name,
            commit: target.commit.clone(),
            finished: target.finished,
        });
        Ok(answer)
    }

    /// The incident of the first error of the first of `builds`, with its finding.
    async fn investigate(&mut self, builds: &[Build]) -> Result<Option<Incident>> {
        let (Self { sources, known, .. }, target) = (self, &builds[0]);
        let mut lab = BuildHistory::default();
        for build in builds.iter().rev() {
            lab.add(build.clone());
        }
        for repo in known.policies.keys() {
            (known.facts.builds).set(repo.clone(), BuildHistory::default());
        }
        known.facts.builds.set(target.repo.clone(), lab);
        known.state = State::default();

        let now = target.finished;
        let correlate = |world: World<'_>| incident::correlate(world, &target.repo);
        let incidents = sources.ask(known, now, correlate).await?.into_iter();
        let first = first_error(target).map(BuildError::signature);
        let of_target = incidents.filter(|it| it.builds.contains(&target.id));
        let Some(incident) = of_target.min_by_key(|it| Some(&it.signature) != first.as_ref())
        else {
            return Ok(None);
        };
        (known.state).put(Record::Incident(Box::new(incident.clone())));
        let investigate = |world: World<'_>| {
            let mut incident = incident.clone();
            incident::investigate(world, &mut incident).map(|()| Some(incident))
        };
        sources.ask(known, now, investigate).await
    }

    async fn answer(&mut self, incident: Incident, target: &Build) -> Result<Answer> {
        let culprit = incident.culprit();
        let finding = incident.finding.context("no finding")?;
        let mut answer = Answer {
            headline: diagnose::first(std::slice::from_ref(&incident.error), &incident.tests),
            excerpt: incident.error.excerpt,
            ..Answer::of(Blame {
                verdict: finding.verdict,
                class: incident.error.class,
                suspects: finding.suspects,
                explanation: finding.explanation,
                warnings: Vec::new(),
            })
        };
        for suspect in &answer.blame.suspects {
            let commit = suspect.repo.parse::<RepoName>()?.commit(&suspect.sha);
            let author = self.commit(&commit).map_or("", |it| &it.author);
            let name = author.split(" <").next().unwrap_or_default().to_owned();
            let url = format!("{}/{}/commit/{}", self.site, commit.repo, commit.sha);
            answer.commits.insert(commit.sha, (name, url));
        }
        if let Some(culprit) = culprit {
            self.say_what_became_of(&culprit, target, &mut answer)
                .await?;
        } else if let [(good, bad)] = Vec::from_iter(finding.ranges.values())[..]
            && answer.blame.verdict == Verdict::Suspects
        {
            let command = format!(
                "landbot blame --log {} {}..{} --verify 'YOUR BUILD COMMAND'",
                target.url,
                good.short(),
                bad.short()
            );
            let how = "To make sure, have landbot build the suspects in an up-to-date checkout:";
            answer.advice.push((how.to_owned(), Some(command)));
        }
        Ok(answer)
    }

    fn commit(&self, commit: &CommitRef) -> Option<&landbot_core::model::Commit> {
        self.known
            .facts
            .mainlines
            .get(&commit.repo)
            .ok()?
            .get(&commit.sha)
    }

    async fn say_what_became_of(
        &mut self,
        culprit: &CommitRef,
        target: &Build,
        answer: &mut Answer,
    ) -> Result<()> {
        let status = |world: World<'_>| world.status_of(culprit);
        let words = match self
            .sources
            .ask(&mut self.known, target.finished, status)
            .await?
        {
            CommitStatus::Reverted { by } => format!(
                "It has since been reverted by {}.",
                answer.reverted_by.insert(by).short()
            ),
            CommitStatus::Reapplied { reverted_by, with } => format!(
                "It has since been reverted by {}, and reapplied as {}.",
                answer.reverted_by.insert(reverted_by).short(),
                with.short()
            ),
            CommitStatus::Standing => {
                let is_merge = self.commit(culprit).is_some_and(|it| it.is_merge);
                answer.revert = Some(revert_command(None, &culprit.sha, is_merge));
                let mainline = self.known.facts.mainlines.get(&target.repo);
                match mainline.map_or(0, |it| it.after(&target.commit).len()) {
                    0 => return Ok(()),
                    newer => format!(
                        "The branch has gained {} since this build, so check first that it is still broken.",
                        count(newer, "commit")
                    ),
                }
            }
        };
        answer.advice.push((words, None));
        Ok(())
    }
}

fn first_error(build: &Build) -> Option<&BuildError> {
    build.failures().iter().find_map(|it| it.errors.first())
}

/// The answer for a red build that no range of commits can be found for.
fn unplaced(target: &Build, branch: &str) -> Answer {
    let why = match target.failures() {
        [] => "No step of this build is listed as failed, so it has no log to read.".to_owned(),
        _ => format!(
            "This build's commit is not among the recent ones of {branch}. It is too old, or a force-push has dropped it."
        ),
    };
    let error = first_error(target);
    Answer {
        headline: error.map(diagnose::headline),
        ..Answer::nobody(error.map_or(Class::None, |it| it.class), vec![why])
    }
}
