//! Finds which file of which repository a log's path stands for.
//!
//! A worker's roots are unknown, so every tail of the path is tried in every repository. Copies
//! and generated files are looked for only among the changed paths: an unchanged source
//! accuses nobody. The whole tree is searched last, for a path that is bare or has lost its case.
//! What the log says of the line then picks among the candidates.

use std::collections::BTreeSet;

use crate::{
    code::{Code, Language, has_word, is_header, is_word_char, squash, words},
    complaint::{Name, is_identifier},
    paths,
    timeline::{Result, Timeline},
};

/// Extensions of files that generators read.
const INPUTS: [&str; 8] = ["td", "y", "yy", "l", "ll", "proto", "re", "gperf"];
/// More files than this with one name are not worth telling apart.
const MOST_CANDIDATES: usize = 40;

/// What a log says about one place.
#[derive(Default)]
pub struct Clue<'a> {
    pub path: &'a str,
    pub line: Option<usize>,
    /// From 1, where the compiler is known to point at the start or the end of a token.
    pub column: Option<usize>,
    /// The source line, as the compiler echoed it.
    pub echo: Option<&'a str>,
    /// Words of which the statement should have one.
    pub words: Vec<&'a str>,
    /// The word that the error is about. A rewrite that keeps it only edits the statement.
    pub anchor: Option<&'a str>,
    /// The CMake command on that line.
    pub command: Option<&'a str>,
    /// Other paths of the same error, which tell the repository and the directory.
    pub neighbours: Vec<&'a str>,
    /// Whether the path is made from an object file's, which may lack its source's extension.
    pub is_of_object: bool,
}

/// How the log's file comes from the repository's. The most direct is the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Route {
    /// Made by a tool, so that its lines are not the source's.
    Generated,
    Template,
    /// Installed or copied under another directory.
    Copy,
    Direct,
}

/// How well a file agrees with what the log says of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Contradicted,
    Unknown,
    Confirmed,
}

pub struct Located {
    pub repo: usize,
    pub path: String,
    pub route: Route,
    pub fit: Fit,
    /// Whether another file could be meant just as well.
    pub is_guess: bool,
}

/// What speaks for a candidate, the weightiest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    may_be_verbatim: bool,
    /// How many trailing components it has in common with the log's path.
    shared: usize,
    fit: Fit,
    route: Route,
    names_repository: bool,
    neighbours: usize,
    is_whole: bool,
    names_held: usize,
    is_new: bool,
}

pub fn locate(timelines: &[Timeline], clue: &Clue) -> Result<Option<Located>> {
    let spelled = paths::components(clue.path).join("/");
    let near = best(timelines, clue, &spelled, candidates)?;
    let is_exact = paths::is_absolute(clue.path) && !paths::may_have_lost_case(clue.path);
    let fits = near.as_ref().is_some_and(|it| it.fit != Fit::Contradicted);
    if fits || is_exact && !clue.is_of_object || paths::is_system(clue.path) {
        return Ok(near);
    }
    // A file that is found by a whole path of its own is stale if it does not fit.
    if near
        .as_ref()
        .is_some_and(|it| it.path.contains('/') && spelled.ends_with(&it.path))
    {
        return Ok(near);
    }
    let far = best(timelines, clue, &spelled, namesakes)?;
    Ok(match near {
        None => far,
        Some(near) => far.filter(|it| it.fit == Fit::Confirmed).or(Some(near)),
    })
}

type Search = fn(&Timeline, &Clue, &str) -> Result<Vec<(String, Route)>>;

fn best(
    timelines: &[Timeline],
    clue: &Clue,
    spelled: &str,
    find: Search,
) -> Result<Option<Located>> {
    let mut ranked = Vec::new();
    for (repo, timeline) in timelines.iter().enumerate() {
        for (path, route) in find(timeline, clue, spelled)? {
            let code = timeline.code_at_bad(&path)?;
            let fit = code
                .as_ref()
                .map_or(Fit::Unknown, |it| fit(it, clue, route));
            let shared = shared_suffix(clue, spelled, made_from(&path, route));
            let is_foreign = paths::is_system(clue.path) && route != Route::Generated;
            let is_echoed = fit == Fit::Confirmed && clue.echo.is_some();
            if (is_foreign && !is_echoed) || (route != Route::Direct && fit == Fit::Contradicted) {
                continue;
            }
            let is_whole = paths::components(&path).len() <= shared;
            let rank = Rank {
                may_be_verbatim: route != Route::Generated && fit != Fit::Contradicted,
                shared,
                fit,
                route,
                names_repository: names_repository(spelled, &path, &timeline.range.repo),
                neighbours: neighbours_nearby(timeline, clue, &path, shared)?,
                is_whole,
                names_held: code.as_ref().map_or(0, |it| names_held(it, clue)),
                is_new: match code.zip(clue.line).filter(|_| fit == Fit::Confirmed) {
                    Some((code, line)) => is_new(timeline, &path, code.line(line))?,
                    None => false,
                },
            };
            let is_guess = route == Route::Copy
                && (shared < 2 || !is_installable(&path))
                && fit != Fit::Confirmed;
            let located = Located {
                repo,
                path,
                route,
                fit,
                is_guess,
            };
            ranked.push((rank, located));
        }
    }
    // A file that is there by its whole path but does not fit is stale, not some namesake.
    let longest_direct = ranked.iter().filter(|(_, it)| it.route == Route::Direct);
    let longest_direct = longest_direct
        .map(|(rank, _)| rank.shared)
        .max()
        .unwrap_or(0);
    ranked.retain(|(rank, it)| rank.shared >= longest_direct || it.fit == Fit::Confirmed);
    ranked.sort_by_key(|(rank, _)| *rank);
    Ok(ranked.pop().map(|(rank, mut best)| {
        // A namesake that is contradicted may still be the file, in a stale build directory.
        let has_peer = ranked.iter().any(|(other, it)| {
            let is_as_apt = other.shared >= rank.shared && other.names_held >= rank.names_held;
            is_as_apt && it.route >= best.route && it.fit == Fit::Contradicted
        });
        best.is_guess |= ranked.last().is_some_and(|(next, _)| *next == rank)
            || has_peer && best.fit == Fit::Unknown;
        best
    }))
}

fn candidates(timeline: &Timeline, clue: &Clue, spelled: &str) -> Result<Vec<(String, Route)>> {
    let mut probes: Vec<(String, Route)> = Vec::new();
    let tails = spelled.match_indices('/').map(|(at, _)| &spelled[at + 1..]);
    for tail in std::iter::once(spelled).chain(tails) {
        probes.push((tail.to_owned(), Route::Direct));
    }
    if !paths::is_absolute(clue.path) {
        // The project that was built may be one directory of the repository.
        let range = timeline.range;
        for top in range.history.top_directories(&range.bad)? {
            probes.push((format!("{top}/{spelled}"), Route::Direct));
        }
    }
    for path in timeline.changed_paths() {
        let route = match is_spelled_by(clue, spelled, path) {
            true => Some(Route::Direct),
            false => route(path, spelled),
        };
        probes.extend(route.map(|route| (path.to_owned(), route)));
    }
    let mut found: Vec<(String, Route)> = Vec::new();
    for (path, route) in probes {
        if found.len() < MOST_CANDIDATES
            && found.iter().all(|(other, _)| *other != path)
            && timeline.at_bad(&path)?.is_some()
        {
            found.push((path, route));
        }
    }
    Ok(found)
}

/// The files anywhere in the tree that the path could be a short or careless spelling of.
fn namesakes(timeline: &Timeline, clue: &Clue, spelled: &str) -> Result<Vec<(String, Route)>> {
    let may_be_ours = Language::of(spelled) != Language::Other
        || clue.is_of_object && paths::extension(spelled).is_empty();
    if !may_be_ours {
        return Ok(Vec::new());
    }
    let range = timeline.range;
    let wanted = |path: &str| is_spelled_by(clue, spelled, path);
    let mut found = range.history.find(&range.bad, &wanted)?;
    if found.len() > MOST_CANDIDATES {
        found.clear();
    }
    Ok(found.into_iter().map(|it| (it, Route::Direct)).collect())
}

/// Whether the log's path is the file's, with more directories in front, or with fewer if it is
/// relative.
fn is_spelled_by(clue: &Clue, spelled: &str, path: &str) -> bool {
    let start = |path| {
        paths::name(path)
            .as_bytes()
            .first()
            .map(u8::to_ascii_lowercase)
    };
    if start(spelled) != start(path) {
        return false;
    }
    let shared = shared_suffix(clue, spelled, path);
    let is_all_of = |path: &str| shared == path.split('/').count();
    // A file at the root could be a namesake of any other.
    shared > 1 && is_all_of(path) || !paths::is_absolute(clue.path) && is_all_of(spelled)
}

fn shared_suffix(clue: &Clue, spelled: &str, path: &str) -> usize {
    let lacks_extension = clue.is_of_object
        && paths::extension(spelled).is_empty()
        && Language::of(path) == Language::C
        && !is_header(path);
    let path = match path.rsplit_once('.') {
        Some((stem, _)) if lacks_extension => stem,
        _ => path,
    };
    let is_same = |(a, b): &(&str, &str)| {
        a == b || a.eq_ignore_ascii_case(b) && paths::may_have_lost_case(clue.path)
    };
    let pairs = spelled.rsplit('/').zip(path.rsplit('/'));
    pairs.take_while(is_same).count()
}

/// How many of the names that the error quotes, with their scopes, the file has anywhere.
fn names_held(code: &Code, clue: &Clue) -> usize {
    let names = clue.words.iter().flat_map(|it| words(it));
    let held = names.filter(|it| is_identifier(it) && code.holds(it));
    held.collect::<BTreeSet<_>>().len()
}

/// Of two namesakes that both fit, the one whose line the good build had is the less likely.
fn is_new(timeline: &Timeline, path: &str, line: &str) -> Result<bool> {
    Ok(!timeline.contains(path, timeline.before_step(0, path)?, line.trim())?)
}

fn is_installable(path: &str) -> bool {
    is_header(path) || paths::extension(path) == "cmake"
}

/// Some builds paste many sources into one, whose name and lines are in no repository. The echoed
/// line then finds its file, if just one changed source has it.
pub fn locate_pasted(timelines: &[Timeline], clue: &Clue) -> Result<Option<(Located, usize)>> {
    let is_a_source = Language::of(clue.path) == Language::C && !is_header(clue.path);
    let echo = Code::new(Language::C, clue.echo.unwrap_or_default().as_bytes());
    let rare = words(echo.text()).filter(|it| Name::plain(it).is_distinctive());
    let Some(word) = rare.max_by_key(|it| it.len()).filter(|_| is_a_source) else {
        return Ok(None);
    };
    let wanted = squash(echo.text());
    let mut found = Vec::new();
    for (repo, timeline) in timelines.iter().enumerate() {
        let sources = timeline.changed_paths();
        for path in sources.filter(|it| Language::of(it) == Language::C) {
            if timeline.contains(path, timeline.at_bad(path)?, word)?
                && let Some(code) = timeline.code_at_bad(path)?
            {
                let mut lines = code.lines_with(word);
                lines.retain(|&line| squash(code.line(line)) == wanted);
                found.extend(lines.into_iter().map(|line| (repo, path, line)));
            }
        }
    }
    let [(repo, path, line)] = found[..] else {
        return Ok(None);
    };
    let located = Located {
        repo,
        path: path.to_owned(),
        route: Route::Copy,
        fit: Fit::Confirmed,
        is_guess: false,
    };
    // A file's lines only move down when it is pasted after others.
    Ok((Some(line) <= clue.line).then_some((located, line)))
}

/// How the file at `source` might become another that the log spells.
fn route(source: &str, spelled: &str) -> Option<Route> {
    let name = paths::name(spelled);
    if paths::name(source) == name {
        // A source may be built from a directory that was copied or linked under another name.
        let is_in_copy =
            Language::of(source).is_source() && paths::shared_suffix(source, spelled) > 1;
        (is_installable(source) || is_in_copy).then_some(Route::Copy)
    } else if paths::filled_in(source).is_some_and(|made| paths::name(made) == name) {
        Some(Route::Template)
    } else {
        // `Foo.td` gives `Foo.inc`, `Foo.h.inc` and `FooGenTables.inc`.
        let rest = paths::stem(name).strip_prefix(paths::stem(source))?;
        let is_named_after = rest.is_empty() || rest.starts_with(char::is_uppercase);
        let is_input = INPUTS.contains(&paths::extension(source));
        (is_named_after && is_input && paths::extension(name) != paths::extension(source))
            .then_some(Route::Generated)
    }
}

fn made_from(path: &str, route: Route) -> &str {
    match route {
        Route::Template => paths::filled_in(path).unwrap_or(path),
        _ => path,
    }
}

fn fit(code: &Code, clue: &Clue, route: Route) -> Fit {
    let Some(line) = clue.line.filter(|_| route != Route::Generated) else {
        return Fit::Unknown;
    };
    let verdict = |agrees| {
        if agrees {
            Fit::Confirmed
        } else {
            Fit::Contradicted
        }
    };
    if line > code.line_count() {
        return Fit::Contradicted;
    }
    if let Some(command) = clue.command.filter(|_| code.language == Language::CMake) {
        return verdict(code.command(line).eq_ignore_ascii_case(command));
    }
    let is_filled_in = route == Route::Template && code.line(line).contains(['@', '$', '#']);
    if let Some(echo) = clue.echo.filter(|_| !is_filled_in) {
        let plain = |text: &str| squash(text).replace('?', "");
        let echo = Code::new(code.language, echo.as_bytes());
        let (echo, actual) = (plain(echo.text()), plain(code.line(line)));
        // A compiler may cut a long line short, and a comment may end on the line.
        let is_cut = echo.starts_with("...") || echo.ends_with("...");
        let agrees = echo == actual
            || (is_cut && actual.contains(echo.trim_matches('.')))
            || (echo.contains("*/") && echo.ends_with(&actual));
        if !echo.is_empty() {
            return verdict(agrees);
        }
    }
    let is_verbatim = route >= Route::Copy && code.language == Language::C;
    if is_verbatim
        && clue
            .column
            .is_some_and(|it| !can_point_at(code.line(line), it))
    {
        return Fit::Contradicted;
    }
    let statement = code.statement_text(line);
    if clue.words.iter().any(|word| has_word(statement, word)) {
        Fit::Confirmed
    } else {
        Fit::Unknown
    }
}

/// Whether a token starts or ends at the column. Compilers differ on a line with tabs or
/// wide characters, and point into strings.
fn can_point_at(line: &str, column: usize) -> bool {
    let Some((before, after)) = line.split_at_checked(column.saturating_sub(1)) else {
        return line.contains(['\t', '?']);
    };
    let is_inside = |is_of_kind: fn(char) -> bool| {
        before.ends_with(is_of_kind) && after.starts_with(is_of_kind)
    };
    let is_in_string = before.matches('"').count() % 2 == 1;
    line.contains(['\t', '?'])
        || is_in_string
        || !is_inside(is_word_char) && !is_inside(char::is_whitespace)
}

/// Whether the directory that the path starts from is named like the repository.
fn names_repository(spelled: &str, path: &str, label: &str) -> bool {
    let root = spelled.strip_suffix(path).unwrap_or_default();
    let name = paths::name(label.trim_end_matches('/')).trim_end_matches(".git");
    paths::name(root.trim_end_matches('/')) == name
}

/// How many of the error's other paths exist under the same root.
fn neighbours_nearby(timeline: &Timeline, clue: &Clue, path: &str, shared: usize) -> Result<usize> {
    let root = |path| {
        let parts = paths::components(path);
        parts[..parts.len().saturating_sub(shared)].join("/")
    };
    let (log_root, repo_root) = (root(clue.path), root(path));
    let mut count = 0;
    for neighbour in &clue.neighbours {
        if let Some(rest) = paths::join("", neighbour).strip_prefix(&log_root) {
            count += usize::from(timeline.at_bad(&paths::join(&repo_root, rest))?.is_some());
        }
    }
    Ok(count)
}
