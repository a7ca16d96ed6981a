//! Waits for the service's reply to a command, and turns it into text for a terminal.

use std::time::Duration;

use landbot_core::{Span, record::Place};
use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use crate::{
    engine::receipt,
    github::{GitHub, Posted},
};

const BETWEEN_LOOKS: Duration = Duration::from_millis(500);

/// The answer, and whether the command was accepted. `None` if none has come in time.
pub(super) async fn wait_for(
    github: &GitHub,
    place: &Place,
    command: &Posted,
    wait: Span,
) -> Option<(String, bool)> {
    let id = command.command_id();
    let looking = async {
        loop {
            tokio::time::sleep(BETWEEN_LOOKS).await;
            // The command has been given, so a failure to read is only the lack of an answer.
            let comments = github.comments_on(place, Some(command.created_at)).await;
            let mut replies = comments.iter().flatten().filter(|it| it.is_by_a_bot());
            if let Some((answer, is_accepted)) =
                replies.find_map(|it| receipt::read(it.body(), &id))
            {
                return (plain(without_mention(answer)), is_accepted);
            }
        }
    };
    tokio::time::timeout(wait.duration(), looking).await.ok()
}

fn without_mention(answer: &str) -> &str {
    let rest = answer.strip_prefix('@').and_then(|it| it.split_once(' '));
    rest.map_or(answer, |(_, rest)| rest)
}

/// Markdown with no markup but the backticks of code, and with each link's address after its text.
fn plain(markdown: &str) -> String {
    let mut text = String::new();
    let (mut links, mut lists, mut is_code) = (Vec::new(), Vec::new(), false);
    for event in Parser::new(markdown) {
        match event {
            Event::Text(code) if is_code => {
                text.extend(code.lines().map(|it| format!("    {it}\n")))
            }
            Event::Text(words) => text += &words,
            Event::Code(code) => text += &format!("`{code}`"),
            Event::SoftBreak | Event::HardBreak => text.push('\n'),
            Event::Start(Tag::Link { dest_url, .. }) => links.push(dest_url),
            Event::End(TagEnd::Link) => text.extend(links.pop().map(|url| format!(" ({url})"))),
            Event::Start(Tag::List(first)) => lists.push(first),
            Event::Start(Tag::Item) => {
                if !text.is_empty() && !text.ends_with('\n') {
                    text.push('\n');
                }
                text += &"  ".repeat(lists.len().saturating_sub(1));
                match lists.last_mut() {
                    Some(Some(number)) => {
                        text += &format!("{number}. ");
                        *number += 1;
                    }
                    _ => text += "- ",
                }
            }
            Event::End(TagEnd::List(_)) => {
                lists.pop();
                text += if lists.is_empty() { "\n\n" } else { "" };
            }
            Event::Start(Tag::CodeBlock(_)) => is_code = true,
            Event::End(TagEnd::CodeBlock) => {
                is_code = false;
                text.push('\n');
            }
            Event::End(TagEnd::Paragraph | TagEnd::Heading(_)) => text += "\n\n",
            _ => {}
        }
    }
    // The joiner keeps GitHub from reading a mention or a command, and would spoil what is copied from here.
    text.replace(
        |it: char| it == '\u{2060}' || (it.is_control() && it != '\n'),
        "",
    )
}
