//! GraphQL's shapes, and how they become the core's.

use std::collections::BTreeMap;

use anyhow::Result;
use landbot_core::{
    Login, PrNumber, PrRef, RepoName, Sha, Time,
    model::{Commit, Mainline, Merge, MergeQueue, Pull, Review, ReviewDecision, Status},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::rollup;

/// The items of a connection. Any level of it may be null, and an item of another type is `{}`.
pub(super) fn nodes<T: DeserializeOwned>(connection: &Value) -> Result<Vec<T>> {
    let items = connection["nodes"].as_array().into_iter().flatten();
    let items = items.filter(|item| item.as_object().is_some_and(|fields| !fields.is_empty()));
    Ok(items.map(T::deserialize).collect::<Result<_, _>>()?)
}

pub(super) fn each(connection: &Value, field: &str) -> Vec<String> {
    connection["nodes"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|item| Some(item[field].as_str()?.to_owned()))
        .collect()
}

#[derive(Deserialize)]
struct Actor {
    login: String,
    #[serde(rename = "__typename")]
    kind: String,
}

impl Actor {
    /// As REST spells it, so that an App is never taken for the person of the same name.
    fn login(self) -> Login {
        if self.kind == "Bot" {
            format!("{}[bot]", self.login)
        } else {
            self.login
        }
        .into()
    }
}

#[derive(Deserialize)]
struct Object {
    oid: Sha,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Repository {
    name_with_owner: RepoName,
}

#[derive(Deserialize)]
struct OtherPull {
    number: PrNumber,
    repository: Repository,
    #[serde(default)]
    body: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WirePull {
    url: String,
    title: String,
    body: String,
    state: String,
    is_draft: bool,
    created_at: Time,

    last_edited_at: Option<Time>,
    merged_at: Option<Time>,
    author: Option<Actor>,
    merged_by: Option<Actor>,
    merge_commit: Option<Object>,
    head_ref_oid: Sha,
    head_ref_name: String,
    base_ref_name: String,
    head_repository: Option<Repository>,
    mergeable: String,
    #[serde(default)]
    merge_state_status: String,
    review_decision: Option<String>,
    #[serde(default)]
    is_merge_queue_enabled: bool,
    #[serde(default)]
    is_in_merge_queue: bool,
    /// The list of files ends at 3,000, and so does its own count.
    changed_files: usize,
    commits: Count,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Count {
    total_count: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireReview {
    author: Option<Actor>,
    state: String,
    commit: Option<Object>,
    author_can_push_to_repository: bool,
    submitted_at: Option<Time>,
}

pub(super) fn pull(pr: &PrRef, all: Value) -> Result<Pull> {
    let wire = WirePull::deserialize(&all)?;
    let status = match (wire.state.as_str(), wire.merge_commit.zip(wire.merged_at)) {
        ("MERGED", Some((commit, at))) => Status::Merged(Merge {
            commit: commit.oid,
            at,
            by: wire.merged_by.map(Actor::login),
        }),
        ("MERGED", None) => {
            anyhow::bail!("{pr} is merged, but GitHub does not name its commit yet")
        }
        ("OPEN", _) => Status::Open,
        _ => Status::Closed,
    };
    let renamed = each(&all["edits"], "createdAt")
        .iter()
        .filter_map(|time| time.parse().ok())
        .max();
    let sources = all["namedBy"]["nodes"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|event| OtherPull::deserialize(&event["source"]).ok());
    let named_by: BTreeMap<PrRef, String> = sources
        .map(|other| {
            (
                other.repository.name_with_owner.pr(other.number),
                other.body,
            )
        })
        .collect();
    let (mut below, above) = stack(pr, &all["stack"]["entries"]);
    let parents = nodes::<OtherPull>(&all["baseRef"]["associatedPullRequests"])?.into_iter();
    below.extend(
        parents
            .filter(|parent| parent.repository.name_with_owner == pr.repo)
            .map(|parent| pr.repo.pr(parent.number)),
    );
    below.dedup();
    let threads = all["reviewThreads"]["nodes"]
        .as_array()
        .into_iter()
        .flatten();
    Ok(Pull {
        pr: pr.clone(),
        url: wire.url,
        title: wire.title,
        body: wire.body,
        author: wire
            .author
            .map_or_else(|| "ghost".to_owned().into(), Actor::login),
        status,
        draft: wire.is_draft,
        head: wire.head_ref_oid,
        head_branch: wire.head_ref_name,
        head_repo: wire.head_repository.map(|repo| repo.name_with_owner),
        base: wire.base_ref_name,
        created: wire.created_at,

        edited: wire.last_edited_at.max(renamed),
        mergeable: match wire.mergeable.as_str() {
            "MERGEABLE" => Some(true),
            "CONFLICTING" => Some(false),
            _ => None,
        },
        blocked: match wire.merge_state_status.as_str() {
            "BLOCKED" | "BEHIND" => Some(true),
            "CLEAN" | "UNSTABLE" | "HAS_HOOKS" => Some(false),
            _ => None,
        },
        review_decision: wire.review_decision.map(|it| match it.as_str() {
            "APPROVED" => ReviewDecision::Approved,
            "CHANGES_REQUESTED" => ReviewDecision::ChangesRequested,
            _ => ReviewDecision::Required,
        }),
        merge_queue: match (wire.is_merge_queue_enabled, wire.is_in_merge_queue) {
            (_, true) => MergeQueue::Inside,
            (true, false) => MergeQueue::Outside,
            (false, false) => MergeQueue::Off,
        },
        labels: each(&all["labels"], "name"),
        paths: each(&all["files"], "path"),
        reviews: nodes::<WireReview>(&all["latestOpinionatedReviews"])?
            .into_iter()
            .filter_map(review)
            .collect(),
        has_more_paths: each(&all["files"], "path").len() < wire.changed_files,
        commit_count: wire.commits.total_count,
        unresolved_threads: threads
            .filter(|thread| thread["isResolved"] == false)
            .count(),
        checks: rollup::checks(
            &all["statusCheckRollup"]["contexts"],
            &all["commits"]["nodes"][0]["commit"]["checkSuites"],
        )?,
        below,
        above,
        in_native_stack: !all["stack"].is_null(),
        named_by: named_by
            .into_iter()
            .filter(|(other, _)| other != pr)
            .collect(),
    })
}

/// The pull requests below `pr` in its stack, and those above.
fn stack(pr: &PrRef, entries: &Value) -> (Vec<PrRef>, Vec<PrRef>) {
    let entries = entries["nodes"].as_array().into_iter().flatten();
    let placed: BTreeMap<u64, PrNumber> = entries
        .filter_map(|entry| {
            Some((
                entry["position"].as_u64()?,
                PrNumber::deserialize(&entry["pullRequest"]["number"]).ok()?,
            ))
        })
        .collect();
    let mut all = placed.into_values().map(|number| pr.repo.pr(number));
    (
        all.by_ref().take_while(|other| other != pr).collect(),
        all.collect(),
    )
}

fn review(wire: WireReview) -> Option<Review> {
    let approves = match wire.state.as_str() {
        "APPROVED" => true,
        "CHANGES_REQUESTED" => false,
        _ => return None,
    };
    let commit = wire.commit.map(|commit| commit.oid);
    Some(Review {
        by: wire.author?.login(),
        can_write: wire.author_can_push_to_repository,
        approves,
        commit,
        at: wire.submitted_at?,
    })
}

pub(super) fn mainline(history: &Value) -> Result<Mainline> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct WireCommit {
        oid: Sha,
        message: String,
        committed_date: Time,
    }
    let commits = nodes::<WireCommit>(history)?.into_iter().rev();
    Ok(Mainline::new(
        commits
            .map(|it| Commit {
                sha: it.oid,
                message: it.message,
                author: String::new(),
                dated: it.committed_date,
                is_merge: false,
            })
            .collect(),
    ))
}
