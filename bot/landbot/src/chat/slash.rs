//! The slash commands, made from the one table of commands, and what their options come to.

use std::collections::BTreeMap;

use landbot_core::{
    RepoName,
    command::{About, COMMANDS, Spec},
    model::{CommitSpec, PrSpec, Target},
    text::{code, list},
};
use serde::{Deserialize, Serialize};

const SUBCOMMAND: u8 = 1;
const CHAT_INPUT: u8 = 1;
const STRING: u8 = 3;
const LONGEST_DESCRIPTION: usize = 100;
const LONGEST_OPTION: usize = 500;

/// A command, a subcommand or an option, as it is registered and as Discord gives it back.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Definition {
    #[serde(rename = "type")]
    kind: u8,
    name: String,
    description: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    required: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_length: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    options: Vec<Definition>,
}

impl Definition {
    fn new(kind: u8, name: &str, description: &str, options: Vec<Self>) -> Self {
        let mut description = description.trim().replace('`', "");
        if description.chars().count() > LONGEST_DESCRIPTION {
            description = description.chars().take(LONGEST_DESCRIPTION - 1).collect();
            description.push('…');
        }
        Self {
            kind,
            name: name.to_owned(),
            description,
            options,
            ..Self::default()
        }
    }

    fn text(name: &str, description: &str, required: bool) -> Self {
        Self {
            required,
            max_length: Some(LONGEST_OPTION),
            ..Self::new(STRING, name, description, Vec::new())
        }
    }
}

/// `/landbot`, with a subcommand for each command.
pub fn definition() -> Definition {
    let subcommands = COMMANDS.iter().map(subcommand).collect();
    Definition::new(
        CHAT_INPUT,
        "landbot",
        "Land, revert and reapply patches",
        subcommands,
    )
}

fn subcommand(spec: &Spec) -> Definition {
    let pr = |required| {
        Definition::text(
            "pr",
            "The pull request, as 123, repo#123 or its URL. Or a commit, as its id, repo@ID or its URL",
            required,
        )
    };
    let repo = || Definition::text("repo", "The repository, if not the usual one", false);
    let mut options = match spec.about {
        About::Pull => vec![pr(true)],
        About::Repo => vec![repo()],
        About::Either => vec![pr(false), repo()],
    };
    let usage = spec.arguments.trim();
    if !usage.is_empty() {
        options.push(Definition::text(
            "arguments",
            usage,
            !usage.starts_with('['),
        ));
    }
    // Discord wants what is required first.
    options.sort_by_key(|option| !option.required);
    Definition::new(SUBCOMMAND, spec.name, spec.does, options)
}

/// What was typed, as an interaction carries it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Typed {
    name: String,
    value: String,
    options: Vec<Typed>,
}

/// The repositories that a command may be about.
pub struct Repos<'a> {
    pub all: &'a [RepoName],
    pub default: Option<&'a RepoName>,
}

impl Typed {
    /// What the command is about and how a comment would put it, or why not, as Markdown.
    pub fn read(&self, repos: &Repos<'_>) -> Result<(Target, String), String> {
        let Some(Self { name, options, .. }) = self.options.first() else {
            return Err("Choose a command. `/landbot help` lists them.".to_owned());
        };
        let options: BTreeMap<&str, &str> = (options.iter())
            .map(|option| (option.name.as_str(), option.value.trim()))
            .collect();
        if options
            .values()
            .any(|it| it.chars().count() > LONGEST_OPTION)
        {
            return Err(format!(
                "That is too long. An option can have at most {LONGEST_OPTION} characters."
            ));
        }
        let here = || match options.get("repo") {
            Some(written) => repos.named(written),
            // Help is the same everywhere.
            None => repos.usual(name == "help"),
        };
        let change = options.get("pr").copied();
        let ids = change
            .unwrap_or_default()
            .split([' ', ','])
            .filter(|it| !it.is_empty());
        let commits: Result<Vec<CommitSpec>, _> = ids.map(str::parse).collect();
        let (commits, mut words) = (commits.unwrap_or_default(), vec!["/landbot", name]);
        let on = match (change, commits.first()) {
            (Some(written), Some(first)) => {
                let repo = first
                    .repo
                    .as_ref()
                    .map_or_else(here, |it| repos.named(it))?;
                match first.id.parse() {
                    // It takes ids as arguments, and the handler completes them.
                    _ if name == "revert" => {
                        words.extend(written.split_whitespace());
                        Target::Repo(repo.clone())
                    }
                    Ok(sha) if commits.len() == 1 => Target::Commit(repo.commit(&sha)),
                    _ => return Err("Name one commit, by all 40 digits of its hash.".to_owned()),
                }
            }
            (Some(written), None) => {
                let spec: PrSpec = written.parse().map_err(|_| {
                    format!(
                        "{} is not a pull request. Write 123, repo#123 or its URL.",
                        code(written)
                    )
                })?;
                Target::Pr(match (spec.absolute(), spec.repo_name()) {
                    (Some(pr), _) => spec.seen_from(repos.named(pr.repo.as_str())?),
                    (None, Some(repo)) => spec.seen_from(repos.named(repo)?),
                    (None, None) => spec.seen_from(here()?),
                })
            }
            (None, _) => Target::Repo(here()?.clone()),
        };
        // On one line, so that no argument is a second command.
        let arguments = options.get("arguments").unwrap_or(&"").split_whitespace();
        words.extend(arguments);
        Ok((on, words.join(" ")))
    }
}

impl Repos<'_> {
    /// By `owner/name`, or by a `name` that only one has. One that is hidden is as one unknown.
    pub fn named(&self, written: &str) -> Result<&RepoName, String> {
        let mut found = self.all.iter().filter(|repo| {
            [repo.as_str(), repo.name()]
                .iter()
                .any(|name| name.eq_ignore_ascii_case(written))
        });
        match (found.next(), found.next()) {
            (Some(repo), None) => Ok(repo),
            _ => Err(format!(
                "I take no commands for {} here. {}",
                code(written),
                self.choices()
            )),
        }
    }

    fn usual(&self, will_any_do: bool) -> Result<&RepoName, String> {
        match (self.default, self.all) {
            (Some(default), all) if all.contains(default) => Ok(default),
            (None, [only]) => Ok(only),
            (_, [first, ..]) if will_any_do => Ok(first),
            _ => Err(format!("Name the repository. {}", self.choices())),
        }
    }

    fn choices(&self) -> String {
        match self.all {
            [] => {
                "I have no repository to offer: either I am still starting, or mine are private. Whoever runs landbot can allow those with `show_private`."
                    .to_owned()
            }
            all => format!("I work on {}.", list(all)),
        }
    }
}
