//! What GitHub reads out of text: references to issues and PRs, and keywords that close them.

use std::sync::LazyLock;

use regex::Regex;

use super::issues::{Closer, Happening};
use super::{Key, Permission, RepoId, World};

static CODE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)```.*?(?:```|\z)|<!--.*?-->|`[^`\n]*`").expect("a valid pattern")
});

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?xi-u)
        (?<closes> \b (?: close[sd]? | fix(?:e[sd])? | resolve[sd]? ) :? \s+ )?
        (?: (?<site> https?://[\w.:-]+ ) / (?<linked> [\w.-]+/[\w.-]+ ) / (?: pull | issues ) /
          | (?<named> [\w.-]+/[\w.-]+ ) \#
          | \B \# )
        (?<number> \d+ ) \b";
    Regex::new(pattern).expect("a valid pattern")
});

impl World {
    /// What `text`, written in `home`, refers to, and whether with a closing keyword.
    fn references(&self, home: RepoId, text: &str) -> Vec<(Key, bool)> {
        let prose = CODE.replace_all(text, " ");
        let resolve = |found: regex::Captures<'_>| {
            // Both stand for this GitHub, so that a scenario can use a PR's text as people write it.
            if found
                .name("site")
                .is_some_and(|site| ![&self.url, "https://github.com"].contains(&site.as_str()))
            {
                return None;
            }
            let repo = match found.name("linked").or(found.name("named")) {
                Some(name) => self.named(name.as_str()).ok()?,
                None => home,
            };
            let number = found["number"].parse().ok()?;
            let exists = self.repos[repo].issues.contains_key(&number);
            exists.then(|| (Key { repo, number }, found.name("closes").is_some()))
        };
        REFERENCE
            .captures_iter(&prose)
            .filter_map(resolve)
            .collect()
    }

    /// Each source shows once on a target's timeline, and stays if the text is edited away.
    pub fn cross_reference(&mut self, source: Key, actor: &str, text: &str) {
        let what = Happening::CrossReferenced { source };
        for (target, _) in self.references(source.repo, text) {
            if target != source
                && self
                    .issue(target)
                    .timeline
                    .iter()
                    .all(|item| item.what != what)
            {
                self.note(target, actor, what.clone());
            }
        }
    }

    /// The issues that a PR's description says it closes.
    pub fn closing_references(&self, key: Key) -> Vec<Key> {
        let all = self.references(key.repo, &self.issue(key).body).into_iter();
        all.filter_map(|(target, closes)| (closes && !self.is_pull(target)).then_some(target))
            .collect()
    }

    /// Acts on `Fixes #N` in text that has just reached the default branch.
    pub(super) fn close_fixed(&mut self, home: RepoId, actor: &str, text: &str, closer: &Closer) {
        for (target, closes) in self.references(home, text) {
            let there = &self.repos[target.repo];
            let allowed = target.repo == home
                || there.permission_of(actor) >= Permission::Write
                || (actor == crate::BOT_LOGIN && there.has_app());
            if closes && allowed {
                self.close_by(target, actor, Some(closer.clone()));
            }
        }
    }
}
