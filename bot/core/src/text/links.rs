//! The other pull requests that a description names, and what it says about them.

mod label;
mod lines;

use std::sync::LazyLock;

use regex::{Regex, bytes};

use self::{
    label::Label,
    lines::{Line, lines},
};
use super::pattern;
use crate::model::{PrRef, PrSpec, RepoName};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relation {
    /// A `Depends-On:` line in any spelling, the only link that brings a pull request into a landing.
    Declared,
    /// The other lands first, said in prose or under another label.
    Follows,
    /// The same, in words that may only be telling history: "slow after #1".
    LooselyFollows,
    /// The other lands second.
    Precedes,
    /// They go together, in no stated order.
    Companion,
    Mention,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    pub to: PrRef,
    pub relation: Relation,
}

#[derive(Debug, Default, PartialEq)]
pub struct Links {
    /// The strongest relation to each pull request comes first.
    pub links: Vec<Link>,
    /// The lines that are plainly meant as a dependency, and name something that is no pull request.
    pub unreadable: Vec<String>,
}

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i-u)https?://[\w.:-]+/[\w.-]+/[\w.-]+/pull/[0-9]+[\w/#?=&-]*|(?:[\w.-]+/)?[\w.-]*#[0-9]+\b",
    )
});

/// Each pull request that `text` names, with where its name starts and ends.
pub(super) fn references(text: &str, here: &RepoName) -> Vec<(std::ops::Range<usize>, PrRef)> {
    let found = REFERENCE.find_iter(text).filter_map(|found| {
        let written = found.as_str().to_ascii_lowercase();
        // In `PR#12`, `PR` is no repository.
        let spec: PrSpec = written
            .strip_prefix("pr#")
            .unwrap_or(&written)
            .parse()
            .ok()?;
        let counts_something = text[..found.start()]
            .trim_end()
            .rsplit([' ', '('])
            .next()
            .is_some_and(|word| {
                ["attempt", "take", "try", "part", "step", "issue"]
                    .iter()
                    .any(|noun| noun.eq_ignore_ascii_case(word))
            });
        (!counts_something).then(|| (found.range(), spec.seen_from(here)))
    });
    found.collect()
}

/// What the words just before a pull request's name say about it.
fn relation_in_prose(before: &str) -> Relation {
    // A few words may stand between: "depends on the clang change in", "companion PR:".
    const GAP: &str = r"(?:\W+[\w+-]+){0,5}\W*$";
    static PHRASES: LazyLock<[(bytes::Regex, Relation); 6]> = LazyLock::new(|| {
        [
            (r"(?:not|never|cannot)(?: \w+)? (?:land|merge|commit|submit)\w*(?: \w+){0,2} (?:before|until|without)", Relation::Follows),
            (r"(?:not|no longer|independent of)\W+(?:\w+\W+)?(?:depend|requir|need|block)\w*", Relation::Mention),
            (r"(?:needed[-_ ]by|required[-_ ]by|required for|prerequisite (?:for|of)|(?:land|merge|commit|go)\w*(?: \w+){0,2} before)", Relation::Precedes),
            (
                r"(?:depend(?:s|ent|ing)?[-_ ]?(?:up)?on|blocked[-_ ](?:by|on)|stacked[-_ ]on|(?:land|merge|commit|go)\w*(?: \w+){0,2} after)", Relation::Follows, ),
            (r"(?:after|requires)", Relation::LooselyFollows),
            (r"(?:companion|accompan(?:y|ies|ying|ied)|counterpart|together with|goes with)", Relation::Companion),
        ]
        .map(|(phrase, relation)| {
            // The phrases are ASCII, and Unicode's word class would make them costly to build.
            let phrase = bytes::Regex::new(&format!(r"(?i-u)(?:^|\b){phrase}{GAP}"));
            (phrase.expect("a valid pattern"), relation)
        })
    });
    let sentence = before
        .rsplit(". ")
        .next()
        .unwrap_or(before)
        .replace("n't", " not");
    PHRASES
        .iter()
        .find(|(phrase, _)| phrase.is_match(sentence.as_bytes()))
        .map_or(Relation::Mention, |(_, relation)| *relation)
}

/// Rewrites the other ways to name a pull request as `#12` or `owner/repo#12`.
fn respelt(text: &str) -> String {
    static FORMS: LazyLock<[(Regex, &str); 3]> = LazyLock::new(|| {
        const NAME: &str = "[a-z0-9_.-]+";
        [
            (
                format!(
                    r"(?i)(?:https?://[a-z0-9.:-]+/|(?:www\.)?github\.com/)?({NAME}/{NAME})/(?:pulls?|issues)/([0-9]+)[a-z0-9_/#?=&-]*"
                ),
                "${1}#${2}",
            ),
            (
                r"(?i)(^|[ (,`])(?:gh[-#]?|(?:prs?|pull|pull requests?)[-:/ ]*#? ?|# |!)([0-9]+)(?-u:\b)"
                    .to_owned(),
                "${1}#${2}",
            ),
            (r"(?i)`([a-z0-9_./-]*#[0-9]+)`".to_owned(), "${1}"),
        ]
        .map(|(form, plain)| (pattern(&form), plain))
    });
    let respell =
        |text: String, (form, plain): &(Regex, &str)| form.replace_all(&text, *plain).into();
    FORMS.iter().fold(text.to_owned(), respell)
}

/// The issues that a commit message or a description written in `here` asks GitHub to close.
pub fn closing(text: &str, here: &RepoName) -> Vec<PrRef> {
    static KEYWORD: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i-u)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? *$"));
    let text = respelt(text);
    let named = references(&text, here).into_iter();
    let closed = named.filter(|(place, _)| KEYWORD.is_match(&text[..place.start]));
    closed.map(|(_, issue)| issue).collect()
}

/// What is plainly the name of a change, whether or not landbot can read it.
static NAME_LIKE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"https?://|[a-zA-Z0-9_./-]*#[^ ]|(?-u:\b)D[0-9]{4}"));

fn starts_with_name(text: &str) -> bool {
    let text = respelt(text);
    let text = text.trim_start_matches([' ', '`', '(', '[', '<', '*', '_']);
    NAME_LIKE.find(text).is_some_and(|it| it.start() == 0)
        || text.trim_end_matches('.').parse::<PrSpec>().is_ok()
}

fn says_none(text: &str) -> bool {
    static NONE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)^[^a-z0-9#?]*(?:$|(?:none|nothing|no|not|nil|n/?a)(?:$|[ .,;(|]))")
    });
    NONE.is_match(text)
}

/// The pull requests that follow a label, and whether something else is named beside them.
fn listed(text: &str, here: &RepoName) -> (Vec<PrRef>, bool) {
    static SPACED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)(^|[ ,])([a-z0-9_.-]+/[a-z0-9_.-]+) +#([0-9])"));
    static REMARK: LazyLock<Regex> = LazyLock::new(|| pattern(r"\([^)]*\)"));
    let text = respelt(&text.replace('`', "").replace("and/or", "and"));
    let text = SPACED.replace_all(&text, "${1}${2}#${3}");
    // A bare number is a name only where the line has nothing but names.
    let items = text
        .trim_end_matches('.')
        .split([' ', ',', ';', '&', '+', '|']);
    let items = items.filter(|item| !["", "and"].contains(item));
    if let Ok(specs) = items.map(str::parse).collect::<Result<Vec<PrSpec>, _>>() {
        let named = specs.into_iter().map(|spec| spec.seen_from(here));
        return (named.collect(), false);
    }
    let named = references(&text, here);
    let mut rest = text.into_owned();
    for (place, _) in named.iter().rev() {
        rest.replace_range(place.clone(), " ");
    }
    let has_more = NAME_LIKE.is_match(&REMARK.replace_all(&rest, ""));
    (named.into_iter().map(|(_, to)| to).collect(), has_more)
}

impl Links {
    /// Takes in `text`, which is all or the end of `line`, and stands under `label`.
    fn add(&mut self, label: &Label<'_>, line: &Line, text: &str, here: &RepoName) {
        static ABOUT_A_PULL: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?i-u)\b(?:prs?|pull requests?)\b|#"));
        if says_none(text) {
            return;
        }
        let (named, has_more) = listed(text, here);
        let is_unreadable = if label.is_sure {
            has_more || named.is_empty()
        } else {
            named.is_empty() && ABOUT_A_PULL.is_match(text)
        };
        if is_unreadable && label.relation != Relation::Precedes {
            self.unreadable.push(line.text.replace('`', ""));
        }
        let relation = label.relation;
        (self.links).extend(named.into_iter().map(|to| Link { to, relation }));
    }
}

/// Reads the description of `pr`.
pub fn read(pr: &PrRef, body: &str) -> Links {
    let mut found = Links::default();
    let mut paragraph = String::new();
    let mut lines = lines(body).into_iter().peekable();
    while let Some(line) = lines.next() {
        let mut prose = line.text.as_str();
        if let Some(label) = Label::of(&line.text) {
            // Without a colon it starts a sentence, and more may follow: "Depends on #1. Fixes #2."
            let sentences = label.rest.split_once(". ").filter(|_| !label.has_colon);
            let (own, more) = sentences.unwrap_or((label.rest, ""));
            found.add(&label, &line, own, &pr.repo);
            if !own.is_empty() || (label.has_colon && !line.is_heading) {
                prose = more;
            }
            // Its list may be on the following lines, or go on there.
            let is_open = own.is_empty() || own.ends_with([',', ':']) || own.ends_with(" and");
            let goes_on = |next: &Line| {
                let is_item = next.depth > line.depth && Label::of(&next.text).is_none();
                (is_open && is_item) || (starts_with_name(&next.text) && (is_open || is_item))
            };
            while let Some(next) = lines.next_if(goes_on) {
                found.add(&label, &next, &next.text, &pr.repo);
                prose = "";
            }
            paragraph.push_str(". ");
        }
        // Descriptions are wrapped, so a phrase and its link may be on different lines.
        paragraph.push_str(if line.is_heading { ". " } else { "" });
        // A stray backtick must not hide the lines after it.
        paragraph.push_str(prose);
        paragraph.push_str(if prose.matches('`').count() % 2 == 1 {
            "` "
        } else {
            " "
        });
    }
    found.links.extend(in_prose(&paragraph, &pr.repo));
    // The looser spellings also name issues, so they count only where the words give an order.
    let loosely = in_prose(&respelt(&paragraph), &pr.repo).into_iter();
    (found.links)
        .extend(loosely.filter(|it| matches!(it.relation, Relation::Follows | Relation::Precedes)));
    found.links.retain(|link| link.to != *pr);
    found
        .links
        .sort_by(|a, b| (&a.to, a.relation).cmp(&(&b.to, b.relation)));
    found
        .links
        .dedup_by(|weaker, stronger| weaker.to == stronger.to);
    found
}

fn in_prose(text: &str, here: &RepoName) -> Vec<Link> {
    static IS_COMPANION: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)^\W*(?:is (?:the|its|a) (?:companion|counterpart)|accompanies)")
    });
    static CODE: LazyLock<Regex> = LazyLock::new(|| pattern("`[^`]*`"));
    let paragraph = CODE.replace_all(text, "…");
    let mut links = Vec::new();
    let (mut read_to, mut relation) = (0, Relation::Mention);
    for (place, to) in references(&paragraph, here) {
        let before = &paragraph[read_to..place.start];
        let continues_a_list =
            read_to > 0 && ["", "and", "&"].contains(&before.trim_matches([' ', ',', '-']));
        if !continues_a_list {
            relation = relation_in_prose(before);
        }
        let said_after =
            relation == Relation::Mention && IS_COMPANION.is_match(&paragraph[place.end..]);
        links.push(Link {
            to,
            relation: if said_after {
                Relation::Companion
            } else {
                relation
            },
        });
        read_to = place.end;
    }
    links
}
