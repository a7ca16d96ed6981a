//! The keys that the first release stored. A change to any of them would orphan rows in every database.

use anyhow::Result;
use landbot::{
    ci::{actions, buildbot, checks},
    store::keys,
};
use landbot_core::{PrNumber, RepoName, record::Subject};

#[test]
fn stored_keys_keep_their_spellings() -> Result<()> {
    let repo: RepoName = "acme/compiler".parse()?;
    let commit = repo.commit(&"0123456789abcdef0123456789abcdef01234567".parse()?);
    let all = [
        keys::comment_cursor(&repo),
        keys::build_cursor(&buildbot::KIND, &repo),
        keys::build_cursor(&actions::KIND, &repo),
        keys::build_cursor(&checks::KIND, &repo),
        keys::own_policy(&repo),
        keys::row(&repo, "linux"),
        keys::news(&repo),
        keys::subject(&Subject::Incident("abc".to_owned())),
        keys::subject(&Subject::Reversal(commit)),
        keys::subject(&Subject::Landing(repo.pr(PrNumber(7)))),
    ];
    let released = [
        "comments of acme/compiler",
        "Buildbot builds of acme/compiler",
        "GitHub Actions builds of acme/compiler",
        "GitHub's checks builds of acme/compiler",
        ".github/landbot.toml of acme/compiler",
        "row of acme/compiler for linux",
        "news of acme/compiler",
        "incident abc",
        "revert of acme/compiler@0123456789ab",
        "landing of acme/compiler#7",
    ];
    assert_eq!(all, released);
    Ok(())
}
