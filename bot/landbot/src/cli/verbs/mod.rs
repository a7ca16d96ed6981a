//! A verb for each command that a comment can give. It posts that comment as the user: the CLI itself never merges.

mod answer;
mod place;

use anyhow::{Result, bail};
use clap::{
    Arg, ArgAction, ArgMatches, Args, FromArgMatches, Subcommand, error::ErrorKind, value_parser,
};
use landbot_core::{
    Span,
    command::{About, COMMANDS, Command, Spec, Unreadable, parse},
    model::PrSpec,
    record::Place,
    text::one_line,
};

use self::place::Named;
use super::{
    checkout::{RepoOption, Scope},
    github_as_user, print,
};
use crate::{config::Config, failure::bad_input};

/// The CLI answers these by itself, and writes nothing for them.
const READ_ONLY: [&str; 3] = ["plan", "status", "help"];
/// The options of `land`, each of which is also a word of the comment.
const LINKS: [(&str, &str); 2] = [
    (
        "with",
        "Another pull request to land with it, in the order that the policies give",
    ),
    ("after", "A pull request that must land first"),
];
const UNCHANGED: &str = "unchanged";

pub(super) fn specs() -> impl Iterator<Item = &'static Spec> {
    COMMANDS.iter().filter(|it| !READ_ONLY.contains(&it.name))
}

pub(super) struct Verb {
    spec: &'static Spec,
    options: Options,
    links: Vec<(&'static str, PrSpec)>,
    is_unchanged: bool,
}

#[derive(Args)]
struct Options {
    #[arg(value_name = "WORDS")]
    words: Vec<String>,
    /// Words that are never taken for a branch or an option, such as a reason
    #[arg(last = true, value_name = "MORE")]
    more: Vec<String>,
    #[command(flatten)]
    repo: RepoOption,
    /// How long to wait for the service's answer; 0s does not wait
    #[arg(long, env = "LANDBOT_WAIT", default_value = "10s", value_name = "SPAN")]
    wait: Span,
}

/// Whether it is too drastic to be given on the current branch by default.
fn needs_a_name(spec: &Spec) -> bool {
    matches!(spec.name, "revert" | "reapply")
}

fn subcommand(spec: &'static Spec) -> clap::Command {
    let (target, help) = match spec.about {
        _ if needs_a_name(spec) => (
            "PR|COMMIT",
            "First a pull request's number, URL or branch, or a commit",
        ),
        About::Repo => (
            "[PR|ISSUE]",
            "First the number or URL of where to comment; by default the policy's contact issue, or else the latest commit",
        ),
        _ => (
            "[PR|COMMIT]",
            "First a pull request's number, URL or branch, or a commit; by default the current branch's pull request",
        ),
    };
    let rest = match spec.arguments {
        "" => String::new(),
        arguments => format!(". Then {arguments}, as in a comment"),
    };
    let mut does = spec.does.chars();
    let about: String = does
        .next()
        .into_iter()
        .flat_map(char::to_uppercase)
        .chain(does)
        .collect();
    let usage = format!(
        "landbot {} [OPTIONS] {target} {}",
        spec.name, spec.arguments
    );
    let command = Options::augment_args(clap::Command::new(spec.name))
        .about(about)
        .override_usage(usage.trim_end().to_owned())
        // `mut_arg` would move it to the end, and clap goes by the order.
        .mut_args(|it| match it.get_id() == "words" {
            true => it.help(format!("{help}{rest}")).required(needs_a_name(spec)),
            false => it,
        })
        .after_help(format!(
            "It comments `/landbot {}` as you, and prints the service's answer. It exits with 1 if that is a refusal.",
            spec.name
        ));
    match spec.name {
        "land" => command.args(LINKS.map(|(name, help)| {
            (Arg::new(name).long(name).value_name("PR").help(help))
                .action(ArgAction::Append)
                .value_parser(value_parser!(PrSpec))
        })),
        "reapply" => command.arg(
            (Arg::new(UNCHANGED)
                .long(UNCHANGED)
                .action(ArgAction::SetTrue))
            .help("Let it come back with no fix"),
        ),
        _ => command,
    }
}

impl Subcommand for Verb {
    fn augment_subcommands(cli: clap::Command) -> clap::Command {
        cli.subcommands(specs().map(subcommand))
    }

    fn augment_subcommands_for_update(cli: clap::Command) -> clap::Command {
        Self::augment_subcommands(cli)
    }

    fn has_subcommand(name: &str) -> bool {
        specs().any(|it| it.name == name)
    }
}

impl FromArgMatches for Verb {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let found = (matches.subcommand())
            .and_then(|(name, it)| Some((specs().find(|it| it.name == name)?, it)));
        let (spec, matches) =
            found.ok_or_else(|| clap::Error::new(ErrorKind::InvalidSubcommand))?;
        let links = LINKS.iter().flat_map(|(word, _)| {
            let prs = matches.try_get_many::<PrSpec>(word).ok().flatten();
            prs.into_iter().flatten().map(|pr| (*word, pr.clone()))
        });
        Ok(Self {
            spec,
            options: Options::from_arg_matches(matches)?,
            links: links.collect(),
            is_unchanged: matches!(matches.try_get_one(UNCHANGED), Ok(Some(true))),
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}

pub(super) async fn run(verb: Verb, config: &Config) -> Result<()> {
    let Verb { spec, options, .. } = &verb;
    let scope = Scope::new(config, options.repo.clone())?;
    let named = match options.words.first() {
        Some(word) => Named::read(word, spec)?,
        None => None,
    };
    if named.is_none() && needs_a_name(spec) {
        return Err(bad_input(format!(
            "name the pull request or the commit to {} first",
            spec.name
        )));
    }
    let mut words = vec![format!("/landbot {}", spec.name)];
    // More commits may follow, and then only those that the comment names are reverted.
    if let (Some(Named::Commit(commit)), "revert") = (&named, spec.name) {
        words.push(commit.id.clone());
    }
    words.extend(verb.is_unchanged.then(|| UNCHANGED.to_owned()));
    let written = options.words.iter().skip(usize::from(named.is_some()));
    words.extend(written.chain(&options.more).map(|it| one_line(it)));
    for (word, pr) in &verb.links {
        words.push(format!("{word} {}", scope.resolve(pr)?));
    }
    let text = words.join(" ");
    match parse(&text) {
        Some(Err(Unreadable(why))) => return Err(bad_input(format!("nothing was posted. {why}"))),
        // The service would revert those commits, and not the pull request.
        Some(Ok(Command::Revert { commits, .. }))
            if !commits.is_empty() && !matches!(named, Some(Named::Commit(_))) =>
        {
            return Err(bad_input("give a pull request or commits, not both"));
        }
        _ => {}
    }

    let github = github_as_user(config).await?;
    let place = place::find(named.as_ref(), spec, &scope, &github).await?;
    let posted = match github.post(&place, &text).await? {
        Ok(posted) => posted,
        Err(refusal) => bail!(
            "GitHub refused the comment on {place}: {refusal}; check that the token may write to {}",
            if matches!(place, Place::Thread(_)) {
                "pull requests"
            } else {
                "contents"
            }
        ),
    };
    print(&format!(
        "Commented `{text}` on {place}: {}",
        one_line(&posted.url)
    ))?;
    let Some((answer, is_accepted)) =
        answer::wait_for(&github, &place, &posted, options.wait).await
    else {
        return print(
            "landbot has not answered yet. If its service runs on this repository, it will answer there.",
        );
    };
    print(&answer)?;
    if !is_accepted {
        bail!("the service refused that command");
    }
    Ok(())
}
