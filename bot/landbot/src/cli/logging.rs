//! The log, on standard error.

use tracing_subscriber::EnvFilter;

pub(super) fn start(is_service: bool) {
    let level = if is_service {
        "warn,landbot=info"
    } else {
        "warn"
    };
    let filter = EnvFilter::try_from_env("LANDBOT_LOG").unwrap_or_else(|_| level.into());
    let log = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        // Saying that the log cannot be written, as on a full disk, would panic.
        .log_internal_errors(false)
        .with_target(false);
    if is_service {
        log.init()
    } else {
        log.without_time().init()
    }
}
