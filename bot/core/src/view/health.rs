//! Whether a branch is green. `/landbot status`, the page, the API and the metrics all show this one answer.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use super::{
    last_green::last_green,
    summary::{Phase, phase},
};
use crate::{
    model::{BuilderHealth, Mainline, RepoName, Time, stamp},
    record::Incident,
    text::{code, count, link, list, prose},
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
    /// The same, and some are muted.
    Muted,
}

impl fmt::Display for Caveat<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Stale => "landbot has not read the builders lately",
            Self::Trouble(trouble) => trouble,
            Self::NoBuilder => "no builder has a recent result for it",
            Self::Muted => "each of its builders is muted or has no recent result",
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
        let is_any = |wanted| builders.iter().any(|(_, health)| *health == wanted);
        let caveat = match readings.trouble {
            _ if readings.is_stale => Some(Caveat::Stale),
            Some(trouble) => Some(Caveat::Trouble(trouble)),
            None if is_any(Health::Red) || is_any(Health::Green) => None,
            None if is_any(Health::Muted) => Some(Caveat::Muted),
            None => Some(Caveat::NoBuilder),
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

    /// The incidents that keep the branch red. Those with no revert yet come first, and then the oldest.
    pub fn incidents(&self, state: &State) -> Vec<&'a Incident> {
        let all = self.red.iter().flat_map(|builder| &builder.incidents);
        let mut all: Vec<&Incident> = all.copied().collect();
        all.sort_by_key(|it| (it.opened, &it.id));
        all.dedup_by_key(|it| &it.id);
        all.sort_by_cached_key(|it| phase(state, it) != Phase::Red);
        all
    }

    /// What the builders say, as the rest of a sentence about the branch.
    fn tally(&self) -> String {
        let green = self.count(Health::Green);
        let names = self.red.iter().map(|it| link(it.name, &it.url));
        let colour = match self.red.len() {
            0 => format!("passes on {}", count(green, "builder")),
            1..=MOST_NAMED => format!("fails on {}", list(names)),
            many => format!("fails on {many} builders"),
        };
        let others = [
            (if self.red.is_empty() { 0 } else { green }, "passing"),
            (self.count(Health::Muted), "muted"),
            (self.count(Health::Unknown), "with no recent result"),
        ];
        let others = others.iter().filter(|(number, _)| *number > 0);
        match list(others.map(|(number, how)| format!("{number} {how}"))).as_str() {
            "" => colour,
            others => format!("{colour} (other builders: {others})"),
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
    let elsewhere = red_elsewhere_since(world, repo).map(stamp);
    let headline = match (health.since(), health.caveat, elsewhere) {
        (Some(since), ..) => format!("**Red** since {}: {branch} {tally}.", stamp(since)),
        (None, None, None) => format!("**Green:** {branch} {tally}."),
        (None, None, Some(since)) => format!(
            "**Green:** {branch} {tally}. But builders of another repository also build it, and have been red since {since}."
        ),
        (None, Some(Caveat::NoBuilder | Caveat::Muted), Some(since)) => {
            format!(
                "**Red** since {since}, on builders of another repository that also build {repo}."
            )
        }
        (None, Some(Caveat::NoBuilder), None) => {
            format!("**No known breakage.** I have seen no recent build of {branch}.")
        }
        (None, Some(caveat), _) => format!(
            "**Unknown:** I cannot tell whether {branch} is green, because {}.",
            prose(&caveat.to_string())
        ),
    };
    // The answer waits for no build's steps. The service reads those at each poll.
    Ok(match last_green(world, repo).0 {
        Some(it) => format!(
            "{headline} The last commit known to pass on every builder is {} ({}).",
            it.summary.commit,
            code(&it.summary.title)
        ),
        None => headline,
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
