//! landbot's record: the grades, `landbot replay` and `landbot report`.

mod grades;
mod past;
mod report;
mod story;

use landbot_core::Time;
use serde_json::Value;

#[track_caller]
fn time(value: &Value) -> Time {
    serde_json::from_value(value.clone()).expect("a time")
}
