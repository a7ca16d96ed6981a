//! Words that landbot does not understand can only make it less sure.

use landbot_blame::{Verdict, blame, diagnose};

use crate::{ALL, Scenario};

const FOREIGN: [&str; 5] = [
    "Fehler beim Schreiben der Datei",
    "»{}« wurde in diesem Gültigkeitsbereich nicht deklariert",
    "« {} » n'a pas été déclaré dans cette portée",
    "‘{}’在此作用域中尚未声明",
    "no se puede abrir '{}'",
];

/// A message in another language, or in none, that may still quote a name.
fn unknown_words(random: &mut fastrand::Rng, name: &str) -> String {
    if random.bool() {
        return FOREIGN[random.usize(..FOREIGN.len())].replace("{}", name);
    }
    let mut words: Vec<String> = (0..random.usize(1..6))
        .map(|_| format!("zq{}{}", random.lowercase(), random.lowercase()))
        .collect();
    if random.bool() {
        words.insert(random.usize(..=words.len()), format!("'{name}'"));
    }
    words.join(" ")
}

/// The log with another severity and message in its first error, if that has a compiler's form.
fn reworded(log: &str, severity: &str, message: &str) -> Option<String> {
    let (before, rest) = log.split_once(" error: ")?;
    let place = before.strip_suffix(" fatal").unwrap_or(before);
    let (_, after) = rest.split_once('\n')?;
    let log = format!("{place} {severity}: {message}\n{after}");
    place.ends_with(':').then_some(log)
}

#[test]
fn unknown_words_never_make_a_culprit() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut tried = 0;
    for text in ALL.iter().flat_map(|it| it.split("== ").skip(1)) {
        let scenario = Scenario::read(text);
        let ranges = scenario.ranges(|red, _| (0, red));
        let convicts = |log: &str| {
            let errors = diagnose(log.as_bytes()).unwrap().errors;
            let answer = blame(&errors, &ranges, &scenario.circumstances);
            answer.is_ok_and(|it| it.verdict == Verdict::Culprit)
        };
        let had_culprit = convicts(&scenario.log);
        let name = scenario.errors[0].symbols.first().map_or("it", |it| it);
        for severity in ["error", "fatal error"].repeat(3) {
            let message = unknown_words(&mut random, name);
            if let Some(log) = reworded(&scenario.log, severity, &message) {
                let may_convict = had_culprit && severity == "error";
                assert!(may_convict || !convicts(&log), "== {text}\nwith\n{log}");
                tried += 1;
            }
        }
    }
    assert!(tried > 500, "only {tried} logs were reworded");
}
