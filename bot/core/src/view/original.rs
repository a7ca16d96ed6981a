//! What a reapply keeps of the change that it brings back: its description, and the credit for it.

use crate::{
    model::{Commit, Pull, Sha},
    revert::step::ReversalStep,
    text::{
        message::{self, Message},
        spelling,
    },
    world::{Fetch, World},
};

pub(super) struct Original {
    pub description: String,
    /// As `Name <address>`.
    pub author: Option<String>,
    /// All its authors and sign-offs. GitHub gives a squash to whoever opened the pull request, which for
    /// a reapply is landbot, so the author is among the co-authors.
    pub credits: Message,
}

impl Original {
    /// `landed` are its commits on the branch, newest first.
    pub fn of(step: &ReversalStep<'_>, landed: &[Sha]) -> Fetch<Self> {
        let (world, reversal) = (step.world, &step.reversal);
        let mainline = world.mainline(&reversal.commit.repo)?;
        let (mut authors, mut messages) = (Vec::new(), Vec::new());
        for commit in landed.iter().rev().filter_map(|sha| mainline.get(sha)) {
            let pull = step
                .pull
                .filter(|_| reversal.includes(&reversal.commit.repo.commit(&commit.sha)));
            match pull.filter(|_| commit.is_merge) {
                // Its author only merged it, and the work is in the commits beneath.
                Some(pull) => {
                    let beneath = world.facts.pull_commits.get(&pull.pr)?;
                    for it in beneath.iter().filter(|it| !it.is_merge()) {
                        authors.push(&it.author);
                        messages.push(&it.message);
                    }
                }
                None => authors.push(&commit.author),
            }
            messages.push(&commit.message);
        }
        authors.retain(|author| !author.contains("[bot]"));
        let mut credits = Message::default();
        authors.iter().for_each(|it| credits.add_co_author(it));
        messages.iter().for_each(|it| credits.inherit(it));
        let description = description(world, step.pull, mainline.get(&reversal.commit.sha))?;
        let description = message::without_unquoted_skip_ci(&message::without_hidden(description));
        credits.inherit(&description);
        Ok(Self {
            description: Message::of(&description).text,
            author: authors.first().map(|author| (*author).clone()),
            credits,
        })
    }

    /// The body of the message for a commit that has [`Self::author`] for its author.
    pub fn for_own_commit(&mut self) -> String {
        if let Some(author) = &self.author {
            self.credits.drop_co_author(author);
        }
        self.credits.to_string()
    }
}

/// A squash has the description as it was merged. Any other commit of a pull request has only a part of it.
fn description<'a>(
    world: World<'a>,
    pull: Option<&'a Pull>,
    commit: Option<&'a Commit>,
) -> Fetch<&'a str> {
    // A draft of landbot's that was reverted in its turn only quotes the first description.
    let earlier = |pull: &&'a Pull| {
        let original = world.state.reapplied_by(&pull.pr).next();
        let original = original.filter(|_| pull.author.is_bot())?.pr.as_ref()?;
        Some(world.pull(original))
    };
    let mut first = pull;
    for _ in 0..world.state.reversals.len() {
        match first.as_ref().and_then(earlier) {
            Some(original) => first = original?,
            None => break,
        }
    }
    let (title, body) = commit.map_or(("", ""), |it| {
        it.message.split_once('\n').unwrap_or((&it.message, ""))
    });
    Ok(match first {
        Some(it) if spelling::split_number(title).1 == Some(it.pr.number) => body,
        Some(it) if !it.body.trim().is_empty() || first != pull => &it.body,
        _ => body,
    })
}
