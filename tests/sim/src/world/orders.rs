//! The commands that people give, each with what its giver saw.

use landbot_core::{
    PrRef, Span, Time,
    command::{self, CommandMessage, Editor, Via},
    model::Target,
    record::Place,
};

use super::{
    Event, World,
    code::{HOSTILE, Repo},
    hooks::Delivery,
    hub::{Hub, Who, login},
    lab::Builder,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ask {
    Land,
    Cancel,
    /// For so many minutes.
    Hold(u64),
    Release,
    Revert,
    Fixing,
    NotMe,
    Pause,
    Resume,
    Mute(Builder),
    /// Looks like `land`, but is only quoted.
    Nothing,
}

/// How long `fixing` and `not-me` hold a revert.
pub const FIX_WAIT: Span = Span::seconds(10 * 60);
/// How long each `mute` is for.
pub const MUTE: Span = Span::seconds(20 * 60);

impl Ask {
    /// Whether it only keeps landbot from doing something.
    pub fn is_stop(self) -> bool {
        matches!(
            self,
            Self::Cancel | Self::Hold(_) | Self::Fixing | Self::NotMe | Self::Pause
        )
    }

    fn text(self) -> String {
        let words = match self {
            Self::Land => "land".to_owned(),
            Self::Cancel => "cancel".to_owned(),
            Self::Hold(minutes) => format!("hold {minutes}m {}", HOSTILE.replace('`', "")),
            Self::Release => "release".to_owned(),
            Self::Revert => format!("revert because {}", HOSTILE.replace('`', "")),
            Self::Fixing => "fixing".to_owned(),
            Self::NotMe => "not-me ask @everyone".to_owned(),
            Self::Pause => "pause".to_owned(),
            Self::Resume => "resume".to_owned(),
            Self::Mute(builder) => format!("mute {} {MUTE}", builder.name()),
            Self::Nothing => return "> /landbot land\n\n```\n/landbot land\n```".to_owned(),
        };
        format!("/landbot {words}")
    }
}

pub struct Order {
    pub ask: Ask,
    pub on: PrRef,
    pub by: Who,
    pub said: CommandMessage,
    pub saw: Hub,
    /// The names of landbot's comments on the pull request, and of its check run on the head.
    pub read: Vec<String>,
    /// From when landbot can know of it: a comment is listed, or a chat command was acknowledged.
    pub known: Option<Time>,
    /// When the comment is edited, and by whom. The edit leaves the command as it is.
    pub edit: Option<(Time, Editor)>,
    /// landbot was given it as it stood before any edit.
    pub was_given_unedited: bool,
}

impl World {
    pub fn order(&mut self, ask: Ask, on: &PrRef, by: Who) {
        // Within these seconds, nothing shows which of two commands came first.
        let recent = Span::seconds(5).before(self.now);
        if self.orders.last().is_some_and(|it| it.said.at > recent) {
            return;
        }
        let is_chat = self.is_stormy && ask != Ask::Nothing && self.chance(20);
        let (service, via) = if is_chat {
            let user = "1".to_owned();
            ("discord", Via::Discord { user, head: None })
        } else {
            ("github", Via::GitHub)
        };
        let said = CommandMessage {
            edited_by: None,
            id: format!("{service}-{:020}", self.fresh_number()),
            on: Target::Pr(on.clone()),
            by: Some(login(by)),
            at: self.second(),
            text: ask.text(),
            in_review: false,
            via,
        };
        self.log(format!("{by} says {ask:?} on {on}, as {}", said.id));
        let listed = self.now + Span::seconds(self.dice.u64(0..3));
        if is_chat {
            self.at(
                self.now,
                Event::Deliver(Delivery::Chat(said.clone()).into()),
            );
        } else {
            let command = command::parse(&said.text).map(|_| said.clone());
            self.hook_comment(Repo::of(&on.repo), command);
        }
        let head = Place::Check(on.repo.commit(self.hub.prs[on].head()));
        let comments =
            (self.comments.iter()).filter(|it| it.place == Place::from(on) || it.place == head);
        let read = comments.map(|it| it.name().to_owned()).collect();
        let edit = (self.is_stormy && !is_chat && self.chance(15)).then(|| {
            let editor = if self.chance(75) {
                Editor::Author
            } else {
                Editor::Other
            };
            (self.second() + Span::seconds(self.dice.u64(1..40)), editor)
        });
        if let Some((at, editor)) = &edit {
            self.log(format!("{editor:?} will edit that at {at}"));
        }
        self.orders.push(Order {
            ask,
            on: on.clone(),
            by,
            said,
            saw: self.hub.clone(),
            read,
            known: (!is_chat).then_some(listed),
            edit,
            was_given_unedited: false,
        });
    }
}
