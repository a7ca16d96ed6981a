//! Tells a wrong call or input (exit 2) from a failure to answer (exit 1).

/// The call or its input was wrong, and trying again will not help.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadInput(String);

pub fn bad_input(cause: impl std::fmt::Display) -> anyhow::Error {
    BadInput(format!("{cause:#}")).into()
}

/// The innermost cause, which is the one that says what happened to a connection.
pub fn root_cause(error: impl Into<anyhow::Error>) -> String {
    error
        .into()
        .root_cause()
        .to_string()
        .lines()
        .next()
        .unwrap_or_default()
        .to_owned()
}
