//! Every message has a snapshot, and none uses a word that only landbot's source knows.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use expect_test::expect_file;
use regex::Regex;

use crate::{catalogue, harness};

/// Where the sentences are, under `bot/`. The rest of blame has the words of compilers, which it only reads.
const SOURCES: [&str; 11] = [
    "core/src",
    "blame/src/bisect.rs",
    "blame/src/blame.rs",
    "blame/src/case/edit.rs",
    "blame/src/doubts",
    "blame/src/evidence",
    "blame/src/explain.rs",
    "blame/src/fixes.rs",
    "blame/src/ranking",
    "landbot/src/cli",
    "landbot/src/engine",
];
/// The manual has this table, and a test of its own holds it to that.
const RULEBOOK: &str = "core/src/revert/rules/mod.rs";
const OTHERS: &str = "other-sentences.txt";

fn files(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(path) else {
        return vec![path.to_owned()];
    };
    let paths = BTreeSet::from_iter(entries.map(|entry| entry.unwrap().path()));
    paths.iter().flat_map(|path| files(path)).collect()
}

/// The string literals of some Rust that have several words, less those for the log and for programmers.
fn sentences(source: &str) -> Vec<String> {
    const TOKEN: &str = r##"(?s)//[^\n]*|'\\?"'|r#".*?"#|[ (\[]r"[^"]*"|(?<unseen>(?:expect\(|expecting = |(?:info|warn|debug)!\()\s*)?"(?<text>(?:[^"\\]|\\.)*)""##;
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [TOKEN, r"\\\n\s*", r"[A-Za-z}`] [a-z]+ [a-z{`]"].map(|it| Regex::new(it).unwrap())
    });
    let [token, wrap, words] = &*PATTERNS;
    let source = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let literals = token
        .captures_iter(source)
        .filter(|it| it.name("unseen").is_none());
    let texts = literals
        .filter_map(|it| Some(wrap.replace_all(it.name("text")?.as_str(), "").into_owned()));
    texts.filter(|text| words.is_match(text)).collect()
}

/// Whether one of `snapshots` has the sentence, with anything in its blanks.
fn is_shown(sentence: &str, blank: &Regex, snapshots: &[String]) -> bool {
    let text = sentence.replace("\\n", "\n").replace("\\\"", "\"");
    let parts = Vec::from_iter(blank.split(&text).map(str::trim));
    let has_it = |snapshot: &String| {
        let mut parts = parts.iter();
        (parts.try_fold(snapshot.as_str(), |rest, part| {
            Some(rest.split_once(part)?.1)
        }))
        .is_some()
    };
    snapshots.iter().any(has_it)
}

#[test]
fn every_message_has_a_snapshot_in_plain_words() {
    let directory = harness::directory("snapshots");
    // When the snapshots are being rewritten, those of the scenarios must be done first.
    LazyLock::force(&harness::FAILURES);
    expect_file![directory.join("catalogue.txt")].assert_eq(&catalogue::text());

    let written = files(&directory)
        .into_iter()
        .filter(|it| !it.ends_with(OTHERS));
    let written = String::from_iter(written.map(|path| fs::read_to_string(path).unwrap()));
    let comments = Vec::from_iter(
        written
            .split("==== ")
            .filter_map(|it| Some(it.split_once('\n')?.1.to_owned())),
    );

    let bot = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let (mut others, blank) = (String::new(), Regex::new(r"\{[^{}]*\}").unwrap());
    for path in SOURCES.iter().flat_map(|it| files(&bot.join(it))) {
        let mut unshown = sentences(&fs::read_to_string(&path).unwrap());
        unshown.retain(|it| !path.ends_with(RULEBOOK) && !is_shown(it, &blank, &comments));
        if !unshown.is_empty() {
            let name = path.strip_prefix(bot).unwrap().display();
            others.push_str(&format!("==== {name}\n{}\n\n", unshown.join("\n")));
        }
    }
    expect_file![directory.join(OTHERS)].assert_eq(&format!("{}\n", others.trim_end()));

    let private = r"(?i)\b(reversals?|streaks?|sightings?|breaker|pinned|intents?|mainline|skew|status comment)\b";
    let private = Regex::new(private).unwrap();
    for comment in &comments {
        assert!(
            !private.is_match(comment),
            "a word of landbot's own is in:\n{comment}"
        );
    }
}
