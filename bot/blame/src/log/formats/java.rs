//! javac, in its own form and in Maven's, and the Kotlin compiler.

use super::compiler::is_caret;
use super::{Event, Format, MAX_TEXT};
use crate::log::meaning::{is_about_io, is_foreign, speaks_of_code};
use crate::log::model::{BuildError, Class};
use crate::log::scan::Cursor;
use crate::log::text::{Place, clip, contains_any, pattern, quoted, starts_with_any};

pub const JAVAC: Format = Format {
    triggers: &["ror:", "ERROR"],
    late_triggers: &[],
    read,
};

pub const KOTLIN: Format = Format {
    triggers: &[".kt:"],
    late_triggers: &[],
    read: read_kotlin,
};

fn read(line: &str, cursor: &mut Cursor) -> Option<Event> {
    let own = pattern!(r"^ *(?:\[javac\] )?([^\[].*\.java):([0-9]+): (error: )(.*)");
    // GitHub's page shows Maven's `[ERROR]` as `Error: `.
    let maven =
        pattern!(r"^(?:\[ERROR\]|Error: ) (.+\.java):\[([0-9]+)(?:,([0-9]+))?\] (?:error: )?(.*)");
    let found = own.captures(line).or_else(|| maven.captures(line))?;
    let place = Place {
        line: found[2].parse().ok(),
        column: found.get(3).and_then(|it| it.as_str().parse().ok()),
        ..Place::parse(found.get(1)?.as_str())?
    };
    let text = &found[4];
    let mut error = BuildError::new(Class::Compile, text)
        .at(Some(place))
        .quoting(line);
    let mut ahead = cursor.clone();
    if let Some((code, caret)) = ahead.take_if(|_| true).zip(ahead.take_if(is_caret)) {
        *cursor = ahead;
        error.source = Some(clip(code.trim(), MAX_TEXT));
        error = error.quoting(&code).quoting(&caret);
    }
    let detail =
        pattern!(r"^(?:\[ERROR\]|Error:)? *(symbol|location|required|found|reason) *: +(.*)");
    let (mut symbol, mut location) = (None, None);
    while let Some(text) = cursor.take_if(|text| detail.is_match(text)) {
        let found = detail.captures(&text)?;
        match &found[1] {
            "symbol" => symbol = Some(found[2].to_owned()),
            "location" => location = Some(found[2].to_owned()),
            _ => {}
        }
        error.quote(&text);
    }
    // Each overload, and why it does not fit.
    let overload = pattern!(r"^(?:\[ERROR\]|Error:)? +(.* is not applicable|\(.*\))$");
    while let Some(text) = cursor.take_if(|text| overload.is_match(text)) {
        error.quote(&text);
    }
    // The symbol's kind would make words of no known meaning pass for known ones.
    if let Some(symbol) = symbol.as_ref().filter(|_| speaks_of_code(text)) {
        error.message = BuildError::new(Class::Compile, &format!("{text}: {symbol}")).message;
    }
    // javadoc reports on comments, and Checkstyle puts its rule's group first.
    let is_comment = |code: &str| starts_with_any(code, &["* ", "/**"]);
    let is_linters = error.source.as_deref().is_some_and(is_comment) || text.starts_with('(');
    let next = cursor.following().next().unwrap_or_default();
    let is_bad_class = contains_any(&next, &["bad class file", "wrong version"]);
    if is_linters || is_bad_class || is_about_io(text) || is_foreign(text) {
        error.class = Class::Unknown;
    }
    let names = match &symbol {
        Some(symbol) => [symbol]
            .into_iter()
            .chain(&location)
            .map(|it| bare(it))
            .collect(),
        None => names(text),
    };
    Some(Event::Error(error.about(names)))
}

/// `pour` of `method pour(int)`, and `Jar` of `variable jar of type kit.Jar<T>`.
fn bare(text: &str) -> String {
    let text = text.split_once(" of type ").map_or(text, |(_, kind)| kind);
    let name = text.split(['(', '<']).next().unwrap_or(text);
    name.rsplit([' ', '.']).next().unwrap_or(name).to_owned()
}

/// The name that the message is about, and then the type that holds it.
fn names(message: &str) -> Vec<String> {
    if let Some(found) = pattern!(r"^package ([^ ]+) does not exist").captures(message) {
        return vec![found[1].to_owned()];
    }
    let named = pattern!(
        r"(?x) (?:method|constructor|variable|class)\ ([^\ ]+)\ (?:is\ already\ defined\ )?in\ (?:(?:class|interface|enum|record|method)\ )?([^\ ]+)
        | found\ for\ ([^\ (]+)
        | ^([^\ ]+)\ (?:has\ [a-z]+\ access|is\ not\ public)\ in\ ([^\ ;]+)
        | ^([^\ ]+)\ in\ [^\ ]+\ cannot\ (?:override|implement)\ [^\ ]+\ in\ ([^\ ]+)
        | ([^\ ]+)\ cannot\ be\ converted\ to\ ([^\ ]+)
        | (?:unreported\ exception|duplicate\ class:|cannot\ access|reference\ to|^class|^variable|non-static\ [a-z]+)\ ([^\ ;]+)"
    );
    match named.captures(message) {
        Some(found) => found
            .iter()
            .skip(1)
            .flatten()
            .map(|it| bare(it.as_str()))
            .collect(),
        None => quoted(message),
    }
}

fn read_kotlin(line: &str, _: &mut Cursor) -> Option<Event> {
    let found = pattern!(r"^e: (?:file://)?(.+\.kt:[0-9]+:[0-9]+):? (.*)").captures(line)?;
    let unresolved = found[2].strip_prefix("Unresolved reference: ");
    let names = unresolved.map_or_else(|| quoted(&found[2]), |name| vec![name.to_owned()]);
    let error = BuildError::new(Class::Compile, &found[2]).at(Place::with_line(&found[1]));
    Some(Event::Error(error.about(names).quoting(line)))
}
