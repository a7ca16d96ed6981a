//! `landbot blame --comment`: tells the culprit's pull request, once.

use anyhow::{Result, anyhow};
use landbot_core::{RepoName, record::Place};

use super::answer::Answer;
use crate::{cli::github_as_user, config::Config, ports::Forge};

pub(super) async fn post_once(answer: &Answer, config: &Config) -> Result<()> {
    let Some(culprit) = answer.culprit().filter(|_| answer.reverted_by.is_none()) else {
        eprintln!("No comment was posted, because there is no culprit that still stands.");
        return Ok(());
    };
    let commit = culprit.repo.parse::<RepoName>()?.commit(&culprit.sha);
    let github = github_as_user(config).await?;
    let Some(pr) = github.pull_of(&commit).await? else {
        eprintln!("No comment was posted, because {commit} came from no pull request.");
        return Ok(());
    };
    let (place, marker) = (
        Place::from(&pr),
        format!("<!-- landbot blame {} -->", commit.sha),
    );
    let first = async || {
        let mut comments = github.comments_on(&place, None).await?.into_iter();
        anyhow::Ok(comments.find(|it| it.body().trim_end().ends_with(&marker)))
    };
    if let Some(earlier) = first().await? {
        eprintln!("{pr} has been told already: {}", earlier.url);
        return Ok(());
    }
    let body = format!(
        "{}\n\nlandbot worked this out from the log and the commits, and will not revert anything itself.\n\n{marker}",
        answer.markdown()
    );
    let posted = github.post(&place, &body).await?.map_err(|why| {
        anyhow!("GitHub refused the comment on {pr}: {why}; check that the token may write to pull requests")
    })?;
    // One commit often breaks two workflows, whose blames then run at the same time.
    let kept = match first().await?.filter(|it| it.id != posted.id) {
        Some(earlier) => github
            .delete_comment(&place, posted.id)
            .await
            .map(|()| earlier)?,
        None => posted,
    };
    eprintln!("Commented on {pr}: {}", kept.url);
    Ok(())
}
