//! A branch's latest commits in one request, for a caller with no mirror.

use anyhow::{Result, ensure};
use landbot_core::{
    model::{Branch, Mainline},
    policy::is_branch_name,
};

use super::{GitHub, graphql::Query, wire};
use crate::failure::bad_input;

impl GitHub {
    /// The branch's name, and its last hundred commits or the last hundred that change `path`. A branch
    /// with no name is the default one.
    pub async fn history(&self, branch: &Branch, path: Option<&str>) -> Result<(String, Mainline)> {
        let (mut query, repo) = (Query::default(), &branch.repo);
        let which = match branch.name.as_str() {
            "" => "ref: defaultBranchRef".to_owned(),
            name => format!(
                "ref(qualifiedName: {})",
                query.text(&format!("refs/heads/{name}"))
            ),
        };
        let path = path.map_or(String::new(), |it| format!(", path: {}", query.text(it)));
        let history =
            format!("history(first: 100{path}) {{ nodes {{ oid message committedDate }} }}");
        let selection =
            format!("nameWithOwner {which} {{ name target {{ ... on Commit {{ {history} }} }} }}");
        query.ask(repo, &selection);
        let answer = self.run(repo, query).await?.pop().unwrap_or_default();
        let problem = match (
            answer["nameWithOwner"].as_str(),
            answer["ref"]["name"].as_str(),
        ) {
            (None, _) => {
                format!("there is no repository {repo} that this token can see; check the name")
            }
            (Some(now), _) if !now.eq_ignore_ascii_case(repo.as_str()) => {
                format!("{repo} has been renamed; give its new name, as in `-R {now}`")
            }
            (_, None) if branch.name.is_empty() => format!("{repo} has no commits yet"),
            (_, None) => format!(
                "{repo} has no branch `{}`; check `branch` in its policy",
                branch.name
            ),
            (_, Some(name)) => {
                ensure!(
                    is_branch_name(name),
                    "landbot cannot read a branch that is called {name:?}"
                );
                return Ok((
                    name.to_owned(),
                    wire::mainline(&answer["ref"]["target"]["history"])?,
                ));
            }
        };
        Err(bad_input(problem))
    }
}
