//! The logs in `samples/`. Each starts with `=== NAME | CLASS | FILE:LINE | PART OF THE MESSAGE`.

pub struct Sample {
    pub name: &'static str,
    pub class: &'static str,
    pub place: &'static str,
    pub mentions: &'static str,
    pub log: &'static str,
}

pub fn all() -> Vec<Sample> {
    let files = [
        include_str!("samples/breakages.txt"),
        include_str!("samples/lookalikes.txt"),
        include_str!("samples/builders.txt"),
        include_str!("samples/languages.txt"),
        include_str!("samples/unknown.txt"),
    ];
    let cases = files
        .into_iter()
        .flat_map(|file| file.split("\n=== ").skip(1));
    cases.map(parse).collect()
}

pub fn named(name: &str) -> &'static str {
    let sample = all().into_iter().find(|sample| sample.name == name);
    sample.expect("a sample of that name").log
}

fn parse(case: &'static str) -> Sample {
    let (heading, log) = case.split_once('\n').expect("a heading and a log");
    let mut fields = heading.split('|').map(str::trim);
    let mut field = || fields.next().unwrap_or("");
    Sample {
        name: field(),
        class: field(),
        place: field(),
        mentions: field(),
        log,
    }
}
