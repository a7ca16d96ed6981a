//! The small pieces that every page is made of. maud escapes all that goes into them.

use landbot_core::{CommitRef, PrRef, Span, Time, model::stamp, text::one_line};
use maud::{Markup, html};
use url::Url;

use crate::web::api::Paging;
pub(super) use crate::web::api::Tone;

impl Tone {
    pub(super) fn class(self) -> &'static str {
        match self {
            Self::Green => "green",
            Self::Red => "red",
            Self::Amber => "amber",
            Self::Grey => "grey",
        }
    }

    /// For those who cannot tell the colours apart.
    pub(super) fn sign(self) -> &'static str {
        match self {
            Self::Green => "✓",
            Self::Red => "✕",
            Self::Amber => "!",
            Self::Grey => "?",
        }
    }
}

pub(super) fn badge(tone: Tone, word: &str) -> Markup {
    html! { span.badge.(tone.class()) { (word) } }
}

/// `url`, unless a browser would do anything with it but fetch a page.
pub(super) fn web_address(url: &str) -> Option<Url> {
    let url = Url::parse(url).ok();
    url.filter(|url| matches!(url.scheme(), "http" | "https"))
}

pub(crate) fn link(label: &str, url: &str) -> Markup {
    html! {
        @if let Some(url) = web_address(url) {
            a href=(url) { (one_line(label)) }
        } @else {
            (one_line(label))
        }
    }
}

/// Plain text whose only markup is code between backticks.
pub(crate) fn prose(text: &str) -> Markup {
    with_code(text, |words| html! { (words) })
}

fn with_code(text: &str, plain: impl Fn(&str) -> Markup) -> Markup {
    const LONGEST: usize = 1000;
    let text = match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    };
    html! {
        @for (index, part) in text.split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (plain(part)) }
        }
    }
}

pub(super) fn moment(at: Time) -> Markup {
    html! { time datetime=(at.to_rfc3339()) { (stamp(at)) } }
}

/// A titled box, with a note or a link in its corner.
pub(super) fn card(id: &str, title: &str, corner: Markup, body: Markup) -> Markup {
    html! {
        section.card id=(id) {
            header { h2 { (title) } small { (corner) } }
            (body)
        }
    }
}

/// The first `most` of `items` as rows, and a line for the rest or for there being none.
pub(super) fn rows<T>(items: &[T], most: usize, none: &str, row: impl Fn(&T) -> Markup) -> Markup {
    html! {
        ul.rows {
            @for item in items.iter().take(most) { li.tight { (row(item)) } }
            @if items.is_empty() { li.faint { (none) } }
            @if items.len() > most { li.faint { "and " (items.len() - most) " more" } }
        }
    }
}

pub(super) fn pager(Paging { page, pages }: Paging) -> Markup {
    html! {
        @if pages > 1 {
            nav.pager aria-label="Pages" {
                span.faint { "Page " (page) " of " (pages) }
                @if page > 1 { a rel="prev" href={ "?page=" (page - 1) } { "Previous" } }
                @if page < pages { a rel="next" href={ "?page=" (page + 1) } { "Next" } }
            }
        }
    }
}

/// What a page needs to link to GitHub and to say how long ago.
pub(super) struct Site {
    github: String,
    pub now: Time,
}

impl Site {
    pub(super) fn new(git_url: &Url, now: Time) -> Self {
        let origin = git_url.origin().ascii_serialization();
        let github = format!("{origin}{}", git_url.path().trim_end_matches('/'));
        Self { github, now }
    }

    /// One of landbot's own sentences, with each pull request in it as a link.
    pub(super) fn sentence(&self, text: &str) -> Markup {
        with_code(text, |words| {
            html! {
                @for word in words.split_inclusive([' ', '(', ')', ',', ';', ':']) {
                    @let name = word.trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
                    @match name.parse::<PrRef>() {
                        Ok(pr) if pr.to_string() == name => { (self.pr(&pr)) (word[name.len()..]) }
                        _ => (word),
                    }
                }
            }
        })
    }

    pub(super) fn pr(&self, pr: &PrRef) -> Markup {
        let url = format!("{}/{}/pull/{}", self.github, pr.repo, pr.number);
        link(&format!("{}#{}", pr.repo.name(), pr.number), &url)
    }

    pub(super) fn commit_url(&self, commit: &CommitRef) -> String {
        format!("{}/{}/commit/{}", self.github, commit.repo, commit.sha)
    }

    pub(super) fn commit(&self, commit: &CommitRef) -> Markup {
        let label = format!("{}@{:.8}", commit.repo.name(), commit.sha.as_str());
        link(&label, &self.commit_url(commit))
    }

    pub(super) fn ago(&self, at: Time) -> Markup {
        html! {
            time datetime=(at.to_rfc3339()) title=(stamp(at)) {
                (Span::between(at, self.now).rough()) " ago"
            }
        }
    }
}
