//! The parenthesised list after a name: a call's arguments or a function's parameters.

use super::{Language, find_word, is_word_char, squash, words};

/// The items of the list that `text` starts with, and what follows it.
fn split_list(text: &str) -> Option<(Vec<&str>, &str)> {
    let text = text.trim_start().strip_prefix('(')?;
    let mut items = Vec::new();
    let (mut start, mut depth, mut in_string) = (0, 0_usize, false);
    let has_templates = text.matches('<').count() == text.replace("->", "").matches('>').count();
    for (at, c) in text.char_indices() {
        let is_angle = has_templates && !text[..at].ends_with('-');
        match c {
            '"' => in_string = !in_string,
            _ if in_string => {}
            ',' | ')' if depth == 0 => {
                items.push(text[start..at].trim());
                start = at + 1;
                if c == ')' {
                    items.retain(|item| !matches!(*item, "" | "void"));
                    return Some((items, &text[start..]));
                }
            }
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth = depth.saturating_sub(1),
            '<' if is_angle => depth += 1,
            '>' if is_angle => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    None
}

/// For each list that follows `name` in `text`, how many items it has.
pub fn argument_counts(text: &str, name: &str) -> Vec<usize> {
    let lists = find_word(text, name).filter_map(|at| split_list(&text[at + name.len()..]));
    lists.map(|(items, _)| items.len()).collect()
}

/// What a member is looked up in, for each time that `text` has it: `a.b(c).` for `name` in
/// `f(a.b(c).name)`. It is empty for a name that stands alone.
pub fn receivers(text: &str, name: &str) -> Vec<String> {
    let receiver = |at: usize| {
        let before = text[..at].trim_end();
        let mut depth = 0_usize;
        // White space ends the expression, unless a chain of calls goes on after it.
        let mut is_joined = false;
        let ends = |&(_, c): &(usize, char)| {
            let is_inside = match c {
                ')' | ']' => {
                    depth += 1;
                    true
                }
                '(' | '[' if depth > 0 => {
                    depth -= 1;
                    true
                }
                _ if c.is_whitespace() => depth > 0 || is_joined,
                _ => depth > 0 || is_word_char(c) || ".:?!".contains(c),
            };
            is_joined = c == '.' || is_joined && c.is_whitespace();
            !is_inside
        };
        let start = before.char_indices().rev().find(ends);
        match before.ends_with('.') || before.ends_with("::") {
            true => squash(&before[start.map_or(0, |(at, c)| at + c.len_utf8())..]),
            false => String::new(),
        }
    };
    find_word(text, name).map(receiver).collect()
}

/// From what follows a declared name: its parameters without their names, and its qualifiers.
pub fn parameters(after_name: &str) -> Option<(Vec<String>, &str)> {
    let (items, rest) = split_list(after_name)?;
    // A constructor's initialisers are part of its body.
    let qualifiers = rest.split(':').next().unwrap_or(rest);
    Some((items.into_iter().map(parameter_type).collect(), qualifiers))
}

/// The type, and `=` if there is a default.
fn parameter_type(parameter: &str) -> String {
    const NO_TYPE_ALONE: [&str; 6] = ["const", "struct", "enum", "unsigned", "signed", "long"];
    let (declared, default) = match parameter.split_once('=') {
        Some((declared, _)) => (declared, "="),
        None => (parameter, ""),
    };
    let kind = declared.trim_end().trim_end_matches(is_word_char);
    let is_named = !kind.ends_with(':') && words(kind).any(|word| !NO_TYPE_ALONE.contains(&word));
    squash(if is_named { kind } else { declared }) + default
}

/// As `parameters`, for the languages with modules. Rust's `self` is no argument of a call.
pub fn typed_parameters(language: Language, after_name: &str) -> Option<(Vec<String>, &str)> {
    let is_generic = after_name.starts_with(['<', '[']);
    let start = if is_generic { after_name.find('(')? } else { 0 };
    let (items, rest) = split_list(&after_name[start..])?;
    let is_receiver = |it: &&str| {
        let pattern = it.split(':').next().unwrap_or_default();
        language != Language::Java && matches!(words(pattern).next_back(), Some("self" | "this"))
    };
    let types = items.into_iter().filter(|it| !is_receiver(it)).map(|item| {
        let (name, kind) = match language {
            Language::Java => ("", item.trim_end_matches(is_word_char)),
            Language::Go => item.split_once(' ').unwrap_or(("", item)),
            _ => item.split_once(':').unwrap_or(("", item)),
        };
        let is_optional = language == Language::TypeScript
            && (name.ends_with('?') || item.replace("=>", "").contains('='));
        let mark = match item.contains("...") {
            true => ".",
            false if is_optional => "=",
            false => "",
        };
        squash(kind) + mark
    });
    Some((types.collect(), rest))
}
