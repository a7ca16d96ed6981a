//! What `landbot blame` answers, as JSON, as text for a terminal, and as Markdown.

use std::collections::BTreeMap;

use landbot_blame::{Blame, Class, Sha, Suspect, Verdict};
use landbot_core::{
    RepoName, Time,
    model::stamp,
    record::RebuildResult,
    text::{block, code, count, link, one_line, paragraphs, prose},
};
use serde::Serialize;

use crate::cli::render::{BOLD, DIM, RED, YELLOW};

/// How many suspects are shown, and how much evidence for each.
const MOST_SHOWN: usize = 3;
const MOST_LOG_LINES: usize = 8;

/// Its JSON is public.
#[derive(Serialize)]
pub(super) struct Answer {
    #[serde(flatten)]
    pub blame: Blame,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rebuilds: Vec<RebuildResult>,
    /// The build that was blamed, unless it was only a log.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build: Option<FailedBuild>,
    /// What failed, in one line.
    #[serde(rename = "error", skip_serializing_if = "Option::is_none")]
    pub headline: Option<String>,
    /// The command that reverts the culprit, if there is one that still stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revert: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reverted_by: Option<Sha>,
    /// For a branch that is green, the address of its last red build.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_red: Option<String>,
    /// The log's own lines.
    #[serde(skip)]
    pub excerpt: Vec<String>,
    /// The author and the address of each suspect.
    #[serde(skip)]
    pub commits: BTreeMap<Sha, (String, String)>,
    /// Each is a sentence, and perhaps a command to go with it.
    #[serde(skip)]
    pub advice: Vec<(String, Option<String>)>,
}

#[derive(Serialize)]
pub(super) struct FailedBuild {
    pub builder: String,
    pub url: String,
    pub repo: RepoName,
    pub branch: String,
    pub commit: Sha,
    pub finished: Time,
}

/// `dir` is already quoted.
pub(super) fn revert_command(dir: Option<&str>, commit: &Sha, is_merge: bool) -> String {
    let dir = dir.map(|dir| format!("-C {dir} ")).unwrap_or_default();
    format!(
        "git {dir}revert {}{commit}",
        if is_merge { "-m 1 " } else { "" }
    )
}

impl Answer {
    pub fn of(blame: Blame) -> Self {
        Self {
            blame,
            rebuilds: Vec::new(),
            build: None,
            headline: None,
            revert: None,
            reverted_by: None,
            last_red: None,
            excerpt: Vec::new(),
            commits: BTreeMap::new(),
            advice: Vec::new(),
        }
    }

    pub fn nobody(class: Class, explanation: Vec<String>) -> Self {
        Self::of(Blame {
            verdict: Verdict::None,
            class,
            suspects: Vec::new(),
            explanation,
            warnings: Vec::new(),
        })
    }

    pub fn culprit(&self) -> Option<&Suspect> {
        (self.blame.suspects.first()).filter(|_| self.blame.verdict == Verdict::Culprit)
    }

    /// With whether each is the culprit.
    fn shown(&self) -> impl Iterator<Item = (&Suspect, bool)> {
        let ranked = self.blame.suspects.iter().take(MOST_SHOWN).enumerate();
        ranked.map(|(rank, it)| (it, rank == 0 && self.culprit().is_some()))
    }

    /// Where it is, unless that goes without saying.
    fn place_of(&self, suspect: &Suspect) -> String {
        let home = self.build.as_ref().map_or(".", |it| it.repo.as_str());
        match suspect.repo == home {
            true => String::new(),
            false => format!(" in {}", suspect.repo),
        }
    }

    fn log_lines(&self) -> &[String] {
        &self.excerpt[..self.excerpt.len().min(MOST_LOG_LINES)]
    }

    /// What there is to say after the suspects.
    fn reasons(&self) -> Vec<String> {
        let lead = match self.blame.suspects.len() {
            0 if self.headline.is_some() => Some("No commit is a suspect.".to_owned()),
            all if all > MOST_SHOWN => Some(format!(
                "`landbot blame --json` lists {}.",
                count(all - MOST_SHOWN, "more suspect")
            )),
            _ => None,
        };
        lead.into_iter()
            .chain(self.blame.explanation.clone())
            .collect()
    }

    fn next_steps(&self) -> impl Iterator<Item = (String, Option<String>)> {
        let revert = self.revert.clone().map(|command| {
            let how = match (&self.build, self.culprit()) {
                (Some(_), Some(it)) => {
                    format!("To revert it, in an up-to-date checkout of {}:", it.repo)
                }
                _ => "To revert it:".to_owned(),
            };
            (how, Some(command))
        });
        revert.into_iter().chain(self.advice.clone())
    }

    pub fn text(&self) -> String {
        let mut failure = Vec::from_iter(self.build.as_ref().map(|it| {
            format!(
                "{BOLD}{}{BOLD:#} failed on {} of {} at {}, {}: {}",
                one_line(&it.builder),
                it.branch,
                it.repo,
                it.commit.short(),
                stamp(it.finished),
                one_line(&it.url)
            )
        }));
        failure.extend(
            self.headline
                .iter()
                .map(|it| format!("{}: {it}", self.blame.class)),
        );
        failure.extend(
            self.log_lines()
                .iter()
                .map(|it| format!("    {DIM}{}{DIM:#}", one_line(it))),
        );
        let mut suspects = Vec::new();
        for (suspect, is_culprit) in self.shown() {
            let (style, word) = if is_culprit {
                (RED, "culprit")
            } else {
                (YELLOW, "suspect")
            };
            suspects.push(format!(
                "{style}{word}{style:#} {BOLD}{}{BOLD:#}{}  {}",
                suspect.sha.short(),
                self.place_of(suspect),
                one_line(&suspect.title)
            ));
            let about = self.commits.get(&suspect.sha);
            suspects
                .extend(about.map(|(author, url)| {
                    format!("    {DIM}by {}, {url}{DIM:#}", one_line(author))
                }));
            let evidence = suspect.evidence.iter().take(MOST_SHOWN);
            suspects.extend(evidence.map(|it| format!("    {}", one_line(&it.text))));
        }
        let reasons = self.reasons().iter().map(|it| one_line(it)).collect();
        let next = self.next_steps().map(|(words, command)| {
            let command = command.map(|it| format!("\n    {}", one_line(&it)));
            one_line(&words) + &command.unwrap_or_default()
        });
        paragraphs(
            [failure, suspects, reasons, next.collect()].map(|it: Vec<String>| it.join("\n")),
        )
    }

    pub fn markdown(&self) -> String {
        let commit = |it: &Suspect| {
            let (author, url) = self.commits.get(&it.sha).cloned().unwrap_or_default();
            let by = if author.is_empty() {
                author
            } else {
                format!(" by {}", code(&author))
            };
            format!(
                "{}{} {}{by}",
                link(it.sha.short(), &url),
                prose(&self.place_of(it)),
                code(&it.title)
            )
        };
        let mut parts = Vec::from_iter(self.build.as_ref().map(|it| {
            let lead = match self.culprit() {
                Some(culprit) => format!("**{} broke the build.** ", code(culprit.sha.short())),
                None => String::new(),
            };
            format!(
                "{lead}{} failed on {} at {}:",
                link(&it.builder, &it.url),
                code(&it.branch),
                code(it.commit.short())
            )
        }));
        parts.extend(match self.log_lines() {
            [] => self
                .headline
                .as_ref()
                .map(|it| block(std::slice::from_ref(it))),
            lines => Some(block(lines)),
        });
        for (suspect, is_culprit) in self.shown() {
            let role = if is_culprit {
                "The culprit"
            } else {
                "A suspect"
            };
            let evidence = suspect.evidence.iter().take(MOST_SHOWN);
            let evidence: String = evidence
                .map(|it| format!("\n- {}", prose(&it.text)))
                .collect();
            parts.push(format!("{role} is {}.{evidence}", commit(suspect)));
        }
        parts.push(Vec::from_iter(self.reasons().iter().map(|it| prose(it))).join(" "));
        for (words, command) in self.next_steps() {
            parts.push(prose(&words));
            parts.extend(command.map(|it| block(&[it])));
        }
        paragraphs(parts)
    }
}
