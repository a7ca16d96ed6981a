//! Finds the pull requests that belong with one, from either end of each link.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::ties;
use crate::{
    model::{PrRef, Pull, RepoName, Status},
    record::{Guess, Problem, Request},
    text::{links, nearest},
    world::{Fetch, Needs, World, links::ties::Tie},
};

const MOST_PULLS: usize = 50;
const MOST_GUESSES: usize = 10;

#[derive(Default)]
pub(crate) struct Related<'a> {
    /// Reverted pull requests are here beside their reapplies.
    pub pulls: BTreeMap<PrRef, &'a Pull>,
    pub ties: Vec<Tie>,
    pub guesses: Vec<Guess>,
    pub problems: Vec<Problem>,
}

pub(crate) fn related<'a>(world: World<'a>, request: &Request) -> Fetch<Related<'a>> {
    let mut found = Related {
        ties: ties::of_request(request),
        ..Related::default()
    };
    let mut needs = Needs::default();
    // What the request waits for is found first. Anyone can add to the rest, so that may be cut short.
    let mut awaited: VecDeque<PrRef> = request.members().cloned().collect();
    let mut others = VecDeque::new();
    let mut seen = BTreeSet::new();
    let mut missing = Vec::new();
    while let Some((pr, is_awaited)) = awaited
        .pop_front()
        .map(|pr| (pr, true))
        .or_else(|| Some((others.pop_front()?, false)))
    {
        if !seen.insert(pr.clone()) {
            continue;
        }
        if seen.len() > MOST_PULLS {
            let text = format!(
                "more than {MOST_PULLS} pull requests are linked; drop some links or land them in parts"
            );
            found.problems.push(Problem {
                text,
                blocks: found.pulls.keys().filter(|_| is_awaited).cloned().collect(),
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
        found.problems.extend(unreadable_links(pull));
        let stand_in = world.state.stand_in(&pr);
        let queue = if is_awaited {
            &mut awaited
        } else {
            &mut others
        };
        queue.push_back(stand_in.clone());
        queue.extend(
            world
                .state
                .reapplied_by(&pr)
                .filter_map(|reversal| reversal.pr.clone()),
        );

        let ties = ties::of(world, request, pull, &mut needs);
        // The other links of something long since landed are history, not part of this plan.
        if pr == request.root || pull.is_open() || *stand_in != pr {
            for tie in &ties {
                let may_come_first = is_awaited && (tie.second == pr || tie.why.is_none());
                if may_come_first {
                    &mut awaited
                } else {
                    &mut others
                }
                .extend([tie.first.clone(), tie.second.clone()]);
            }
        }
        found.ties.extend(ties);
    }
    found.guesses = guesses(world, &request.root, &seen, &mut needs);
    needs.settle()?;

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
            .push(found.broken_link(&pr, &format!("is not a pull request; {advice}")));
    }
    let is_dead = |pull: &&&Pull| pull.status == Status::Closed && pull.pr != request.root;
    let closed: Vec<PrRef> = found
        .pulls
        .values()
        .filter(is_dead)
        .map(|pull| pull.pr.clone())
        .collect();
    for pr in closed {
        // One that was only to land later is of no concern.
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
            .filter(|tie| tie.first == *pr && tie.is_firm);
        Problem {
            text: format!("{pr} {what}"),
            blocks: dependents.map(|tie| tie.second.clone()).collect(),
        }
    }
}

fn unreadable_links(pull: &Pull) -> impl Iterator<Item = Problem> {
    let lines = links::read(&pull.pr, &pull.body)
        .unreadable
        .into_iter()
        .filter(|_| pull.is_open());
    lines.map(|line| Problem {
        text: format!(
            "{} says `{line}`, which names no pull request; write owner/repo#number",
            pull.pr
        ),
        blocks: vec![pull.pr.clone()],
    })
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
