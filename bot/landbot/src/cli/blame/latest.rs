//! A bare `landbot blame`: the latest red build of the repository, if it is still red.

use anyhow::{Result, ensure};
use landbot_blame::Class;
use landbot_core::{
    model::{Colour, stamp},
    text::{count, list},
};

use super::{
    answer::Answer,
    build::{Investigation, Trail},
};
use crate::{
    cli::{
        checkout::Scope,
        github_as_user,
        project::{self, Cache},
        recent::{self, BranchNow, Builder},
    },
    config::Config,
};

/// How many other red builders are named.
const MOST_OTHERS: usize = 5;

pub(super) async fn blame(scope: Scope<'_>, cache: &Cache, config: &Config) -> Result<Answer> {
    let repo = scope.project()?;
    let mut policies = project::policies_of(&repo, scope.known);
    let github = github_as_user(config).await?;
    let branches = recent::read(&repo, &mut policies, &github).await?;
    let mut red: Vec<&Builder> = branches.iter().flat_map(|it| &it.builders).collect();
    ensure!(!red.is_empty(), recent::nothing_built(&branches));
    red.retain(|it| it.is_red());
    red.sort_by_key(|it| std::cmp::Reverse(it.latest().finished));
    let Some((builder, others)) = red.split_first() else {
        return Ok(green(&branches));
    };

    let mut builds = builder.builds.clone();
    // In a busy repository, the latest runs of all workflows do not reach far back.
    if builds.iter().all(|it| it.colour == Colour::Red) {
        builds = builder.ci.trail(&builds[0].url).await?.unwrap_or(builds);
    }
    let trail = Trail {
        ci: builder.ci.clone(),
        uses: builder.uses.clone(),
        builds,
    };
    let mut answer = Investigation::new(github, policies, &repo, cache, config)?
        .blame(trail)
        .await?;
    if builder.skipped > 0 {
        let later = count(builder.skipped, "later run");
        answer.advice.push((
            format!("{later} passed only by skipping the step that failed."),
            None,
        ));
    }
    answer
        .advice
        .extend(others.iter().take(MOST_OTHERS).map(|it| {
            let build = it.latest();
            (
                format!("`{}` is red too:", build.builder),
                Some(format!("landbot blame {}", build.url)),
            )
        }));
    if others.len() > MOST_OTHERS {
        answer.advice.push((
            "To see all that is red:".to_owned(),
            Some(format!("landbot status -R {repo}")),
        ));
    }
    Ok(answer)
}

fn green(branches: &[BranchNow]) -> Answer {
    let built = || branches.iter().filter(|it| !it.builders.is_empty());
    let mut words = vec![format!(
        "The build is green on {}, so there is nothing to blame.",
        list(built().map(BranchNow::name))
    )];
    if let commits @ 1.. = built().filter_map(BranchNow::unbuilt).sum() {
        words.push(format!(
            "No build has passed or failed yet with the last {}.",
            count(commits, "commit")
        ));
    }
    let builds = built()
        .flat_map(|it| &it.builders)
        .flat_map(|it| &it.builds);
    let last_red = builds
        .filter(|it| it.colour == Colour::Red)
        .max_by_key(|it| it.finished);
    let advice = match last_red {
        Some(it) => (
            format!(
                "The last red run was of `{}`, at {}. To look at it:",
                it.builder,
                stamp(it.finished)
            ),
            Some(format!("landbot blame {}", it.url)),
        ),
        None => (
            "None of the latest runs failed. To look for older breakages:".to_owned(),
            built()
                .next()
                .map(|it| format!("landbot replay {}", it.branch.repo)),
        ),
    };
    Answer {
        last_red: last_red.map(|it| it.url.clone()),
        advice: vec![advice],
        ..Answer::nobody(Class::None, words)
    }
}
