//! The JSON of REST replies and webhooks, with every field that GitHub's schemas require.

mod ci;
mod pulls;

use std::fmt::Display;

use serde_json::{Value, json};

use crate::BOT_LOGIN;
use crate::auth::APP_ID;
use crate::git::{Commit, Signature};
use crate::world::merge::Method;
use crate::world::{AccountKind, Permission, RepoId, World};

const ACTIONS_APP_ID: u64 = 15368;

/// The links of an account and of a repository: `NAME_url` is the API address plus the path.
const USER_LINKS: &str = "followers=followers following=following{/other_user} gists=gists{/gist_id} \
    starred=starred{/owner}{/repo} subscriptions=subscriptions organizations=orgs repos=repos \
    events=events{/privacy} received_events=received_events";
const REPO_LINKS: &str = "archive={archive_format}{/ref} assignees=assignees{/user} blobs=git/blobs{/sha} \
    branches=branches{/branch} collaborators=collaborators{/collaborator} comments=comments{/number} \
    commits=commits{/sha} compare=compare/{base}...{head} contents=contents/{+path} \
    contributors=contributors deployments=deployments downloads=downloads events=events forks=forks \
    git_commits=git/commits{/sha} git_refs=git/refs{/sha} git_tags=git/tags{/sha} hooks=hooks \
    issue_comment=issues/comments{/number} issue_events=issues/events{/number} issues=issues{/number} \
    keys=keys{/key_id} labels=labels{/name} languages=languages merges=merges \
    milestones=milestones{/number} notifications=notifications{?since,all,participating} \
    pulls=pulls{/number} releases=releases{/id} stargazers=stargazers statuses=statuses/{sha} \
    subscribers=subscribers subscription=subscription tags=tags teams=teams trees=git/trees{/sha}";

fn links(base: &str, table: &str) -> Value {
    let pairs = table
        .split_whitespace()
        .filter_map(|pair| pair.split_once('='));
    pairs
        .map(|(name, path)| (format!("{name}_url"), format!("{base}/{path}")))
        .collect()
}

/// An object in which each of the space-separated `names` is `value`.
pub fn all(names: &str, value: impl Into<Value> + Clone) -> Value {
    names
        .split_whitespace()
        .map(|name| (name, value.clone()))
        .collect()
}

/// Two objects as one. The second wins.
pub fn joined(mut first: Value, second: Value) -> Value {
    if let (Some(first), Value::Object(second)) = (first.as_object_mut(), second) {
        first.extend(second);
    }
    first
}

fn union<const N: usize>(objects: [Value; N]) -> Value {
    objects.into_iter().fold(json!({}), joined)
}

pub fn node_id(prefix: &str, id: impl Display) -> String {
    format!("{prefix}_{id}")
}

pub fn escaped(segment: &str) -> impl Display {
    const KEPT: percent_encoding::AsciiSet = percent_encoding::NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'.')
        .remove(b'_');
    percent_encoding::utf8_percent_encode(segment, &KEPT)
}

pub fn commit_summary(commit: &Commit) -> Value {
    let person = |by: &Signature| json!({"name": by.name, "email": by.email});
    json!({
        "id": commit.sha,
        "tree_id": commit.tree,
        "message": commit.message,
        "timestamp": commit.committer.date,
        "author": person(&commit.author),
        "committer": person(&commit.committer),
    })
}

pub fn app_id(bot: &str) -> u64 {
    match bot {
        BOT_LOGIN => APP_ID,
        crate::world::ACTIONS_LOGIN => ACTIONS_APP_ID,
        _ => APP_ID + 1,
    }
}

pub fn permission_flags(permission: Permission) -> Value {
    json!({
        "admin": permission >= Permission::Admin,
        "maintain": permission >= Permission::Maintain,
        "push": permission >= Permission::Write,
        "triage": permission >= Permission::Triage,
        "pull": permission >= Permission::Read,
    })
}

impl World {
    pub fn api_url(&self, repo: RepoId) -> String {
        format!("{}/repos/{}", self.url, self.repos[repo].full_name())
    }

    pub fn web_url(&self, repo: RepoId) -> String {
        format!("{}/{}", self.url, self.repos[repo].full_name())
    }

    pub fn user_json(&self, login: &str) -> Value {
        let account = &self.accounts[login];
        let api = format!("{}/users/{}", self.url, escaped(login));
        let own = json!({
            "login": login,
            "id": account.id,
            "node_id": node_id("U", account.id),
            "type": match account.kind {
                AccountKind::User => "User",
                AccountKind::Bot => "Bot",
                AccountKind::Organization => "Organization",
            },
            "url": api,
            "html_url": format!("{}/{}", self.url, escaped(login)),
            "avatar_url": format!("{}/avatars/{}", self.url, account.id),
            "gravatar_id": "",
            "site_admin": false,
        });
        joined(own, links(&api, USER_LINKS))
    }

    pub fn profile_json(&self, login: &str) -> Value {
        union([
            self.user_json(login),
            all("name company blog location email hireable bio", Value::Null),
            all("public_repos public_gists followers following", 0),
            all("created_at updated_at", json!(self.founded)),
        ])
    }

    /// The App whose bot has this login.
    pub fn app_json(&self, bot: &str) -> Value {
        let slug = bot.trim_end_matches("[bot]");
        let id = app_id(bot);
        let page = format!("{}/apps/{slug}", self.url);
        json!({
            "id": id,
            "node_id": node_id("A", id),
            "slug": slug,
            "name": slug,
            "owner": self.user_json(if bot == BOT_LOGIN { &self.app.owner } else { bot }),
            "description": null,
            "external_url": page,
            "html_url": page,
            "created_at": self.founded,
            "updated_at": self.founded,
            "permissions": self.app.asked.permissions,
            "events": self.app.asked.events,
        })
    }

    pub fn installation_json(&self, owner: &str) -> Value {
        let (id, user) = (self.installation_id(owner), self.user_json(owner));
        let times = all("created_at updated_at", json!(self.founded));
        let own = json!({
            "id": id,
            "app_id": APP_ID,
            "app_slug": BOT_LOGIN.trim_end_matches("[bot]"),
            "target_id": user["id"],
            "target_type": user["type"],
            // The schema asks for a user's fields and an enterprise's at once.
            "account": union([user, all("name slug", owner), times.clone()]),
            "repository_selection": "all",
            "access_tokens_url": format!("{}/app/installations/{id}/access_tokens", self.url),
            "repositories_url": format!("{}/installation/repositories", self.url),
            "html_url": format!("{}/settings/installations/{id}", self.url),
            "permissions": self.app.accepted.permissions,
            "events": self.app.accepted.events,
            "suspended_at": self.app.is_suspended.then_some(self.founded),
        });
        union([
            own,
            times,
            all("single_file_name suspended_by", Value::Null),
        ])
    }

    pub fn repo_json(&self, id: RepoId) -> Value {
        let (repo, api, web) = (&self.repos[id], self.api_url(id), self.web_url(id));
        let own = json!({
            "id": repo.id,
            "node_id": node_id("R", repo.id),
            "name": repo.name,
            "full_name": repo.full_name(),
            "owner": self.user_json(&repo.owner),
            "private": repo.private,
            "visibility": if repo.private { "private" } else { "public" },
            "fork": repo.parent.is_some(),
            "default_branch": repo.default_branch,
            "has_issues": true,
            "allow_squash_merge": repo.merge_methods.contains(&Method::Squash),
            "allow_rebase_merge": repo.merge_methods.contains(&Method::Rebase),
            "allow_merge_commit": repo.merge_methods.contains(&Method::Merge),
            "delete_branch_on_merge": repo.delete_branch_on_merge,
            "topics": [],
            "url": api,
            "pushed_at": repo.activity.last().map_or(repo.created_at, |push| push.at),
        });
        union([
            own,
            links(&api, REPO_LINKS),
            all("clone_url git_url ssh_url", format!("{web}.git")),
            all("html_url svn_url", web),
            all("created_at updated_at", json!(repo.created_at)),
            all(
                "description homepage language license mirror_url",
                Value::Null,
            ),
            all(
                "forks forks_count network_count",
                self.repos
                    .iter()
                    .filter(|other| other.parent == Some(id))
                    .count(),
            ),
            all(
                "open_issues open_issues_count",
                repo.issues.values().filter(|issue| issue.is_open()).count(),
            ),
            all(
                "size stargazers_count subscribers_count watchers watchers_count",
                0,
            ),
            all("archived disabled", false),
            all(
                "has_discussions has_downloads has_pages has_projects has_wiki",
                false,
            ),
        ])
    }

    pub fn commit_link(&self, repo: RepoId, sha: &str) -> Value {
        let (api, web) = (self.api_url(repo), self.web_url(repo));
        json!({"sha": sha, "url": format!("{api}/commits/{sha}"), "html_url": format!("{web}/commit/{sha}")})
    }

    pub fn commit_json(&self, repo: RepoId, commit: &Commit) -> Value {
        let api = self.api_url(repo);
        let signed = |by: &Signature| json!({"name": by.name, "email": by.email, "date": by.date});
        let parents = commit.parents.iter().map(|sha| self.commit_link(repo, sha));
        let login = (commit.author.email).strip_suffix("@users.noreply.github.com");
        let login = login.filter(|login| self.accounts.contains_key(*login));
        let details = json!({
            "node_id": node_id("C", &commit.sha),
            "author": login.map(|login| self.user_json(login)),
            "committer": null,
            "comments_url": format!("{api}/commits/{}/comments", commit.sha),
            "parents": parents.collect::<Vec<_>>(),
            "commit": {
                "author": signed(&commit.author),
                "committer": signed(&commit.committer),
                "message": commit.message,
                "comment_count": 0,
                "tree": {"sha": commit.tree, "url": format!("{api}/git/trees/{}", commit.tree)},
                "url": format!("{api}/git/commits/{}", commit.sha),
                "verification": {"verified": false, "reason": "unsigned", "signature": null, "payload": null, "verified_at": null},
            },
        });
        joined(self.commit_link(repo, &commit.sha), details)
    }

    pub fn association(&self, repo: RepoId, login: &str) -> &'static str {
        match self.repos[repo].permission_of(login) {
            _ if self.repos[repo].owner == login => "OWNER",
            Permission::None | Permission::Read => "NONE",
            _ => "COLLABORATOR",
        }
    }
}
