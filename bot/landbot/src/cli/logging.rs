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
        // On a full disk, reporting that the log cannot be written would panic.
        .log_internal_errors(false)
        .with_target(false);
    let format = std::env::var("LANDBOT_LOG_FORMAT").unwrap_or_default();
    let format = format.trim().to_ascii_lowercase();
    match format.as_str() {
        "json" => log.json().flatten_event(true).with_span_list(false).init(),
        _ if is_service => log.init(),
        _ => log.without_time().init(),
    }
    if !["", "text", "json"].contains(&format.as_str()) {
        tracing::warn!("LANDBOT_LOG_FORMAT is {format:?}; set it to `text` or `json`");
    }
}
