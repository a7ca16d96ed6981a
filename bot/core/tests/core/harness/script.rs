//! Reads scenario files. A step is `verb words key=value: text`, and the lines indented under it.

use std::path::Path;

pub struct Scenario {
    pub file: String,
    pub name: String,
    pub steps: Vec<Step>,
}

#[derive(Clone)]
struct Line {
    file: String,
    number: usize,
    text: String,
}

#[derive(Clone)]
pub struct Step {
    /// The file, the line's number and the line, for the report of a failure.
    pub source: String,
    pub verb: String,
    pub words: Vec<String>,
    options: Vec<(String, String)>,
    /// What follows the colon, with `\n` for a new line.
    inline: String,
    block: Vec<Line>,
}

pub fn read(path: &Path) -> Vec<Scenario> {
    let file = path.file_name().unwrap().to_string_lossy().into_owned();
    let mut sections: Vec<(String, Vec<Line>)> = Vec::new();
    for (number, text) in (1..).zip(std::fs::read_to_string(path).unwrap().lines()) {
        match (text.strip_prefix("== "), sections.last_mut()) {
            (Some(name), _) => sections.push((name.to_owned(), Vec::new())),
            (None, Some((_, lines))) => lines.push(Line {
                file: file.clone(),
                number,
                text: text.to_owned(),
            }),
            (None, None) => assert!(is_comment(text), "{file}:{number} is in no scenario"),
        }
    }
    let scenario = |(name, lines): (String, Vec<Line>)| Scenario {
        file: file.clone(),
        name,
        steps: steps(&lines),
    };
    sections.into_iter().map(scenario).collect()
}

fn is_comment(text: &str) -> bool {
    text.is_empty() || text.starts_with('#')
}

fn steps(lines: &[Line]) -> Vec<Step> {
    let is_under = |line: &Line| line.text.is_empty() || line.text.starts_with("  ");
    let groups = lines.chunk_by(|_, next| is_under(next));
    groups
        .filter(|group| !is_comment(&group[0].text))
        .map(|group| Step::new(&group[0], &group[1..]))
        .collect()
}

impl Step {
    fn new(line: &Line, under: &[Line]) -> Self {
        let (head, inline) = line.text.split_once(':').unwrap_or((&line.text, ""));
        let (options, mut words): (Vec<&str>, Vec<&str>) =
            head.split_whitespace().partition(|word| word.contains('='));
        let options = options.iter().filter_map(|option| option.split_once('='));
        let unindented = |line: &Line| Line {
            text: line.text.get(2..).unwrap_or_default().to_owned(),
            ..line.clone()
        };
        Self {
            source: format!("{}:{}: {}", line.file, line.number, line.text),
            verb: words.remove(0).to_owned(),
            words: words.into_iter().map(str::to_owned).collect(),
            options: options.map(|(k, v)| (k.to_owned(), v.to_owned())).collect(),
            inline: inline.trim().replace("\\n", "\n"),
            block: under.iter().map(unindented).collect(),
        }
    }

    pub fn word(&self, index: usize) -> &str {
        self.words.get(index).expect("the step lacks a word")
    }

    pub fn has_word(&self, word: &str) -> bool {
        self.words.iter().any(|has| has == word)
    }

    pub fn option(&self, key: &str) -> Option<&str> {
        let found = self.options.iter().find(|(has, _)| has == key);
        found.map(|(_, value)| value.as_str())
    }

    /// Fails on a misspelt option, which would otherwise make the scenario test something else.
    pub fn allow_options(&self, keys: &[&str]) {
        for (key, _) in &self.options {
            assert!(keys.contains(&key.as_str()), "there is no option {key}");
        }
    }

    pub fn inline(&self) -> &str {
        &self.inline
    }

    /// What follows the colon, or else the indented lines.
    pub fn text(&self) -> String {
        if !self.inline.is_empty() {
            return self.inline.clone();
        }
        let lines: Vec<&str> = self.block.iter().map(|line| line.text.as_str()).collect();
        lines.join("\n").trim_end().to_owned()
    }

    /// The indented lines, as steps of their own.
    pub fn steps(&self) -> Vec<Step> {
        steps(&self.block)
    }
}
