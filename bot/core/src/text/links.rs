//! The other pull requests that a description names, and what it says about them.

use std::sync::LazyLock;

use regex::{Regex, bytes};

use super::{own_words, pattern};
use crate::model::{PrRef, PrSpec, RepoName};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relation {
    /// A `Depends-On:` line, the only link that brings a pull request into a landing.
    Declared,
    /// The other lands first, said in prose.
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
    /// `Depends-On:` lines that name something that is no pull request.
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
    static PHRASES: LazyLock<[(bytes::Regex, Relation); 5]> = LazyLock::new(|| {
        [
            (r"(?:not|no longer|independent of)\W+(?:\w+\W+)?(?:depend|requir|need|block)\w*", Relation::Mention),
            (r"(?:needed by|required by|required for|prerequisite (?:for|of)|(?:land|merge|commit|go)\w*(?: \w+){0,2} before)", Relation::Precedes),
            (
                r"(?:depend(?:s|ent|ing)? (?:up)?on|blocked (?:by|on)|stacked on|(?:land|merge|commit|go)\w*(?: \w+){0,2} after)", Relation::Follows, ),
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

/// Reads the description of `pr`.
pub fn read(pr: &PrRef, body: &str) -> Links {
    static TRAILER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)^(?:- )?(depends-on|needed-by)\s*:(.*)$"));
    static IS_COMPANION: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)^\W*(?:is (?:the|its|a) (?:companion|counterpart)|accompanies)")
    });
    let mut found = Links::default();
    let mut paragraph = String::new();
    for line in own_words(body) {
        let Some(trailer) = TRAILER.captures(&line) else {
            let line = line.split('`').step_by(2).collect::<Vec<_>>().join("…");
            // Descriptions are wrapped, so a phrase and its link may be on different lines.
            paragraph.push_str(&line);
            paragraph.push(' ');
            continue;
        };
        paragraph.push_str(". ");
        let declared = trailer[1].eq_ignore_ascii_case("depends-on");
        let mut named: Vec<PrRef> = references(&trailer[2], &pr.repo)
            .into_iter()
            .map(|(_, to)| to)
            .collect();
        named.extend(
            trailer[2]
                .parse::<PrSpec>()
                .map(|spec| spec.seen_from(&pr.repo)),
        );
        let says_none =
            ["", "none", "n/a", "-"].contains(&trailer[2].trim().to_ascii_lowercase().as_str());
        if declared && named.is_empty() && !says_none {
            found.unreadable.push(line.clone());
        }
        let relation = if declared {
            Relation::Declared
        } else {
            Relation::Precedes
        };
        found
            .links
            .extend(named.into_iter().map(|to| Link { to, relation }));
    }
    let (mut read_to, mut relation) = (0, Relation::Mention);
    for (place, to) in references(&paragraph, &pr.repo) {
        let before = &paragraph[read_to..place.start];
        let continues_a_list =
            read_to > 0 && ["", "and", "&"].contains(&before.trim_matches([' ', ',', '-']));
        if !continues_a_list {
            relation = relation_in_prose(before);
        }
        let said_after =
            relation == Relation::Mention && IS_COMPANION.is_match(&paragraph[place.end..]);
        found.links.push(Link {
            to,
            relation: if said_after {
                Relation::Companion
            } else {
                relation
            },
        });
        read_to = place.end;
    }
    found.links.retain(|link| link.to != *pr);
    found
        .links
        .sort_by(|a, b| (&a.to, a.relation).cmp(&(&b.to, b.relation)));
    found
        .links
        .dedup_by(|weaker, stronger| weaker.to == stronger.to);
    found
}
