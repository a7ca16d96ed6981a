//! Signs that something failed, from a tool that no other format knows.

use super::compiler::{gutter, is_caret};
use super::{Event, Format};
use crate::log::model::{BuildError, Class};
use crate::log::scan::Cursor;
use crate::log::text::{Place, contains_any, pattern, starts_with_any};

pub const FAILURE: Format = Format {
    triggers: &[],
    late_triggers: &[
        "xit ",
        "xited",
        "fail",
        "Fail",
        "FAIL",
        "rror",
        "ERR",
        "FATAL",
        "E: ",
        "panic",
        "xception",
        "terminated",
        "non-zero",
        "Abort",
    ],
    read,
};

/// A compiler's error in another language. Its words could as well be about a full disk.
pub const TRANSLATED: Format = Format {
    triggers: &[],
    late_triggers: &[
        "Fehler",
        "erreur",
        "errore",
        "erro:",
        "fout:",
        "fel:",
        "błąd",
        "ошибка",
        "помилка",
        "エラー",
        "错误",
        "錯誤",
        "오류",
    ],
    read: read_translated,
};

fn read(line: &str, cursor: &mut Cursor) -> Option<Event> {
    let sign = pattern!(
        r"(?x-u)
          \b[Ee]xit(?:ed)?(?:\ with)?(?:\ (?:return|exit|error))?\ (?:[Cc]ode|status|value)[:=\ ]+[('\x22]?-?(?:[1-9]|0x)
        | ^\+\ exit\ [1-9] | exited\ with\ [1-9] | non-zero\ (?:exit|code|status)
        | (?i:\b(?:build|job|step|task|command|script|compilation|pipeline)\ (?:has\ )?(?:failed|failure|terminated))
        | (?:^|[\ -/:-~]\ |\[)(?:FAILED|FAILURE)\b | ^FAIL\b | ^Failed\ to\  | \[(?:ERROR|FATAL)\]
        | ^(?:npm\ ERR!|npm\ error|E:\ |panic:\ |Exception\ in\ thread|Aborted|FATAL|ERROR\b)
        | (?:^|[\ \]])(?:[A-Za-z.]*Error|error|[A-Za-z.]+Exception)(?:\[[A-Z0-9]+\]|\ [A-Z]+[0-9]+)?:\ 
        | \b[1-9][0-9]*\ (?:errors?|failed)\b | panicked\ at\ "
    );
    let is_sign = sign.is_match(line) && !is_remark(line, cursor);
    is_sign.then(|| Event::Failure(BuildError::new(Class::Unknown, line).quoting(line)))
}

/// Whether the line only speaks of a failure: a warning, echoed source, a command or a commit.
pub fn is_remark(line: &str, cursor: &Cursor) -> bool {
    let starts = [
        "-- ",
        "PASS: ",
        "XFAIL: ",
        "HEAD is now at",
        "checking ",
        "Commit message",
    ];
    contains_any(
        line,
        &[
            "warning: ",
            "note: ",
            "WARNING: ",
            "[WARNING]",
            "echo ",
            "(ignored)",
        ],
    ) || starts_with_any(line, &starts)
        || gutter(line).is_some()
        || cursor
            .following()
            .next()
            .is_some_and(|text| is_caret(&text))
}

fn read_translated(line: &str, _: &mut Cursor) -> Option<Event> {
    let (origin, rest) = line.split_once(": ")?;
    let severity = rest.split([':', '：']).next()?;
    let mut words = TRANSLATED.late_triggers.iter();
    let is_error = severity.len() < 40
        && severity.len() < rest.len()
        && words.any(|word| severity.contains(word.trim_end_matches(':')));
    let error = BuildError::new(Class::Unknown, rest).at(Place::with_line(origin));
    (is_error && Place::parse(origin).is_some()).then(|| Event::Derailed(error.quoting(line)))
}
