//! What may be told to someone who has not logged in to GitHub.
//!
//! Whatever involves a hidden repository is left out whole: its logs, paths and builders get into
//! too many sentences to be cut out of each.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use landbot_core::{
    RepoName,
    record::{Incident, Landing},
    world::State,
};
use serde::Serialize;
use serde_json::Value;

use crate::{
    config::WebConfig,
    store::{Audited, StatusSnapshot, Store},
};

pub struct Visibility {
    repos: BTreeSet<RepoName>,
    /// The others that landbot knows of.
    hidden: Vec<RepoName>,
    /// Their builders, less any whose name a shown repository has too.
    hidden_builders: BTreeSet<String>,
    hides_watched: bool,
    /// The shown repositories that may have turned private since GitHub last said that they are public.
    unconfirmed: BTreeSet<RepoName>,
    /// The records of those that have changed since then.
    withheld: State,
    /// The pending commands from before then, by id, and the repositories that need no such word.
    confirmed_commands: BTreeSet<String>,
    allowed: Vec<RepoName>,
}

impl Visibility {
    /// The engine stores what may be shown before anything that it applies to. So this is loaded last.
    pub async fn load(store: &Store, config: &WebConfig) -> Result<Self> {
        Self::of(store, &mut store.snapshot().await?, config).await
    }

    pub(super) async fn of(
        store: &Store,
        snapshot: &mut StatusSnapshot,
        config: &WebConfig,
    ) -> Result<Self> {
        (snapshot.unconfirmed).retain(|repo, _| !config.show_private.contains(repo));
        Ok(Self {
            withheld: store.unconfirmed_records(snapshot).await?,
            ..Self::new(snapshot, config)
        })
    }

    pub(crate) fn new(snapshot: &StatusSnapshot, config: &WebConfig) -> Self {
        let public = (snapshot.private.iter())
            .filter_map(|(repo, is_private)| (*is_private == Some(false)).then_some(repo));
        let repos: BTreeSet<RepoName> = public.chain(&config.show_private).cloned().collect();
        let builders = |is_shown: bool| -> BTreeSet<&String> {
            (snapshot.branches.iter())
                .filter(|(repo, _)| repos.contains(repo) == is_shown)
                .flat_map(|(_, branch)| branch.builders.keys())
                .collect()
        };
        Self {
            hidden: (snapshot.private.keys())
                .filter(|repo| !repos.contains(repo))
                .cloned()
                .collect(),
            hidden_builders: (builders(false).difference(&builders(true)))
                .map(ToString::to_string)
                .collect(),
            hides_watched: snapshot.branches.keys().any(|repo| !repos.contains(repo)),
            repos,
            unconfirmed: snapshot.unconfirmed.keys().cloned().collect(),
            withheld: State::default(),
            confirmed_commands: snapshot.confirmed_commands.clone(),
            allowed: config.show_private.clone(),
        }
    }

    /// Whether all that is stored of `repo` is from before GitHub last said that it is public.
    pub fn is_confirmed(&self, repo: &RepoName) -> bool {
        !self.unconfirmed.contains(repo)
    }

    /// Whether `incident` is left out only until GitHub has said so again.
    pub fn withholds(&self, incident: &Incident) -> bool {
        self.withheld.incidents.contains_key(&incident.id)
    }

    /// Takes out the records that have changed since GitHub last said so.
    pub fn withhold_from(&self, state: &mut State) {
        fn remove<K: Ord, V>(from: &mut BTreeMap<K, V>, withheld: &BTreeMap<K, V>) {
            from.retain(|key, _| !withheld.contains_key(key));
        }
        remove(&mut state.incidents, &self.withheld.incidents);
        remove(&mut state.reversals, &self.withheld.reversals);
        remove(&mut state.landings, &self.withheld.landings);
        remove(&mut state.holds, &self.withheld.holds);
        remove(&mut state.pauses, &self.withheld.pauses);
        remove(&mut state.mutes, &self.withheld.mutes);
        remove(&mut state.flaky_tests, &self.withheld.flaky_tests);
    }

    /// A command is stored as it arrives, and so before GitHub has been asked about its repository.
    pub(super) fn shows_command(&self, Audited { said, answer }: &Audited) -> bool {
        let repo = said.on.repo();
        let is_confirmed = self.confirmed_commands.contains(&said.id)
            || self.allowed.contains(repo)
            || (answer.is_some() && self.is_confirmed(repo));
        is_confirmed && self.shows_repo(repo) && self.shows_text(&said.text)
    }

    /// Whether it is known to be public, or the operator allows it.
    pub fn shows_repo(&self, repo: &RepoName) -> bool {
        self.repos.contains(repo)
    }

    /// Whether any repository that landbot works on is hidden.
    pub fn hides_watched(&self) -> bool {
        self.hides_watched
    }

    /// Whether `text` names no hidden repository, and no builder of one.
    pub fn shows_text(&self, text: &str) -> bool {
        let lower = text.to_ascii_lowercase();
        let is_named = |repo: &RepoName| {
            names(&lower, repo.as_str())
                || found_in(&lower, repo.name())
                    .any(|(before, after)| !before.ends_with('/') && after.starts_with('#'))
        };
        !self.hidden.iter().any(is_named)
            && !text
                .split('`')
                .skip(1)
                .any(|it| self.hidden_builders.contains(it))
    }

    pub fn shows_incident(&self, incident: &Incident) -> bool {
        let built = incident.streaks.iter().flat_map(|streak| {
            let marks = [&streak.first, &streak.last].into_iter();
            marks
                .flat_map(|it| it.revisions.keys())
                .chain([&streak.home])
        });
        let suspects = incident.suspects();
        let mut repos = built.chain(suspects.iter().map(|it| &it.repo));
        repos.all(|repo| self.shows_repo(repo))
            && !self.withholds(incident)
            && self.shows_all(incident)
    }

    /// A pull request that is only mentioned is no reason to hide a plan, and is dropped from it.
    pub(super) fn shown_landing(&self, landing: &Landing) -> Option<Landing> {
        let mut it = landing.clone();
        (it.plan.guesses).retain(|guess| self.shows_repo(&guess.repo) && self.shows_all(guess));
        let Landing { request, plan, .. } = landing;
        let asked = (request.with.iter().chain(&request.after))
            .chain([&request.root])
            .map(|pr| &pr.repo);
        let mut repos = asked.chain(plan.steps.iter().map(|step| &step.repo));
        let soaks = plan.steps.iter().flat_map(|step| &step.soak);
        let mut builders = soaks.flat_map(|soak| &soak.builders);
        let is_shown = repos.all(|repo| self.shows_repo(repo))
            && builders.all(|builder| !self.hidden_builders.contains(&builder.name))
            && self.shows_all(&it.plan);
        is_shown.then_some(it)
    }

    /// A trouble that is not plainly about a shown repository may quote anything of a hidden one.
    pub(super) fn shows_trouble(&self, what: &str, why: &str) -> bool {
        let is_about_shown = || self.repos.iter().any(|repo| names(what, repo.as_str()));
        self.shows_text(what) && self.shows_text(why) && (!self.hides_watched || is_about_shown())
    }

    /// As [`Self::shows_text`], for every string in `value`.
    pub(super) fn shows_all(&self, value: &impl Serialize) -> bool {
        self.hidden.is_empty() || serde_json::to_value(value).is_ok_and(|it| self.json(&it))
    }

    fn json(&self, value: &Value) -> bool {
        match value {
            Value::String(text) => self.shows_text(text),
            Value::Array(items) => items.iter().all(|it| self.json(it)),
            Value::Object(fields) => {
                (fields.iter()).all(|(key, it)| self.shows_text(key) && self.json(it))
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => true,
        }
    }
}

fn is_of_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_.".contains(c)
}

/// The text before and after each `word` that is not the end of a longer name.
fn found_in<'a>(text: &'a str, word: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    text.match_indices(word)
        .map(|(at, _)| (&text[..at], &text[at + word.len()..]))
        .filter(|(before, _)| !before.ends_with(is_of_name))
}

fn names(text: &str, repo: &str) -> bool {
    found_in(text, repo).any(|(_, after)| {
        let rest = after.split(|c| !is_of_name(c)).next().unwrap_or_default();
        matches!(rest.trim_end_matches('.'), "" | ".git")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hidden_name_is_found_however_it_is_written_but_not_inside_another() {
        let snapshot = StatusSnapshot {
            private: [("acme/app".parse().unwrap(), None)].into(),
            ..StatusSnapshot::default()
        };
        let visibility = Visibility::new(&snapshot, &WebConfig::default());
        for text in [
            "after Acme/App#12",
            "after app#12",
            "the policy of acme/app.",
            "mirrors/acme/app.git: damaged",
            "http://host/repos/acme/app/pulls",
            "é\nacme/app@0123",
        ] {
            assert!(!visibility.shows_text(text), "{text}");
        }
        for text in [
            "acme/app-docs#1",
            "acme/app.js",
            "bigacme/app#1",
            "webapp#1",
            "an app",
        ] {
            assert!(visibility.shows_text(text), "{text}");
        }
    }
}
