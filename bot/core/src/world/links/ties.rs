//! What descriptions, stacks and commands say about pairs of pull requests.

use crate::{
    model::{Branch, PrRef, Pull, RepoName, Status},
    record::Request,
    text::links::{self, Link, Relation},
    world::{Fetch, Needs, World},
};

pub(crate) struct Tie {
    pub first: PrRef,
    pub second: PrRef,
    /// Why `first` lands before `second`. `None` if they only go together.
    pub why: Option<String>,
    /// Whether `second` cannot land if `first` never can.
    pub is_firm: bool,
}

impl Tie {
    fn ordered(first: &PrRef, second: &PrRef, why: String) -> Self {
        Self {
            first: first.clone(),
            second: second.clone(),
            why: Some(why),
            is_firm: true,
        }
    }

    fn together(first: &PrRef, second: &PrRef) -> Self {
        Self {
            first: first.clone(),
            second: second.clone(),
            why: None,
            is_firm: false,
        }
    }

    fn stacked(first: &PrRef, second: &PrRef) -> Self {
        Self::ordered(first, second, format!("{second} is stacked on it"))
    }
}

/// All the ties of `pull` that the facts so far show. `needs` gets what would show the rest.
pub(crate) fn of(world: World<'_>, request: &Request, pull: &Pull, needs: &mut Needs) -> Vec<Tie> {
    let own = links::read(&pull.pr, &pull.body)
        .links
        .into_iter()
        .map(|link| (&pull.pr, link));
    let by_others = pull.named_by.iter().flat_map(|(writer, body)| {
        let links = links::read(writer, body).links.into_iter();
        links
            .filter(|link| link.to == pull.pr)
            .map(move |link| (writer, link))
    });
    let mut ties = Vec::new();
    for (writer, link) in own.chain(by_others) {
        ties.extend(
            needs
                .gather(of_link(world, request, writer, &link))
                .flatten(),
        );
    }

    // A pull request from the watched branch to another is nothing to be stacked on.
    let is_stacked = pull.in_native_stack
        || needs.gather(is_trunk(world, &pull.pr.repo, &pull.base)) == Some(false);
    if is_stacked {
        ties.extend(pull.below.iter().map(|below| Tie::stacked(below, &pull.pr)));
        ties.extend(pull.above.iter().map(|above| Tie::stacked(&pull.pr, above)));
    }
    if is_stacked || pull.pr == request.root {
        ties.extend(needs.gather(to_children(world, pull)).into_iter().flatten());
    }

    // What a command tied to it holds for every plan, and again when it has to land a second time.
    let landings = world
        .state
        .landings
        .values()
        .filter(|landing| landing.binds(&pull.pr) || pull.merge().is_some());
    let requests = landings.map(|landing| &landing.request);
    ties.extend(
        requests
            .filter(|other| other.members().any(|it| *it == pull.pr))
            .flat_map(of_request),
    );
    ties
}

pub(crate) fn of_request(request: &Request) -> Vec<Tie> {
    let together: Vec<&PrRef> = [&request.root].into_iter().chain(&request.with).collect();
    let pairs = (together.iter().enumerate()).flat_map(|(index, second)| {
        together[index + 1..]
            .iter()
            .map(|first| Tie::together(first, second))
    });
    let after = request.after.iter().map(|first| {
        Tie::ordered(
            first,
            &request.root,
            "the `land` command says so".to_owned(),
        )
    });
    pairs.chain(after).collect()
}

fn of_link(world: World<'_>, request: &Request, writer: &PrRef, link: &Link) -> Fetch<Option<Tie>> {
    let other = &link.to;
    let says = |what: &str| format!("{writer} {what}");
    Ok(match link.relation {
        Relation::Declared => Some(Tie::ordered(
            other,
            writer,
            says("has a `Depends-On:` line for it"),
        )),
        Relation::Follows => Some(Tie::ordered(
            other,
            writer,
            says("says in its description that it depends on it"),
        )),
        Relation::LooselyFollows if is_history(world, writer, other)? => None,
        Relation::LooselyFollows => Some(Tie {
            is_firm: false,
            ..Tie::ordered(
                other,
                writer,
                says("says in its description that it comes after it"),
            )
        }),
        Relation::Precedes | Relation::Companion
            if !may_hold_up(world, request, writer, other)? =>
        {
            None
        }
        Relation::Precedes => Some(Tie::ordered(
            writer,
            other,
            says("says in its description that it is needed first"),
        )),
        Relation::Companion => Some(Tie::together(other, writer)),
        Relation::Mention => None,
    })
}

/// "Fix the build after #1" tells what happened. It does not ask to wait for #1.
fn is_history(world: World<'_>, writer: &PrRef, other: &PrRef) -> Fetch<bool> {
    let merged = world.pull(other)?.and_then(Pull::merge);
    Ok(merged
        .zip(world.pull(writer)?)
        .is_some_and(|(merge, writer)| merge.at <= writer.created))
}

/// Anyone can open a pull request, and the author of `other` cannot edit it. So it makes `other` wait
/// only while it is alive, and not if its author is known to be a stranger.
fn may_hold_up(world: World<'_>, request: &Request, writer: &PrRef, other: &PrRef) -> Fetch<bool> {
    if request.members().any(|member| member == writer) {
        return Ok(true);
    }
    let (Some(writer), Some(other)) = (world.pull(writer)?, world.pull(other)?) else {
        return Ok(true);
    };
    Ok(writer.status != Status::Closed
        && (writer.author == other.author
            || writer.merge().is_some()
            || links::read(&other.pr, &other.body)
                .links
                .iter()
                .any(|link| link.to == writer.pr && link.relation != Relation::Mention)
            || *world
                .facts
                .can_write
                .get(&(other.pr.repo.clone(), writer.author.clone()))?
                != Some(false)))
}

/// Whether `branch` is the watched one, or the default one of a repository with no policy.
fn is_trunk(world: World<'_>, repo: &RepoName, branch: &str) -> Fetch<bool> {
    Ok(match world.policies.get(repo) {
        Some(policy) => policy.branch == branch,
        None => world.facts.default_branches.get(repo)?.as_deref() == Some(branch),
    })
}

fn to_children(world: World<'_>, pull: &Pull) -> Fetch<Vec<Tie>> {
    let repo = &pull.pr.repo;
    if !pull.is_open()
        || pull.head_repo.as_ref() != Some(repo)
        || is_trunk(world, repo, &pull.head_branch)?
    {
        return Ok(Vec::new());
    }
    let children = world.open_into(&Branch {
        repo: repo.clone(),
        name: pull.head_branch.clone(),
    })?;
    Ok(children
        .iter()
        .map(|child| Tie::stacked(&pull.pr, &child.pr))
        .collect())
}
