//! Finds comments, strings and the ends of statements.

use super::{
    Language, is_word_char,
    keywords::{is_group, opens_imports},
};

/// The text as ASCII with comments blanked, and the same with the strings of sources blanked too.
pub fn blank(language: Language, bytes: &[u8]) -> (String, String) {
    let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
    let mut text: Vec<u8> = bytes
        .iter()
        .map(|&byte| if byte.is_ascii() { byte } else { b'?' })
        .collect();
    let mut strings = Vec::new();
    let mut at = 0;
    while language != Language::Other
        && let Some(skip) = next_opener(language, &text[at..])
    {
        at += skip;
        at += if let Some(length) = comment_length(language, &text[at..]) {
            erase(&mut text[at..at + length]);
            length
        } else if let Some(length) = string_length(language, &text, at) {
            strings.push(at + 1..at + length - 1);
            length
        } else {
            1
        };
    }
    let mut bare = text.clone();
    if language.is_source() {
        for string in strings {
            erase(&mut bare[string]);
        }
    }
    let string = |ascii| String::from_utf8(ascii).unwrap_or_default();
    (string(text), string(bare))
}

fn next_opener(language: Language, rest: &[u8]) -> Option<usize> {
    match language {
        Language::Go | Language::TypeScript => {
            let next = memchr::memchr3(b'/', b'"', b'\'', rest);
            memchr::memchr(b'`', &rest[..next.unwrap_or(rest.len())]).or(next)
        }
        _ if language.is_source() => memchr::memchr3(b'/', b'"', b'\'', rest),
        _ => memchr::memchr2(b'#', b'"', rest),
    }
}

fn erase(bytes: &mut [u8]) {
    for byte in bytes {
        *byte = if *byte == b'\n' { b'\n' } else { b' ' };
    }
}

fn comment_length(language: Language, rest: &[u8]) -> Option<usize> {
    let through = |end: &[u8]| {
        memchr::memmem::find(&rest[2..], end).map_or(rest.len(), |at| 2 + at + end.len())
    };
    match (language, rest) {
        (_, [b'/', b'*', ..]) => Some(through(b"*/")),
        (Language::CMake, [b'#', b'[', b'[', ..]) => Some(through(b"]]")),
        (_, [b'/', b'/', ..] | [b'#', ..]) => {
            Some(memchr::memchr(b'\n', rest).unwrap_or(rest.len()))
        }
        _ => None,
    }
}

/// The length, with its quotes, of the string that opens at `start`.
fn string_length(language: Language, text: &[u8], start: usize) -> Option<usize> {
    let rest = &text[start..];
    let before = start.checked_sub(1).map(|at| text[at]);
    let quote = rest[0];
    let separates_digits = language == Language::C
        && quote == b'\''
        && before.is_some_and(|byte| byte.is_ascii_hexdigit());
    if language == Language::TypeScript && quote == b'/' {
        return regex_length(text, start);
    }
    if quote == b'/' || separates_digits || before == Some(b'\\') {
        return None;
    }
    if language == Language::C && quote == b'"' && before == Some(b'R') {
        let open = rest.iter().take(18).position(|&byte| byte == b'(')?;
        let end = [b")", &rest[1..open], b"\""].concat();
        return Some(memchr::memmem::find(rest, &end).map_or(rest.len(), |at| at + end.len()));
    }
    let through = |end: &[u8]| {
        let at = memchr::memmem::find(rest.get(end.len()..)?, end)?;
        Some(at + 2 * end.len())
    };
    match (language, rest) {
        // A lifetime has no closing quote.
        (Language::Rust, [b'\'', first, second, ..])
            if !b"\\?".contains(first) && *second != b'\'' =>
        {
            return None;
        }
        (Language::Rust, [b'"', ..]) if text[..start].ends_with(b"r#") => {
            return memchr::memmem::find(&rest[1..], b"\"#").map(|at| at + 2);
        }
        (Language::Rust, [b'"', ..]) if before == Some(b'r') => return through(b"\""),
        (Language::Go, [b'`', ..]) => return through(b"`"),
        (Language::Java, [b'"', b'"', b'"', ..]) => return through(b"\"\"\""),
        _ => {}
    }
    let spans_lines =
        quote == b'`' || quote == b'"' && matches!(language, Language::CMake | Language::Rust);
    let mut at = 1;
    loop {
        match *rest.get(at)? {
            b'\\' => at += 2,
            b'\n' if !spans_lines => return None,
            byte if byte == quote => return Some(at + 1),
            _ => at += 1,
        }
    }
}

/// The length, with its slashes, of JavaScript's regular expression that opens at `start`. It stands
/// where no division can.
fn regex_length(text: &[u8], start: usize) -> Option<usize> {
    let before = text[..start].trim_ascii_end();
    let is_operand = before.last().is_some_and(|it| b"(,=:[!&|?;".contains(it));
    if !is_operand && !before.ends_with(b"return") && !before.ends_with(b"=>") {
        return None;
    }
    let (mut at, mut in_class) = (1, false);
    loop {
        match *text.get(start + at)? {
            b'\\' => at += 1,
            b'\n' => return None,
            b'[' => in_class = true,
            b']' => in_class = false,
            b'/' if !in_class => return Some(at + 1),
            _ => {}
        }
        at += 1;
    }
}

/// For each line, the first line of the statement that it is part of.
pub fn statement_heads(language: Language, bare: &str) -> Vec<usize> {
    let mut heads = Vec::new();
    let mut open = None;
    let mut depth = 0;
    let mut in_directive = false;
    let mut in_string = false;
    let mut import_depth = 0_usize;
    for (number, line) in bare.lines().map(str::trim_ascii).enumerate() {
        if language == Language::C && !in_directive && line.starts_with('#') {
            (open, in_directive) = (None, true);
        }
        let head = open.unwrap_or(number);
        heads.push(head);
        let goes_on = match language {
            Language::C if in_directive => {
                in_directive = line.ends_with('\\');
                in_directive
            }
            // A list of imports is one statement with the module that they come from.
            Language::Rust | Language::TypeScript if import_depth > 0 || opens_imports(line) => {
                import_depth += line.matches('{').count();
                import_depth = import_depth.saturating_sub(line.matches('}').count());
                import_depth > 0
            }
            _ if language.is_source() && line.is_empty() => open.is_some() && depth > 0,
            // An attribute or an annotation is a statement of its own.
            Language::Rust | Language::Java if depth == 0 && line.starts_with(['#', '@']) => false,
            Language::C | Language::Rust | Language::Java => c_goes_on(line, &mut depth),
            Language::Go if is_group(line) => false,
            // These need no semicolon, so a line goes on only if it cannot end as it does.
            Language::Go | Language::TypeScript => {
                c_goes_on(line, &mut depth)
                    && (depth > 0 || line.ends_with(['=', '.', '|', '&', '+']))
            }
            Language::CMake => cmake_goes_on(line, &mut depth, &mut in_string),
            Language::OtherBuild => line.ends_with('\\'),
            Language::Settings | Language::Other => false,
        };
        open = goes_on.then_some(head);
    }
    heads
}

fn c_goes_on(line: &str, depth: &mut usize) -> bool {
    for byte in line.bytes() {
        match byte {
            b'(' => *depth += 1,
            b')' => *depth = depth.saturating_sub(1),
            b';' | b'{' | b'}' => *depth = 0,
            _ => {}
        }
    }
    // A macro in capitals that fills a line is a statement, though it has no semicolon.
    let is_macro = || {
        let name = line.split('(').next().unwrap_or(line);
        name.chars()
            .all(|c| is_word_char(c) && !c.is_ascii_lowercase())
    };
    match line.as_bytes().last() {
        Some(b';' | b'{' | b'}') => false,
        Some(b',' | b':') => *depth > 0,
        Some(b')') => *depth > 0 || !is_macro(),
        _ => true,
    }
}

fn cmake_goes_on(line: &str, depth: &mut usize, in_string: &mut bool) -> bool {
    let mut bytes = line.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => *in_string = !*in_string,
            b'(' if !*in_string => *depth += 1,
            b')' if !*in_string => *depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    *depth > 0
}
