//! What is going wrong at present. The engine knows each trouble by its [`Component`], and only
//! people see the words.

use std::{cmp::Ordering, collections::BTreeMap, fmt};

use anyhow::Result;
use landbot_core::{
    RepoName,
    command::CommandMessage,
    policy::OWN_POLICY_PATH,
    record::{Action, Place, Subject},
};

use crate::{
    ports::{CiKind, Troubles},
    sources::Pending,
};

/// Something that the engine reads, decides or writes, and that can fail by itself.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Component {
    Policies,
    OwnPolicy(RepoName),
    RateLimit,
    Mirror(RepoName),
    Comments(RepoName),
    Builds(&'static CiKind, RepoName),
    Logs(&'static CiKind, RepoName),
    /// The times at which a source says that its builds ended.
    Dates(&'static CiKind, RepoName),
    /// Whether a repository is still public.
    Visibility(RepoName),
    /// A stored record, by its kind and id.
    Record(String, String),
    /// The incidents and reversals that the new builds and commits of a repository start.
    News(RepoName),
    Decision(Subject),
    Command(Labelled),
    Write(Labelled),
    /// A write that waits because something that could stop it is unread.
    BlockedWrite(Labelled),
    Comment(Place),
}

/// The id of a command or a write, with words for people. Only the id is compared.
#[derive(Clone, Debug)]
pub struct Labelled {
    pub id: String,
    label: String,
}

impl Labelled {
    pub(super) fn command(message: &CommandMessage) -> Self {
        Self {
            id: message.id.clone(),
            label: format!("{} on {}", message.caller(), message.on),
        }
    }

    pub(super) fn write(key: &str, action: &Action) -> Self {
        Self {
            id: key.to_owned(),
            label: action.to_string(),
        }
    }
}

impl Ord for Labelled {
    fn cmp(&self, other: &Self) -> Ordering {
        self.id.cmp(&other.id)
    }
}

impl PartialOrd for Labelled {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Labelled {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Labelled {}

impl fmt::Display for Component {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Policies => f.write_str("policies"),
            Self::OwnPolicy(repo) => write!(f, "{OWN_POLICY_PATH} of {repo}"),
            Self::RateLimit => f.write_str("GitHub's rate limit"),
            Self::Mirror(repo) => write!(f, "mirror of {repo}"),
            Self::Comments(repo) => write!(f, "comments of {repo}"),
            Self::Builds(ci, repo) => write!(f, "{} builds of {repo}", ci.name),
            Self::Logs(ci, repo) => write!(f, "logs of {} builds of {repo}", ci.name),
            Self::Dates(ci, repo) => write!(f, "dates of {} builds of {repo}", ci.name),
            Self::Visibility(repo) => write!(f, "visibility of {repo}"),
            Self::Record(kind, id) => write!(f, "stored {kind} {id}"),
            Self::News(repo) => write!(f, "news of {repo}"),
            Self::Decision(subject) => subject.fmt(f),
            Self::Command(it) => write!(f, "command of {}", it.label),
            Self::Write(it) => f.write_str(&it.label),
            Self::BlockedWrite(it) => write!(f, "waiting to {}", it.label),
            Self::Comment(place) => write!(f, "comment on {place}"),
        }
    }
}

/// The components that are failing, each with its error.
#[derive(Default)]
pub(super) struct Health(BTreeMap<Component, String>);

impl Health {
    /// Notes how the work of `component` went, and logs each change once. Work that is still under
    /// way changes nothing.
    pub fn report<T>(&mut self, component: Component, result: Result<T>) -> Option<T> {
        match &result {
            Ok(_) => self.clear(&component),
            Err(error) if error.is::<Pending>() => {}
            Err(error) => self.fail(component, format!("{error:#}")),
        }
        result.ok()
    }

    pub fn fail(&mut self, component: Component, why: String) {
        if self.0.get(&component) != Some(&why) {
            tracing::warn!("{component}: {why}");
            self.0.insert(component, why);
        }
    }

    pub fn clear(&mut self, component: &Component) {
        if self.0.remove(component).is_some() {
            tracing::info!("{component}: works again");
        }
    }

    /// Ends the troubles of work that nothing wants done any more.
    pub fn clear_where(&mut self, is_over: impl Fn(&Component) -> bool) {
        let over: Vec<Component> = self.0.keys().filter(|it| is_over(it)).cloned().collect();
        over.iter().for_each(|it| self.clear(it));
    }

    pub fn has(&self, is_meant: impl Fn(&Component) -> bool) -> bool {
        self.0.keys().any(is_meant)
    }

    /// Whether a damaged mirror of `repo` may be behind any trouble.
    pub fn suspects_mirror_of(&self, repo: &RepoName) -> bool {
        self.has(|it| match it {
            Component::Mirror(of) | Component::OwnPolicy(of) => of == repo,
            Component::News(_) | Component::Decision(_) => true,
            Component::Command(_) | Component::Write(_) => true,
            _ => false,
        })
    }

    pub fn troubles(&self, is_told: impl Fn(&Component) -> bool) -> Troubles {
        let told = self.0.iter().filter(|(component, _)| is_told(component));
        (told.map(|(component, why)| (component.to_string(), why.clone()))).collect()
    }
}
