//! The start of a line that is plainly meant as a link, such as `Depends-On:`, however it is spelt.

use std::sync::LazyLock;

use regex::Regex;

use super::{super::pattern, Relation, starts_with_name};

pub(super) struct Label<'a> {
    pub relation: Relation,
    /// Whether it can only be about a pull request. `Requires:` may as well be about a compiler.
    pub is_sure: bool,
    pub has_colon: bool,
    /// What follows it on its line.
    pub rest: &'a str,
}

/// Each label without its spaces and hyphens, what it says, and whether it is sure.
const LABELS: [(&str, Relation, bool); 33] = {
    use Relation::{Declared, Follows, Precedes};
    [
        ("dependson", Declared, true),
        ("dependsupon", Declared, true),
        ("dependenton", Declared, true),
        ("dependingon", Declared, true),
        ("blockedby", Follows, true),
        ("blockedon", Follows, true),
        ("stackedon", Follows, true),
        ("stackedontopof", Follows, true),
        ("landafter", Follows, true),
        ("mergeafter", Follows, true),
        ("depends", Follows, false),
        ("dependent", Follows, false),
        ("dependency", Follows, false),
        ("dependencies", Follows, false),
        ("deps", Follows, false),
        ("requires", Follows, false),
        ("needs", Follows, false),
        ("prerequisites", Follows, false),
        ("prereqs", Follows, false),
        ("blocker", Follows, false),
        ("relieson", Follows, false),
        ("waitingon", Follows, false),
        ("waitingfor", Follows, false),
        ("waitsfor", Follows, false),
        ("neededby", Precedes, false),
        ("neededfor", Precedes, false),
        ("requiredby", Precedes, false),
        ("requiredfor", Precedes, false),
        ("prerequisitefor", Precedes, false),
        ("prerequisiteof", Precedes, false),
        ("dependedonby", Precedes, false),
        ("dependents", Precedes, false),
        ("blocks", Precedes, false),
    ]
};

impl<'a> Label<'a> {
    pub fn of(line: &'a str) -> Option<Self> {
        // Bullets, boxes, emoji and a few words of introduction may come first.
        static LEAD: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"(?i)^(?:\[x\]|:[a-z_]+:|(?:note|nb|important|warning) ?:|[^a-z0-9~>])*")
        });
        static WORD: LazyLock<Regex> = LazyLock::new(|| pattern("^[-_. ]*[a-zA-Z]+"));
        const MOST_WORDS: usize = 5;
        let (lead, line) = line.split_at(LEAD.find(line)?.end());
        let ends =
            std::iter::successors(Some(0), |&end| Some(end + WORD.find(&line[end..])?.end()));
        let labels = ends.skip(1).take(MOST_WORDS).filter_map(|end| {
            let (slips, label) = Self::split(&line[..end], &line[end..])?;
            // A code span quotes a label, unless it ends before the names start.
            let is_quoted = lead.matches('`').count() % 2 == 1;
            let is_closed = line[end..].trim_start_matches(':').starts_with('`');
            (!is_quoted || (is_closed && starts_with_name(label.rest)))
                .then_some(((slips, label.rest.len()), label))
        });
        labels.min_by_key(|(rank, _)| *rank).map(|(_, label)| label)
    }

    /// The label that `head` is, if `rest` goes on as a label's line does, and how many slips it has.
    fn split(head: &str, rest: &'a str) -> Option<(usize, Self)> {
        static SEPARATOR: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^(?:\(s\))?`?[*_\]) ]*(?:([:;=|]+|-+>?|→)`?[*_ ]*)?"));
        let (slips, relation, is_sure) = nearest(head)?;
        let separator = SEPARATOR.captures(rest)?;
        let (after, rest) = rest.split_at(separator[0].len());
        // A hyphen with a word right after it is part of the label.
        let has_colon = separator.get(1).is_some() && after != "-";
        let is_trailer = is_sure && (has_colon || (head.contains('-') && after.ends_with(' ')));
        if !(has_colon || is_trailer || rest.is_empty() || starts_with_name(rest)) {
            return None;
        }
        let label = Self {
            // Plain words are a sentence, which orders two pull requests and queues neither.
            relation: match relation {
                Relation::Declared if !has_colon && head.contains(' ') => Relation::Follows,
                other => other,
            },
            is_sure,
            has_colon,
            rest,
        };
        Some((slips, label))
    }
}

fn nearest(head: &str) -> Option<(usize, Relation, bool)> {
    let letters = head.to_ascii_lowercase().replace(['-', '_', '.', ' '], "");
    let nouns = ["prs", "pr", "pullrequests", "pullrequest"];
    let noun = nouns.iter().find_map(|noun| letters.strip_suffix(noun));
    let letters = noun.unwrap_or(&letters);
    let near = LABELS.iter().filter_map(|&(label, relation, is_sure)| {
        let allowed = match label.len() {
            ..7 => 0,
            7..9 => 1,
            _ => 2,
        };
        // Each letter that the label lacks is a slip. That rules out most words without measuring the distance.
        let mut foreign = letters.bytes().filter(|it| !label.as_bytes().contains(it));
        if letters.len().abs_diff(label.len()) > allowed || foreign.nth(allowed).is_some() {
            return None;
        }
        // A different first letter more often makes another word than a slip.
        let slips = strsim::damerau_levenshtein(letters, label)
            + usize::from(letters.get(..1) != label.get(..1));
        (slips <= allowed).then_some((slips, relation, is_sure))
    });
    near.min_by_key(|&(slips, ..)| slips)
}
