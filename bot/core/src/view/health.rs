//! Whether a branch is green. `/landbot status`, the page, the API and the metrics all show this one answer.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use crate::{
    model::{BuilderHealth, Mainline, RepoName, Time, stamp},
    record::Incident,
    text::{code, count, list, prose},
    world::{Fetch, State, World},
};

/// The most red builders that a headline names.
const MOST_NAMED: usize = 5;

/// In the order in which builders are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Red,
    Unknown,
    /// Only of a builder, which then does not count for its branch.
    Muted,
    Green,
}

impl fmt::Display for Health {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What the engine has read of one branch.
#[derive(Clone, Copy)]
pub struct Readings<'a> {
    pub repo: &'a RepoName,
    pub builders: &'a BTreeMap<String, BuilderHealth>,
    /// Why its builds may not all be known.
    pub trouble: Option<&'a str>,
    /// The engine has not finished a turn for too long.
    pub is_stale: bool,
}

/// Why a branch's health is unknown, or may be worse than it seems.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Caveat<'a> {
    Stale,
    Trouble(&'a str),
    /// No builder is green or red.
    NoBuilder,
}

impl fmt::Display for Caveat<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Stale => "landbot has not read the builders lately",
            Self::Trouble(trouble) => trouble,
            Self::NoBuilder => "no builder that counts has built it",
        })
    }
}

/// A builder that makes its branch red.
pub struct RedBuilder<'a> {
    pub name: &'a str,
    pub since: Time,
    /// The address of its latest red build.
    pub url: String,
    /// The open incidents that explain it.
    pub incidents: Vec<&'a Incident>,
}

pub struct BranchHealth<'a> {
    pub health: Health,
    pub caveat: Option<Caveat<'a>>,
    /// Every builder, by name.
    pub builders: Vec<(&'a str, Health)>,
    pub red: Vec<RedBuilder<'a>>,
}

impl<'a> BranchHealth<'a> {
    pub fn new(state: &'a State, readings: Readings<'a>, now: Time) -> Self {
        let (mut builders, mut red) = (Vec::new(), Vec::new());
        let repo = readings.repo;
        for (name, by_builds) in readings.builders {
            let health = match state.builder_health(repo, name, by_builds) {
                _ if state.mute_on(repo, name, now).is_some() => Health::Muted,
                BuilderHealth::Green => Health::Green,
                BuilderHealth::Unknown => Health::Unknown,
                BuilderHealth::Red { since, build, url } => {
                    red.push(RedBuilder {
                        name,
                        since,
                        url,
                        incidents: causes(state, repo, name, &build),
                    });
                    Health::Red
                }
            };
            builders.push((name.as_str(), health));
        }
        let is_any_green = builders.iter().any(|(_, health)| *health == Health::Green);
        let caveat = match readings.trouble {
            _ if readings.is_stale => Some(Caveat::Stale),
            Some(trouble) => Some(Caveat::Trouble(trouble)),
            None => (red.is_empty() && !is_any_green).then_some(Caveat::NoBuilder),
        };
        let health = match caveat {
            _ if !red.is_empty() && !readings.is_stale => Health::Red,
            Some(_) => Health::Unknown,
            None => Health::Green,
        };
        Self {
            health,
            caveat,
            builders,
            red,
        }
    }

    /// When the branch went red, if it is red.
    pub fn since(&self) -> Option<Time> {
        let starts = self.red.iter().map(|builder| builder.since);
        starts.min().filter(|_| self.health == Health::Red)
    }

    /// How many builders have this health.
    pub fn count(&self, health: Health) -> usize {
        (self.builders.iter().filter(|(_, its)| *its == health)).count()
    }

    fn tally(&self) -> String {
        let green = count(self.count(Health::Green), "builder");
        let names = self.red.iter().map(|builder| code(builder.name));
        match self.red.len() {
            0 => format!("{green} green"),
            1..=MOST_NAMED => format!("{green} green; red: {}", list(names)),
            many => format!("{green} green, and {many} red"),
        }
    }
}

/// The open incidents that explain a builder's red build, the oldest first.
fn causes<'a>(
    state: &'a State,
    repo: &RepoName,
    builder: &str,
    build: &String,
) -> Vec<&'a Incident> {
    let shown = (state.incidents.values())
        .filter(|incident| incident.ended.is_none() && incident.builds.contains(build));
    // An error that a later one hides is still there.
    let standing = state.errors_on(repo, builder).map(|(incident, _)| incident);
    let mut causes: Vec<&Incident> = shown.chain(standing).collect();
    causes.sort_by_key(|incident| (incident.opened, &incident.id));
    causes.dedup_by_key(|incident| &incident.id);
    causes
}

/// The first line of `/landbot status`, in Markdown.
pub fn headline(world: World<'_>, repo: &RepoName) -> Fetch<String> {
    let (history, no_commits) = (world.build_history(repo)?, Mainline::default());
    let mainline = match world.mainline(repo) {
        // Whoever asks is told that the branch cannot be read, and does not wait until it can.
        Err(_) if history.trouble.is_some() => &no_commits,
        mainline => mainline?,
    };
    let readings = Readings {
        repo,
        builders: &history.health(|_, builds| BuilderHealth::of(builds, mainline)),
        trouble: history.trouble.as_deref(),
        is_stale: false,
    };
    let health = BranchHealth::new(world.state, readings, world.now);
    let branch = format!("{} of {repo}", code(&world.policy(repo).branch));
    let tally = health.tally();
    let is_explained = (health.red.iter()).any(|builder| !builder.incidents.is_empty());
    let elsewhere = red_elsewhere_since(world, repo).map(stamp);
    Ok(match (health.since(), health.caveat, elsewhere) {
        (Some(since), ..) if is_explained => {
            format!("**Red** since {}: {branch} has {tally}.", stamp(since))
        }
        (Some(_), ..) => {
            format!("**Red**, with no error that I trace to a commit: {branch} has {tally}.")
        }
        (None, None, None) => format!("**Green:** {branch} has {tally}."),
        (None, None, Some(since)) => format!(
            "**Green:** {branch} has {tally}. Another repository's builders, which use it, have been red since {since}."
        ),
        (None, Some(Caveat::NoBuilder), Some(since)) => {
            format!("**Red** since {since}, on builders that use {repo}.")
        }
        (None, Some(Caveat::NoBuilder), None) if health.count(Health::Muted) == 0 => {
            format!("**No known breakage.** I have seen no build that {branch} started.")
        }
        (None, Some(caveat), _) => format!("**Unknown:** {}.", prose(&caveat.to_string())),
    })
}

/// Since when builders that another repository starts, and that check out `repo`, have shown an error.
fn red_elsewhere_since(world: World<'_>, repo: &RepoName) -> Option<Time> {
    let shows = |incident: &&Incident| {
        incident.streaks.iter().any(|streak| {
            streak.home != *repo
                && streak.first.revisions.contains_key(repo)
                && (world
                    .state
                    .mute_on(&streak.home, streak.builder(), world.now))
                .is_none()
        })
    };
    let red = (world.state.incidents.values()).filter(|incident| incident.is_red());
    red.filter(shows).map(|incident| incident.opened).min()
}
