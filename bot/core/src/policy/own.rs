//! The part of a policy that a repository may set for itself.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Breakage, FormatError, Freeze, Globs, Mode, Order, Policy, Soak, Window, from_toml,
    load::{Flaw, check_rules},
};
use crate::model::{Login, RepoName, Span};

pub const OWN_POLICY_PATH: &str = ".github/landbot.toml";

/// A repository's own `.github/landbot.toml`. Each key that is given replaces the operator's.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OwnPolicy {
    /// If given, it must be the repository that holds the file.
    repo: Option<RepoName>,
    order: Option<Vec<Order>>,
    soak: Option<Vec<Soak>>,
    window: Option<Vec<Window>>,
    freeze: Option<Vec<Freeze>>,
    #[serde(default)]
    revert: OwnRevert,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct OwnRevert {
    /// Taken only if it is lower than the operator's.
    mode: Option<Mode>,
    on: Option<Vec<Breakage>>,
    max_age: Option<Span>,
    comment_only: Option<Globs>,
    exempt_authors: Option<Vec<Login>>,
    opt_out_label: Option<String>,
}

fn is_key_of_operator(key: &str) -> bool {
    let schemas = [
        schemars::schema_for!(Policy),
        schemars::schema_for!(super::Revert),
    ];
    schemas
        .iter()
        .any(|schema| schema.pointer(&format!("/properties/{key}")).is_some())
}

impl Policy {
    /// This policy, as the repository's own file changes it.
    pub fn with_own(&self, text: &str) -> Result<Self, FormatError> {
        fn replace<T>(value: &mut T, with: Option<T>) {
            if let Some(with) = with {
                *value = with;
            }
        }

        let own: OwnPolicy = from_toml(text).map_err(|mut error| {
            let key = error
                .message
                .strip_prefix("unknown key `")
                .and_then(|rest| rest.split('`').next());
            if let Some(key) = key.filter(|key| is_key_of_operator(key)) {
                error.message =
                    format!("only the operator's policy may set `{key}`; take it out of this file");
            }
            error
        })?;
        if own.repo.is_some_and(|repo| repo != self.repo) {
            return Err(Flaw(
                "repo",
                0,
                "a repository's own file cannot set another repository's rules",
            )
            .locate(text));
        }
        let mut policy = self.clone();
        replace(&mut policy.order, own.order);
        replace(&mut policy.soak, own.soak);
        replace(&mut policy.window, own.window);
        replace(&mut policy.freeze, own.freeze);
        let revert = &mut policy.revert;
        replace(
            &mut revert.mode,
            own.revert.mode.map(|mode| mode.min(self.revert.mode)),
        );
        replace(&mut revert.on, own.revert.on);
        replace(&mut revert.max_age, own.revert.max_age);
        replace(&mut revert.comment_only, own.revert.comment_only);
        replace(&mut revert.exempt_authors, own.revert.exempt_authors);
        replace(
            &mut revert.opt_out_label,
            own.revert.opt_out_label.map(Some),
        );
        check_rules(&policy).map_err(|flaw| flaw.locate(text))?;
        Ok(policy)
    }
}
