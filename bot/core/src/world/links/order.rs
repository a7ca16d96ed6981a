//! Puts related pull requests in landing order: by what they state, then by the policies.

use std::collections::BTreeSet;

use crate::{
    model::{PrRef, Pull},
    policy::{Order, Soak},
    record::Problem,
    text::list,
    world::{World, links::discover::Related},
};

pub(crate) struct Node<'a> {
    pub pull: &'a Pull,
    pub replaces: Vec<PrRef>,
}

pub(crate) struct Edge<'a> {
    pub first: PrRef,
    pub second: PrRef,
    pub why: String,
    pub soak: Option<&'a Soak>,
}

pub(crate) struct Ordered<'a> {
    pub nodes: Vec<Node<'a>>,
    pub edges: Vec<Edge<'a>>,
    pub problems: Vec<Problem>,
}

pub(crate) fn order<'a>(world: World<'a>, related: &Related<'a>, root: &PrRef) -> Ordered<'a> {
    let stand_in = |pr: &PrRef| {
        let reapply = world.state.stand_in(pr);
        if related.pulls.contains_key(reapply) {
            reapply.clone()
        } else {
            pr.clone()
        }
    };
    let nodes: Vec<Node<'a>> = (related.pulls.iter())
        .filter(|(pr, _)| stand_in(pr) == **pr)
        .map(|(pr, pull)| {
            let replaces = related
                .pulls
                .keys()
                .filter(|other| *other != pr && stand_in(other) == *pr);
            Node {
                pull,
                replaces: replaces.cloned().collect(),
            }
        })
        .collect();

    let mut stated: Vec<Edge<'a>> = Vec::new();
    let mut pairs = BTreeSet::new();
    for tie in &related.ties {
        let (first, second) = (stand_in(&tie.first), stand_in(&tie.second));
        if first == second
            || !related.pulls.contains_key(&first)
            || !related.pulls.contains_key(&second)
        {
            continue;
        }
        pairs.insert((
            first.clone().min(second.clone()),
            first.clone().max(second.clone()),
        ));
        if let Some(why) = &tie.why
            && !stated
                .iter()
                .any(|edge| edge.first == first && edge.second == second)
        {
            stated.push(Edge {
                first,
                second,
                why: why.clone(),
                soak: None,
            });
        }
    }

    let mut problems = related.problems.clone();
    let mut ruled = Vec::new();
    for (a, b) in &pairs {
        if let Some(cut) = may_hide_a_rule(world, related.pulls[a], related.pulls[b])
            && !leads_to(&stated, a, b)
            && !leads_to(&stated, b, a)
        {
            problems.push(Problem {
                text: format!("{cut} changes more files than GitHub lists, so I cannot tell which order rules apply; add a `Depends-On:` line to the one that lands second"),
                blocks: vec![a.clone(), b.clone()],
            });
        }
        let mut rules = rules_for(world, related.pulls[a], related.pulls[b]);
        let (overruled, kept): (Vec<_>, Vec<_>) = rules
            .drain(..)
            .partition(|rule| leads_to(&stated, &rule.second, &rule.first));
        if let Some(rule) = overruled.first() {
            let direct = stated
                .iter()
                .position(|edge| edge.first == rule.second && edge.second == rule.first);
            let note = format!("this overrides the default order: {}", rule.why);
            match direct {
                Some(index) => stated[index].why.push_str(&format!("; {note}")),
                None => ruled.push(Edge {
                    first: rule.second.clone(),
                    second: rule.first.clone(),
                    why: note,
                    soak: None,
                }),
            }
        }
        if let Some(against) = kept.iter().find(|rule| rule.first != kept[0].first) {
            let text = format!(
                "the rules contradict each other: {}, but {}; add a `Depends-On:` line to the one that lands second",
                kept[0].why, against.why
            );
            problems.push(Problem {
                text,
                blocks: vec![a.clone(), b.clone()],
            });
        } else {
            ruled.extend(kept);
        }
    }
    stated.extend(ruled);
    sorted(nodes, stated, problems, &stand_in(root))
}

/// Whichever of two pull requests has a cut list of paths that may hide one which an order rule is for.
fn may_hide_a_rule<'p>(world: World<'_>, a: &'p Pull, b: &'p Pull) -> Option<&'p PrRef> {
    let mut cut = [(a, b), (b, a)]
        .into_iter()
        .filter(|(this, _)| this.has_more_paths);
    let found = cut.find(|(this, other)| {
        world.policy(&this.pr.repo).order.iter().any(|rule| {
            [&rule.after, &rule.before]
                .into_iter()
                .flatten()
                .any(|repo| *repo == other.pr.repo)
                && !rule.paths.is_empty()
                && rule.paths.first_match(&this.paths).is_none()
        })
    });
    found.map(|(this, _)| &this.pr)
}

/// The order rules of either side's policy that apply to two pull requests.
fn rules_for<'a>(world: World<'a>, a: &Pull, b: &Pull) -> Vec<Edge<'a>> {
    let rules_of = |this: &Pull| {
        world
            .policies
            .get(&this.pr.repo)
            .into_iter()
            .flat_map(|policy| &policy.order)
    };
    let edge = |rule: &'a Order, this: &Pull, other: &Pull, changes: String| {
        let (first, second, word) = match Some(&other.pr.repo) {
            repo if repo == rule.after.as_ref() => (other, this, "after"),
            repo if repo == rule.before.as_ref() => (this, other, "before"),
            _ => return None,
        };
        let why = format!(
            "the policy of {} lands {changes} {word} {}",
            this.pr.repo, other.pr.repo
        );
        Some(Edge {
            first: first.pr.clone(),
            second: second.pr.clone(),
            why,
            soak: rule.soak.as_ref(),
        })
    };
    let candidates = || {
        [(a, b), (b, a)]
            .into_iter()
            .flat_map(|(this, other)| rules_of(this).map(move |rule| (rule, this, other)))
    };
    let by_path: Vec<Edge<'a>> = candidates()
        .filter_map(|(rule, this, other)| {
            edge(
                rule,
                this,
                other,
                format!("`{}`", rule.paths.first_match(&this.paths)?),
            )
        })
        .collect();
    let is_fallback = by_path.is_empty();
    // The paths that GitHub does not list may match, and the soak of that rule must not be lost.
    let may_apply = |rule: &Order, this: &Pull| match rule.paths.is_empty() {
        true => is_fallback,
        false => this.has_more_paths && rule.paths.first_match(&this.paths).is_none(),
    };
    let others = candidates().filter(|(rule, this, _)| may_apply(rule, this));
    let others =
        others.filter_map(|(rule, this, other)| edge(rule, this, other, "its changes".to_owned()));
    by_path.into_iter().chain(others).collect()
}

/// Whether `to` must land after `from`, however indirectly.
pub(crate) fn leads_to(edges: &[Edge<'_>], from: &PrRef, to: &PrRef) -> bool {
    let mut reached = BTreeSet::new();
    let mut frontier = vec![from];
    while let Some(pr) = frontier.pop() {
        frontier.extend(
            edges
                .iter()
                .filter(|edge| edge.first == *pr && reached.insert(&edge.second))
                .map(|edge| &edge.second),
        );
    }
    reached.contains(to)
}

fn sorted<'a>(
    mut left: Vec<Node<'a>>,
    edges: Vec<Edge<'a>>,
    mut problems: Vec<Problem>,
    root: &PrRef,
) -> Ordered<'a> {
    let in_cycle: Vec<PrRef> = left
        .iter()
        .map(|node| node.pull.pr.clone())
        .filter(|pr| leads_to(&edges, pr, pr))
        .collect();
    if !in_cycle.is_empty() {
        let links = edges
            .iter()
            .filter(|edge| leads_to(&edges, &edge.second, &edge.first));
        let links: Vec<String> = links
            .map(|edge| format!("{} is first because {}", edge.first, edge.why))
            .collect();
        let text = format!(
            "{} form a cycle: {}; remove one of these links",
            list(&in_cycle),
            links.join("; ")
        );
        problems.push(Problem {
            text,
            blocks: in_cycle,
        });
    }
    // Among steps that nothing orders, what has landed comes first and the one asked about last.
    left.sort_by_key(|node| (node.pull.is_open(), node.pull.pr == *root));
    let mut nodes = Vec::new();
    while !left.is_empty() {
        let is_next = |node: &Node<'a>| {
            let pr = &node.pull.pr;
            let mut earlier = edges
                .iter()
                .filter(|edge| edge.second == *pr && !leads_to(&edges, pr, &edge.first));
            earlier.all(|edge| left.iter().all(|other| other.pull.pr != edge.first))
        };
        nodes.push(left.remove(left.iter().position(is_next).unwrap_or(0)));
    }
    Ordered {
        nodes,
        edges,
        problems,
    }
}
