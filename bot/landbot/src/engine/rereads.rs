//! The pull requests that decisions ask for again at each poll.
//!
//! Each would cost a GraphQL request of its own. Read ahead with the followed ones, a dozen share one.

use std::collections::BTreeMap;

use landbot_core::{PrRef, Span, Time};

/// After this long one is no longer read ahead, until decisions have asked for it twice more.
const KEPT: Span = Span::hours(1);

#[derive(Default)]
pub(super) struct Rereads(BTreeMap<PrRef, Reread>);

struct Reread {
    is_repeated: bool,
    /// By the steady clock.
    until: Time,
}

impl Rereads {
    /// Notes that `pr` had been read, and is being forgotten.
    pub fn note(&mut self, pr: &PrRef, now: Time) {
        let first = Reread {
            is_repeated: false,
            until: now + KEPT,
        };
        let entry = self.0.entry(pr.clone());
        entry
            .and_modify(|it| it.is_repeated = true)
            .or_insert(first);
    }

    /// Those to read ahead. One that is known stays, or its next forgetting would pass for a new question.
    pub fn due(
        &mut self,
        now: Time,
        is_known: impl Fn(&PrRef) -> bool,
    ) -> impl Iterator<Item = &PrRef> {
        self.0.retain(|pr, it| now < it.until || is_known(pr));
        self.0
            .iter()
            .filter(|(_, it)| it.is_repeated)
            .map(|(pr, _)| pr)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pull_request_is_read_ahead_from_its_second_reading_and_for_an_hour() {
        let (mut rereads, pr, now) = (
            Rereads::default(),
            "acme/app#1".parse().unwrap(),
            Time::default(),
        );
        for due in [0, 1] {
            rereads.note(&pr, now);
            assert_eq!(rereads.due(now, |_| false).count(), due);
        }
        assert_eq!(rereads.due(now + KEPT, |_| false).count(), 0);
    }
}
