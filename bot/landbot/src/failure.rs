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

/// The error for a request to `server` that got no answer, with what to check.
pub fn out_of_reach(
    server: &str,
    address: impl std::fmt::Display,
    error: impl Into<anyhow::Error>,
) -> anyhow::Error {
    let cause = root_cause(error);
    let advice = match cause.contains("UnknownIssuer") {
        true => "if you trust the certificate's issuer, add it to the system's root certificates",
        false => "check the address and the network",
    };
    anyhow::anyhow!("cannot reach {server} at {address}: {cause}; {advice}")
}
