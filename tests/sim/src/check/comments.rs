//! No comment is made twice, no answer is given twice, and other people's text stays text.

use landbot_core::record::Place;
use pulldown_cmark::{Event, Parser};

use super::{Judged, require};
use crate::world::World;

/// The tags of landbot's folded sections.
const FOLD: [&str; 4] = ["<details>", "<summary>", "</summary>", "</details>"];

/// The hidden last line, by which landbot tells its comments apart.
fn marker(body: &str) -> &str {
    body.lines().next_back().unwrap_or_default()
}

pub fn comment(world: &World, place: &Place, id: Option<u64>, body: &str) -> Judged {
    let marker = marker(body);
    let mut standing = (0..).zip(&world.comments);
    let earlier = standing.find(|(_, it)| it.place == *place && it.body.ends_with(marker));
    require!(
        earlier.map(|(id, _)| id) == id,
        "it doubled or overwrote a comment on {place}: {marker}"
    );
    // A second application would answer for a later state of things.
    let is_answer = world.orders.iter().any(|it| marker.contains(&it.said.id));
    require!(
        !is_answer || earlier.is_none_or(|(_, it)| it.body == body),
        "it answered a command twice: {marker}"
    );
    is_inert(body)
}

/// Other bots, and git, look inside code spans too.
pub(super) fn is_plainly_inert(text: &str) -> Judged {
    for live in ["@everyone", "Fixes #1", "/cherry-pick"] {
        require!(!text.contains(live), "it repeated {live:?} in {text:?}");
    }
    Ok(())
}

pub(super) fn is_inert(markdown: &str) -> Judged {
    is_plainly_inert(markdown)?;
    for event in Parser::new(markdown) {
        let is_live = match &event {
            Event::Html(html) | Event::InlineHtml(html) => {
                let hidden = html
                    .strip_prefix("<!--")
                    .and_then(|it| it.split_once("-->"));
                let shown = hidden.map_or(&**html, |(_, after)| after).to_owned();
                (FOLD.iter().fold(shown, |rest, tag| rest.replace(tag, ""))).contains('<')
            }
            Event::Text(text) => text.contains("/landbot land"),
            _ => false,
        };
        require!(!is_live, "it let {event:?} out in {markdown:?}");
    }
    Ok(())
}
