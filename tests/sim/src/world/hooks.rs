//! Webhooks on their way to landbot: late, out of order, twice, or never.

use landbot::store::Hint;
use landbot_core::{PrRef, Sha, Time, command::CommandMessage};

use super::{Event, World, code::Repo};

#[derive(Clone)]
pub enum Delivery {
    Webhook {
        id: String,
        hint: Hint,
        command: Option<CommandMessage>,
    },
    /// No poll makes up for this one, and its sender learns whether it was taken.
    Chat(CommandMessage),
}

fn hint(event: &str, repo: Repo) -> Hint {
    Hint {
        event: event.to_owned(),
        repo: repo.name(),
        pull: None,
        commit: None,
        branch: None,
        failed: None,
        is_private: false,
    }
}

impl World {
    pub(super) fn hook_push(&mut self, repo: Repo) {
        let mut hint = hint("push", repo);
        hint.branch = Some("main".to_owned());
        self.hook(hint, None);
    }

    pub(super) fn hook_pr(&mut self, event: &str, pr: &PrRef) {
        let mut hint = hint(event, Repo::of(&pr.repo));
        hint.pull = Some(pr.number);
        self.hook(hint, None);
    }

    pub(super) fn hook_status(&mut self, commit: Sha, failed: Option<&str>) {
        let mut hint = hint("status", self.commits[&commit].repo);
        (hint.commit, hint.failed) = (Some(commit), failed.map(str::to_owned));
        self.hook(hint, None);
    }

    pub(super) fn hook_comment(&mut self, repo: Repo, command: Option<CommandMessage>) {
        self.hook(hint("issue_comment", repo), command);
    }

    fn hook(&mut self, hint: Hint, command: Option<CommandMessage>) {
        // Once the storm is over, polls alone must do.
        if !self.is_stormy || self.chance(self.setup.webhooks_lost) {
            return self.count("webhooks lost");
        }
        let id = format!("delivery-{}", self.fresh_number());
        let is_urgent = command.is_some();
        let delivery = Delivery::Webhook { id, hint, command };
        // In bunches, because each turn of the engine takes real time.
        let bunch = if is_urgent { 1 } else { self.setup.bunch };
        let next = (self.now.timestamp() / bunch + 1) * bunch;
        let at = |second| Time::from_timestamp(second, 0).expect("a time in range");
        if self.chance(if is_urgent { 40 } else { 10 }) {
            self.count("webhooks repeated");
            let again = next + self.setup.bunch * self.dice.i64(0..4);
            self.at(at(again), Event::Deliver(delivery.clone().into()));
        }
        self.at(at(next), Event::Deliver(delivery.into()));
    }
}
