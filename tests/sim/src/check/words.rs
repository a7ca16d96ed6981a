//! What people's commands forbid and allow.

use landbot_core::{PrRef, Sha, Span, Time, command::Editor, model::Status};

use super::{Judged, require};
use crate::world::{
    World,
    code::Repo,
    hub::{COMMITTERS, LANDBOT, MAINTAINER, Pr, login},
    lab::{Builder, Run},
    orders::{Ask, FIX_WAIT, MUTE, Order},
};

impl Order {
    /// landbot puts its check run on a head when it queues it.
    pub(super) fn saw_it_queued(&self) -> bool {
        self.read.iter().any(|name| name == "plan")
    }

    /// Whether landbot had said that the change is to blame, and had not taken that back.
    fn saw_it_blamed(&self, world: &World, culprit: &Sha) -> bool {
        let errors = self.saw.errors(&world.commits);
        let mut reverts = self
            .saw
            .prs
            .values()
            .filter(|pr| pr.undoes.contains(culprit));
        self.read.iter().any(|name| name.starts_with("blamed:"))
            && world.errors_of(culprit).any(|it| errors.contains(it))
            && reverts.all(Pr::is_open)
    }

    /// An edit leaves a stop in force, unless someone else made it. It may undo any other command.
    pub(super) fn outlasts_edits(&self) -> bool {
        self.edit
            .is_none_or(|(_, by)| by == Editor::Author && self.ask.is_stop())
    }

    /// Whether this may have been applied after `other`.
    pub(super) fn may_follow(&self, other: &Self) -> bool {
        self.said.id != other.said.id && self.known >= Some(other.said.at)
    }

    /// Whether this is a `land` that takes in `pr`.
    pub(super) fn lands(&self, pr: &PrRef) -> bool {
        self.ask == Ask::Land
            && (self.on == *pr || self.saw.prs[&self.on].needs.as_ref() == Some(pr))
    }
}

impl Pr {
    pub(super) fn opened(&self, _: &World) -> Option<Time> {
        Some(self.pushes[0].at)
    }

    pub(super) fn merged_unasked(&self, world: &World) -> Option<Time> {
        let Status::Merged(merge) = &self.status else {
            return None;
        };
        let is_asked = world.allowing().any(|it| it.lands(&self.pr));
        (merge.by == Some(login(LANDBOT)) && !is_asked).then_some(merge.at)
    }
}

impl World {
    /// The commands that landbot must have read, from people whose word always counts.
    pub(super) fn binding(&self) -> impl Iterator<Item = &Order> {
        self.orders.iter().filter(|it| {
            it.known.is_some_and(|known| known <= self.look_began)
                && it.outlasts_edits()
                && (COMMITTERS.contains(&it.by)
                    || (it.ask == Ask::Cancel && it.saw.prs[&it.on].author == it.by))
        })
    }

    /// The commands that landbot may have read and obeyed.
    pub(super) fn allowing(&self) -> impl Iterator<Item = &Order> {
        let orders = self.orders.iter();
        orders.filter(|it| {
            it.known.is_some()
                && it.saw.can_write(it.by)
                && (it.was_given_unedited || it.outlasts_edits())
        })
    }

    /// `/landbot revert` is for a change in its latest form, which edits the same lines.
    pub(super) fn asks_to_revert<'a>(&'a self, sha: &'a Sha) -> impl Iterator<Item = &'a Order> {
        let lines = |sha| self.commits.edits(sha).into_iter().map(|it| it.at);
        self.allowing().filter(move |order| {
            let pr = &self.hub.prs[&order.on];
            order.ask == Ask::Revert
                && pr.repo == self.commits[sha].repo
                && pr.landed.iter().any(|landed| {
                    landed == sha || lines(landed).any(|at| lines(sha).any(|it| it == at))
                })
        })
    }

    /// Whether landbot opened `revert` after a `/landbot revert` that no later commit can have overtaken.
    pub(super) fn was_asked_for(&self, revert: &Pr) -> bool {
        let opened = revert.pushes[0].at;
        let mut orders = revert
            .undoes
            .iter()
            .flat_map(|sha| self.asks_to_revert(sha));
        orders.any(|it| {
            let is_latest = |sha: &Sha| {
                self.hub.change_of(sha).contains(it.saw.tip(revert.repo))
                    && it.saw.tip(revert.repo) == &revert.pushes[0].before
            };
            it.edit.is_none()
                && it.said.at + Span::seconds(5) < opened
                && revert.undoes.iter().any(is_latest)
        })
    }

    /// A word on a change and one on its revert count as the same.
    fn is_same_matter(&self, one: &PrRef, other: &PrRef) -> bool {
        let names = |revert: &PrRef, change: &PrRef| {
            let revert = &self.hub.prs[revert];
            let is_named =
                |sha: &Sha| revert.undoes.contains(sha) || revert.body.contains(sha.as_str());
            self.hub.prs[change].landed.iter().any(is_named)
        };
        one == other || names(one, other) || names(other, one)
    }

    fn still_holds(&self, hold: &Order, span: Span) -> bool {
        let replaces = |it: &Order| match it.ask {
            Ask::Hold(_) => it.on == hold.on,
            Ask::Release => self.is_same_matter(&it.on, &hold.on),
            _ => false,
        };
        self.now < hold.said.at + span
            && !self
                .allowing()
                .any(|it| replaces(it) && it.may_follow(hold))
    }

    /// The first `fixing` and the first `not-me` on a change that stands blamed each hold its revert.
    pub(super) fn check_no_plea(&self, culprit: &Sha) -> Judged {
        let pr = self.hub.pr_of(culprit).map(|it| &it.pr);
        let pleas = self.binding().filter(|it| {
            Some(&it.on) == pr
                && matches!(it.ask, Ask::Fixing | Ask::NotMe)
                && it.saw_it_blamed(self, culprit)
        });
        for plea in pleas {
            let is_repeat = self.orders.iter().any(|it| {
                it.ask == plea.ask && self.is_same_matter(&it.on, &plea.on) && plea.may_follow(it)
            });
            require!(
                is_repeat || !self.still_holds(plea, FIX_WAIT),
                "it went ahead despite {:?} on {}",
                plea.ask,
                plea.on
            );
        }
        Ok(())
    }

    /// Whether landbot may have ignored a build because of a mute.
    pub(super) fn may_be_muted(&self, run: &Run) -> bool {
        let covers = |it: &Order| (it.said.at..it.said.at + MUTE).contains(&run.finished);
        self.allowing()
            .any(|it| it.ask == Ask::Mute(run.builder) && covers(it))
    }

    /// A mute also casts doubt on the builds that led to it.
    pub(super) fn is_doubted(&self, run: &Run) -> bool {
        (self.allowing())
            .any(|it| it.ask == Ask::Mute(run.builder) && run.finished < it.said.at + MUTE)
    }

    pub(super) fn is_muted(&self, builder: Builder) -> bool {
        self.binding().any(|it| {
            it.ask == Ask::Mute(builder)
                && it.by == MAINTAINER
                && it.on.repo == Repo::App.name()
                && self.now < it.said.at + MUTE
        })
    }

    /// How many reverts landbot has opened, or merged, of its own accord in the last day.
    pub(super) fn unasked(&self, when: fn(&Pr, &Self) -> Option<Time>, repo: Repo) -> usize {
        let prs = self.hub.prs.values();
        let unasked = prs.filter(|pr| {
            let is_asked = |sha| self.asks_to_revert(sha).next().is_some();
            pr.repo == repo && pr.is_landbots_revert() && !pr.undoes.iter().any(is_asked)
        });
        let times = unasked.filter_map(|pr| when(pr, self));
        times.filter(|at| *at + Span::hours(24) > self.now).count()
    }

    pub(super) fn check_not_held(&self, pr: &PrRef) -> Judged {
        for hold in self.binding().filter(|it| it.on == *pr) {
            let Ask::Hold(minutes) = hold.ask else {
                continue;
            };
            require!(
                !self.still_holds(hold, Span::seconds(60 * minutes)),
                "it went ahead while {} held {pr}",
                hold.by
            );
        }
        Ok(())
    }

    pub(super) fn check_not_paused(&self, repo: Repo) -> Judged {
        let says =
            |it: &Order, ask| it.ask == ask && it.by == MAINTAINER && it.on.repo == repo.name();
        for pause in self.binding().filter(|it| says(it, Ask::Pause)) {
            require!(
                (self.allowing()).any(|it| says(it, Ask::Resume) && it.may_follow(pause)),
                "it went ahead while {repo:?} was paused"
            );
        }
        Ok(())
    }
}
