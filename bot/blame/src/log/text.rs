//! String helpers that the formats share.

/// A regular expression that is compiled when it is first needed.
macro_rules! pattern {
    ($pattern:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($pattern).expect("a valid pattern"));
        &*PATTERN
    }};
}
pub(super) use pattern;

pub fn contains_any(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}

pub fn starts_with_any(text: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| text.starts_with(prefix))
}

pub fn ends_with_any(text: &str, suffixes: &[&str]) -> bool {
    suffixes.iter().any(|suffix| text.ends_with(suffix))
}

pub fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

pub fn base_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

pub fn clip(text: &str, bytes: usize) -> String {
    text[..text.floor_char_boundary(bytes)].to_owned()
}

/// Splits a message into its own words and the names that it quotes, in any tool's quote marks.
/// Each quotation leaves `''` in the words.
pub fn split_quotes(message: &str) -> (String, Vec<&str>) {
    let (mut words, mut names) = (String::new(), Vec::new());
    let mut rest = message;
    while let Some(open) = rest.chars().next() {
        rest = &rest[open.len_utf8()..];
        let closers: &[char] = match open {
            '‘' => &['’'],
            '`' => &['\'', '`'],
            '"' => &['"'],
            // After a letter it is an apostrophe.
            '\'' if !words.ends_with(char::is_alphanumeric) => &['\''],
            _ => &[],
        };
        if closers.is_empty() {
            words.push(open);
        } else if let Some((name, after)) = rest.split_once(closers) {
            words.push_str("''");
            names.push(name);
            rest = after;
        } else {
            words.push(open);
            words.push_str(rest);
            break;
        }
    }
    (words, names)
}

pub fn quoted(message: &str) -> Vec<String> {
    let names = split_quotes(message).1;
    names.into_iter().map(str::to_owned).collect()
}

/// A place in a source file.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub file: &'a str,
    pub line: Option<u32>,
    pub column: Option<u32>,
}

impl<'a> Place<'a> {
    /// Reads `file`, `file:1`, `file:1:2`, `file(1)` or `file(1,2)`.
    pub fn parse(text: &'a str) -> Option<Self> {
        let text = text.trim();
        let bracketed = text
            .strip_suffix(')')
            .and_then(|rest| rest.rsplit_once('('));
        let (file, numbers) = match bracketed {
            Some((file, numbers)) if numbers.split(',').all(is_number) => (file, numbers),
            _ => {
                let mut file = text;
                while let Some((head, _)) = file.rsplit_once(':').filter(|(_, n)| is_number(n)) {
                    file = head;
                }
                (file, text.get(file.len() + 1..).unwrap_or(""))
            }
        };
        let mut numbers = numbers.split([':', ',']).map(|number| number.parse().ok());
        is_path(file).then(|| Self {
            file,
            line: numbers.next().flatten(),
            column: numbers.next().flatten(),
        })
    }

    /// Like `parse`, for a place that must have a line.
    pub fn with_line(text: &'a str) -> Option<Self> {
        Self::parse(text).filter(|place| place.line.is_some())
    }
}

/// Tells a path from prose, or from echoed source code that holds one.
fn is_path(text: &str) -> bool {
    if text.starts_with('<') && text.ends_with('>') || text == "{standard input}" {
        return true;
    }
    let has_drive = matches!(text.as_bytes(), [_, b':', b'/' | b'\\', ..]);
    let is_absolute = has_drive || text.starts_with('/') && !starts_with_any(text, &["// ", "/*"]);
    let may_hold_spaces = is_absolute || text.starts_with("../") || text.starts_with("..\\");
    !text.is_empty()
        && !text.contains(['"', '|', '`', '‘', ';', '\t'])
        && !text.contains(": ")
        && (may_hold_spaces || !text.contains([' ', '\'']))
}
