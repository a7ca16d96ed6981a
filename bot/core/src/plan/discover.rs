//! Finds the pull requests that belong with one, from either end of each link.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::{Guess, Problem, Request};
use crate::{
    Asked, Needs, PrRef, RepoName, World,
    facts::Branch,
    pull::{Pull, Status},
    text::{
        links::{self, Relation},
        nearest,
    },
};

const MOST_PULLS: usize = 50;
const MOST_GUESSES: usize = 10;

/// Something said about two pull requests.
pub(super) struct Tie {
    pub first: PrRef,
    pub second: PrRef,
    /// Why `first` lands before `second`. `None` if they only go together.
    pub why: Option<String>,
}

#[derive(Default)]
pub(super) struct Related<'a> {
    /// Reverted pull requests are here beside their reapplies.
    pub pulls: BTreeMap<PrRef, &'a Pull>,
    pub ties: Vec<Tie>,
    pub guesses: Vec<Guess>,
    pub problems: Vec<Problem>,
}

pub(super) fn related<'a>(world: World<'a>, request: &Request) -> Asked<Related<'a>> {
    let mut found = Related::default();
    let mut needs = Needs::default();
    let mut queue: VecDeque<PrRef> = request.members().cloned().collect();
    let mut seen = BTreeSet::new();
    let mut missing = Vec::new();
    found.ties.extend(ties_of_request(request));
    while let Some(pr) = queue.pop_front() {
        if !seen.insert(pr.clone()) {
            continue;
        }
        if seen.len() > MOST_PULLS {
            let text = format!(
                "more than {MOST_PULLS} pull requests are linked; drop some links or land them in parts"
            );
            found.problems.push(Problem {
                text,
                blocks: found.pulls.keys().cloned().collect(),
            });
            break;
        }
        let Some(pull) = needs.gather(world.pull(&pr)) else {
            continue;
        };
        let Some(pull) = pull else {
            missing.push(pr);
            continue;
        };
        found.pulls.insert(pr.clone(), pull);
        let stand_in = world.state.stand_in(&pr);
        queue.push_back(stand_in.clone());
        queue.extend(
            world
                .state
                .reapplied_by(&pr)
                .filter_map(|reversal| reversal.pr.clone()),
        );

        let mut ties = ties_of_text(pull, &mut found.problems);
        // A pull request from the watched branch to another is nothing to be stacked on.
        let is_stacked = pull.in_native_stack || pull.base != world.policy(&pr.repo).branch;
        if is_stacked {
            ties.extend(ties_of_stack(pull));
        }
        let is_root = pr == request.root;
        if is_root || is_stacked {
            ties.extend(
                needs
                    .gather(ties_to_children(world, pull))
                    .into_iter()
                    .flatten(),
            );
        }
        // What a command tied to it holds for every plan, and again when it has to land a second time.
        let landings = world
            .state
            .landings
            .values()
            .filter(|landing| landing.ended.is_none() || pull.merge().is_some());
        let requests = landings
            .map(|landing| &landing.request)
            .filter(|other| other.root != request.root || *request == Request::of(&other.root));
        ties.extend(
            requests
                .filter(|other| other.members().any(|it| *it == pr))
                .flat_map(ties_of_request),
        );
        // The other links of something long since landed are history, not part of this plan.
        if is_root || pull.is_open() || *stand_in != pr {
            queue.extend(
                ties.iter()
                    .flat_map(|tie| [tie.first.clone(), tie.second.clone()]),
            );
        }
        found.ties.extend(ties);
    }
    let guesses = guesses(world, &request.root, &seen, &mut needs);
    needs.settle()?;
    found.guesses = guesses;

    for pr in missing {
        let known = world.policies.keys().map(RepoName::as_str);
        let advice = match nearest(pr.repo.as_str(), known).filter(|_| !world.watches(&pr.repo)) {
            Some(repo) => format!("did you mean {repo}#{}?", pr.number),
            None => {
                "correct the number, and write owner/repo#number for another repository".to_owned()
            }
        };
        found
            .problems
            .push(found.broken_link(&pr, &format!("is no pull request; {advice}")));
    }
    let is_dead = |pull: &&&Pull| pull.status == Status::Closed && pull.pr != request.root;
    let closed: Vec<PrRef> = found
        .pulls
        .values()
        .filter(is_dead)
        .map(|pull| pull.pr.clone())
        .collect();
    for pr in closed {
        // A closed pull request's own word that it needed this one is of no concern.
        if found.ties.iter().any(|tie| tie.first == pr) {
            found.problems.push(found.broken_link(
                &pr,
                "was closed without landing; reopen it or remove the link",
            ));
        }
        found.pulls.remove(&pr);
    }
    Ok(found)
}

impl Related<'_> {
    fn broken_link(&self, pr: &PrRef, what: &str) -> Problem {
        let dependents = self
            .ties
            .iter()
            .filter(|tie| tie.first == *pr && tie.why.is_some());
        Problem {
            text: format!("{pr} {what}"),
            blocks: dependents.map(|tie| tie.second.clone()).collect(),
        }
    }
}

fn ties_of_request(request: &Request) -> Vec<Tie> {
    let together: Vec<&PrRef> = [&request.root].into_iter().chain(&request.with).collect();
    let pairs = together.iter().enumerate().flat_map(|(index, second)| {
        together[index + 1..].iter().map(|first| Tie {
            first: (*first).clone(),
            second: (*second).clone(),
            why: None,
        })
    });
    let after = request.after.iter().map(|first| Tie {
        first: first.clone(),
        second: request.root.clone(),
        why: Some("the `land` command says so".to_owned()),
    });
    pairs.chain(after).collect()
}

/// What its own description says, and what others say of it.
fn ties_of_text(pull: &Pull, problems: &mut Vec<Problem>) -> Vec<Tie> {
    let own = links::read(&pull.pr, &pull.body);
    problems.extend(
        own.unreadable
            .iter()
            .filter(|_| pull.is_open())
            .map(|line| Problem {
                text: format!(
                    "{} says `{line}`, which names no pull request; write owner/repo#number",
                    pull.pr
                ),
                blocks: vec![pull.pr.clone()],
            }),
    );
    let by_others = pull.named_by.iter().flat_map(|(writer, body)| {
        links::read(writer, body)
            .links
            .into_iter()
            .filter(|link| link.to == pull.pr)
            .map(move |link| (writer, link))
    });
    let said = own
        .links
        .into_iter()
        .map(|link| (&pull.pr, link))
        .chain(by_others);
    said.filter_map(|(writer, link)| {
        let (writer, other) = (writer.clone(), link.to);
        let (why, first, second) = match link.relation {
            Relation::Declared => (
                Some(format!("{writer} has a `Depends-On:` line for it")),
                other,
                writer,
            ),
            Relation::Follows => (
                Some(format!("{writer} says that it depends on it")),
                other,
                writer,
            ),
            Relation::Precedes => (
                Some(format!("{writer} says that it is needed first")),
                writer,
                other,
            ),
            Relation::Companion => (None, other, writer),
            Relation::Mention => return None,
        };
        Some(Tie { first, second, why })
    })
    .collect()
}

fn stacked(first: &PrRef, second: &PrRef) -> Tie {
    Tie {
        first: first.clone(),
        second: second.clone(),
        why: Some(format!("{second} is stacked on it")),
    }
}

fn ties_of_stack(pull: &Pull) -> impl Iterator<Item = Tie> {
    let below = pull.below.iter().map(|below| stacked(below, &pull.pr));
    below.chain(pull.above.iter().map(|above| stacked(&pull.pr, above)))
}

fn ties_to_children(world: World<'_>, pull: &Pull) -> Asked<Vec<Tie>> {
    let is_from_watched = pull.head_branch == world.policy(&pull.pr.repo).branch;
    if !pull.is_open() || is_from_watched || pull.head_repo.as_ref() != Some(&pull.pr.repo) {
        return Ok(Vec::new());
    }
    let children = world.facts.open_into.get(&Branch {
        repo: pull.pr.repo.clone(),
        name: pull.head_branch.clone(),
    })?;
    Ok(children
        .iter()
        .map(|child| stacked(&pull.pr, &child.pr))
        .collect())
}

fn guesses(
    world: World<'_>,
    root: &PrRef,
    in_plan: &BTreeSet<PrRef>,
    needs: &mut Needs,
) -> Vec<Guess> {
    let Ok(Some(root)) = world.pull(root) else {
        return Vec::new();
    };
    let mut mentioned = BTreeMap::new();
    mentioned.extend(
        root.named_by
            .iter()
            .map(|(pr, _)| (pr.clone(), format!("it mentions {}", root.pr))),
    );
    mentioned.extend(
        links::read(&root.pr, &root.body)
            .links
            .into_iter()
            .map(|link| (link.to, format!("{} mentions it", root.pr))),
    );
    let mut mentioned: Vec<(PrRef, String)> = mentioned
        .into_iter()
        .filter(|(pr, _)| !in_plan.contains(pr))
        .collect();
    // Forks and downstream projects mention pull requests too, and matter least.
    mentioned.sort_by_key(|(pr, _)| !world.watches(&pr.repo));
    let pulls = mentioned
        .into_iter()
        .take(MOST_GUESSES)
        .filter_map(|(pr, why)| Some((needs.gather(world.pull(&pr))??, why)));
    pulls
        .map(|(pull, why)| Guess {
            repo: pull.pr.repo.clone(),
            number: pull.pr.number,
            title: pull.title.clone(),
            url: pull.url.clone(),
            why,
        })
        .collect()
}
