//! What issues and PRs share: numbers, titles, labels, comments and the timeline.

use serde_json::json;

use super::{Key, RepoId, World};
use crate::clock::Time;

pub struct Issue {
    pub id: u64,
    pub author: String,
    pub title: String,
    pub body: String,
    pub labels: Vec<String>,
    pub created_at: Time,
    pub updated_at: Time,
    /// When the body last changed. A new title is a timeline event instead.
    pub edited_at: Option<Time>,
    pub closed_at: Option<Time>,
    pub timeline: Vec<TimelineItem>,
    /// Orders updates that fall in one second.
    pub update_order: u64,
}

impl Issue {
    pub fn is_open(&self) -> bool {
        self.closed_at.is_none()
    }

    pub fn state(&self) -> &'static str {
        if self.is_open() { "open" } else { "closed" }
    }
}

#[derive(Clone)]
pub struct TimelineItem {
    pub id: u64,
    pub actor: String,
    pub at: Time,
    pub what: Happening,
}

#[derive(Clone, PartialEq)]
pub enum Closer {
    Pull(Key),
    Commit(RepoId, String),
}

#[derive(Clone, PartialEq)]
pub enum Happening {
    CrossReferenced {
        source: Key,
    },
    Renamed {
        from: String,
        to: String,
    },
    BaseChanged {
        from: String,
        to: String,
    },
    /// GitHub moved the base itself, because the old one was merged.
    BaseFollowed {
        from: String,
        to: String,
    },
    ForcePushed,
    ReadyForReview,
    /// With what closed it, unless a person did.
    Closed(Option<Closer>),
    Reopened,
    Merged,
}

/// A comment on an issue (by number) or on a commit (by id).
#[derive(Clone)]
pub struct Comment<On> {
    /// Each reaction's id, giver and content.
    pub reactions: Vec<(u64, String, String)>,
    pub id: u64,
    pub on: On,
    pub author: String,
    pub body: String,
    pub created_at: Time,
    pub updated_at: Time,
    /// Who last edited it.
    pub editor: Option<String>,
}

impl World {
    pub fn issue(&self, key: Key) -> &Issue {
        &self.repos[key.repo].issues[&key.number]
    }

    pub fn issue_mut(&mut self, key: Key) -> &mut Issue {
        self.repos[key.repo]
            .issues
            .get_mut(&key.number)
            .expect("a key names an issue")
    }

    pub fn touch(&mut self, key: Key) -> &mut Issue {
        let (now, order) = (self.now(), self.new_id());
        let issue = self.issue_mut(key);
        (issue.updated_at, issue.update_order) = (now, order);
        issue
    }

    pub fn note(&mut self, key: Key, actor: &str, what: Happening) {
        let item = TimelineItem {
            id: self.new_id(),
            actor: actor.to_owned(),
            at: self.now(),
            what,
        };
        self.issue_mut(key).timeline.push(item);
    }

    pub fn open_issue(&mut self, repo: RepoId, author: &str, title: &str, body: &str) -> Key {
        let (id, now) = (self.new_id(), self.now());
        let home = &mut self.repos[repo];
        while home.issues.contains_key(&home.next_number) {
            home.next_number += 1;
        }
        let key = Key {
            repo,
            number: home.next_number,
        };
        let issue = Issue {
            id,
            author: author.to_owned(),
            title: title.to_owned(),
            body: body.to_owned(),
            labels: Vec::new(),
            created_at: now,
            updated_at: now,
            edited_at: None,
            closed_at: None,
            timeline: Vec::new(),
            update_order: id,
        };
        home.issues.insert(key.number, issue);
        self.cross_reference(key, author, body);
        key
    }

    /// Closes an issue or a PR, if it is open.
    pub fn close(&mut self, key: Key, actor: &str) {
        self.close_by(key, actor, None);
    }

    pub(super) fn close_by(&mut self, key: Key, actor: &str, closer: Option<Closer>) {
        if self.issue(key).is_open() {
            self.dequeue(key, "MANUAL");
            self.touch(key).closed_at = Some(self.now());
            self.note(key, actor, Happening::Closed(closer));
            self.pull_hook(key, "closed", actor, json!({}));
        }
    }

    /// Returns whether that changed anything.
    pub fn set_label(&mut self, key: Key, actor: &str, label: &str, on: bool) -> bool {
        if self
            .issue(key)
            .labels
            .iter()
            .any(|have| have.eq_ignore_ascii_case(label))
            == on
        {
            return false;
        }
        let labels = &mut self.touch(key).labels;
        labels.retain(|have| !have.eq_ignore_ascii_case(label));
        labels.extend(on.then(|| label.to_owned()));
        let action = if on { "labeled" } else { "unlabeled" };
        self.pull_hook(
            key,
            action,
            actor,
            json!({"label": self.label_json(key.repo, label)}),
        );
        true
    }

    pub fn new_comment<On>(&mut self, on: On, author: &str, body: &str) -> Comment<On> {
        let now = self.now();
        Comment {
            id: self.new_id(),
            reactions: Vec::new(),
            editor: None,
            on,
            author: author.to_owned(),
            body: body.to_owned(),
            created_at: now,
            updated_at: now + chrono::TimeDelta::seconds(self.quirks.stamps_comments_late.into()),
        }
    }
}
