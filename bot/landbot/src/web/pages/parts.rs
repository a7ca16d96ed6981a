//! The small pieces that every page is made of. maud escapes all that goes into them.

use landbot_core::{
    CommitRef, PrRef, RepoName, Sha, Span, Time,
    model::stamp,
    record::{CommitSummary, Grade, IncidentKind, Tally},
    text::one_line,
};
use maud::{Markup, html};
use url::Url;

pub(super) use crate::web::api::Tone;

impl Tone {
    pub(crate) fn class(self) -> &'static str {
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

impl From<Grade> for Tone {
    fn from(grade: Grade) -> Self {
        match grade {
            Grade::Right => Self::Green,
            Grade::Wrong => Self::Red,
            Grade::Missed => Self::Amber,
            Grade::Unknown => Self::Grey,
        }
    }
}

/// How often landbot was right, for each kind. With `list`, each number links to its incidents there.
pub(crate) fn grade_table(parts: [(IncidentKind, &Tally); 2], list: Option<&str>) -> Markup {
    html! {
        table.record {
            thead { tr {
                td {}
                @for (grade, _) in Tally::default().grades() { th scope="col" { (badge(grade.into(), &grade.to_string())) } }
            } }
            tbody {
                @for (kind, tally) in parts {
                    tr {
                        th scope="row" { (kind.heading()) }
                        @for (grade, number) in tally.grades() {
                            td {
                                @if let Some(list) = list.filter(|_| number > 0) {
                                    a href={ (list) "?grade=" (grade) "&kind=" (kind) } { (number) }
                                } @else { (number) }
                            }
                        }
                    }
                }
            }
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
            @if items.is_empty() { li.faint { (prose(none)) } }
            @if items.len() > most { li.faint { "and " (items.len() - most) " more" } }
        }
    }
}

fn repo_url(git_url: &Url, repo: &RepoName) -> String {
    let origin = git_url.origin().ascii_serialization();
    format!("{origin}{}/{repo}", git_url.path().trim_end_matches('/'))
}

pub(in crate::web) fn commit_url(git_url: &Url, commit: &CommitRef) -> String {
    format!("{}/commit/{}", repo_url(git_url, &commit.repo), commit.sha)
}

/// What a page needs to link to GitHub, to describe a commit, and to say how long ago.
pub(crate) struct Site {
    git_url: Url,
    pub(super) now: Time,
    commits: Vec<CommitSummary>,
    /// The way from this page to the front page, if it is served with the others.
    pub(super) root: Option<String>,
}

impl Site {
    pub(crate) fn new(git_url: &Url, now: Time, commits: Vec<CommitSummary>) -> Self {
        let git_url = git_url.clone();
        Self {
            git_url,
            now,
            commits,
            root: None,
        }
    }

    /// Adds the commits of records that are over.
    pub(super) fn learn(&mut self, commits: &[CommitSummary]) {
        self.commits.extend_from_slice(commits);
    }

    /// One of landbot's own sentences, with each pull request, commit and incident in it as a link.
    pub(crate) fn sentence(&self, text: &str) -> Markup {
        with_code(text, |words| {
            html! {
                @for word in words.split_inclusive([' ', '(', ')', ',', ';', ':']) {
                    @let name = word.trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
                    @if let Some(link) = self.reference(name) { (link) (word[name.len()..]) } @else { (word) }
                }
            }
        })
    }

    /// What `owner/name#1`, `owner/name@HASH`, the hash of a known commit or an incident's id refers to.
    fn reference(&self, name: &str) -> Option<Markup> {
        let is_number = |it: &str| it.bytes().all(|it| it.is_ascii_digit());
        if let Some((day, number)) = name.split_once('-')
            && day.len() == 8
            && is_number(day)
            && is_number(number)
        {
            return Some(html! { a href={ (self.root.as_ref()?) "incidents/" (name) } { (name) } });
        }
        if name.contains('#') {
            let pr = name
                .parse::<PrRef>()
                .ok()
                .filter(|pr| pr.to_string() == name)?;
            return Some(self.pr(&pr));
        }
        let (repo, hash) = name
            .split_once('@')
            .map_or((None, name), |(repo, hash)| (Some(repo), hash));
        if hash.len() < 12 || !hash.bytes().all(|it| it.is_ascii_hexdigit()) {
            return None;
        }
        let known = self.commits.iter().map(|it| &it.commit).find(|it| {
            it.sha.as_str().starts_with(hash) && repo.is_none_or(|repo| repo == it.repo.as_str())
        });
        Some(match known {
            Some(commit) => self.commit(commit),
            None => self.hash_link(&repo?.parse().ok()?, hash),
        })
    }

    pub(super) fn pr(&self, pr: &PrRef) -> Markup {
        let url = format!("{}/pull/{}", repo_url(&self.git_url, &pr.repo), pr.number);
        link(&format!("{}#{}", pr.repo.name(), pr.number), &url)
    }

    pub(super) fn commit_url(&self, commit: &CommitRef) -> String {
        commit_url(&self.git_url, commit)
    }

    fn hash_link(&self, repo: &RepoName, hash: &str) -> Markup {
        let url = format!("{}/commit/{hash}", repo_url(&self.git_url, repo));
        link(&format!("{}@{hash:.8}", repo.name()), &url)
    }

    /// A link to a commit, and its title and author if they are known.
    pub(crate) fn commit(&self, commit: &CommitRef) -> Markup {
        let known = self.commits.iter().find(|it| it.commit == *commit);
        self.described(commit, known)
    }

    pub(super) fn described(&self, commit: &CommitRef, known: Option<&CommitSummary>) -> Markup {
        html! {
            span.commit {
                (self.hash_link(&commit.repo, commit.sha.as_str()))
                @if let Some(it) = known {
                    @if !it.title.is_empty() { " “" (it.title) "”" }
                    @if !it.author.is_empty() { " " span.faint { "by " (it.author) } }
                }
            }
        }
    }

    /// GitHub's list of the commits after `good`, up to `bad`.
    pub(super) fn compare(&self, repo: &RepoName, good: &Sha, bad: &Sha) -> Markup {
        let label = format!("{}@{:.8}...{:.8}", repo.name(), good.as_str(), bad.as_str());
        link(
            &label,
            &format!("{}/compare/{good}...{bad}", repo_url(&self.git_url, repo)),
        )
    }

    pub(super) fn ago(&self, at: Time) -> Markup {
        html! {
            time datetime=(at.to_rfc3339()) title=(stamp(at)) {
                (Span::between(at, self.now).rough()) " ago"
            }
        }
    }
}
