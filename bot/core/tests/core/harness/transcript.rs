//! All that landbot has written, for a snapshot or for the report of a failure.

use landbot_core::{
    model::stamp,
    record::{Action, Place},
};

use super::{directory, stage::Stage};

fn title(stage: &Stage<'_>, place: &Place) -> String {
    let mut names = stage.all_names().into_iter();
    match names.find(|(_, named)| named == place) {
        Some((name, _)) => format!("{place} ({name})"),
        None => place.to_string(),
    }
}

/// Each description, commit message and comment, under a heading that says where it is.
pub fn texts(stage: &Stage<'_>) -> Vec<String> {
    let entry = |what: &str, place: &Place, text: &str| {
        format!("==== {what} {}\n{}\n", title(stage, place), text.trim_end())
    };
    let written = (stage.bot.writes.iter()).filter_map(|write| match &write.intent.action {
        Action::Merge(it) => Some(("commit message of", &it.pr, &it.title, &it.body)),
        _ => None,
    });
    let opened = (stage.bot.opened()).map(|(pr, it)| ("description of", pr, &it.title, &it.body));
    let pulls = (opened.chain(written))
        .map(|(what, pr, title, body)| entry(what, &pr.into(), &format!("{title}\n\n{body}")));
    let comments = (stage.bot.comments.0.iter())
        .map(|it| entry(&format!("{} on", it.name), &it.place, &it.text()));
    pulls.chain(comments).collect()
}

/// Compares with a file all that is new since the last snapshot or `given`.
pub fn snapshot(stage: &mut Stage<'_>, name: &str) {
    let mut new = texts(stage);
    new.retain(|text| stage.shown.insert(text.clone()));
    assert!(!new.is_empty(), "landbot has written nothing new");
    let file = directory("snapshots").join(format!("{name}.txt"));
    expect_test::expect_file![file].assert_eq(&new.join("\n"));
}

pub fn for_failure(stage: &Stage<'_>) -> String {
    let writes = stage.bot.writes.iter().map(|write| {
        let (at, action, outcome) = (stamp(write.at), &write.intent.action, &write.outcome);
        format!("{at}: {action}: {outcome:?}\n")
    });
    let incidents = (stage.bot.state.incidents.values()).map(|it| {
        format!(
            "incident {}: {:?}: {:?}\n",
            it.id, it.error.message, it.finding
        )
    });
    format!(
        "It is {}. landbot did and said:\n{}\n{}",
        stamp(stage.outside.forge.now),
        writes.chain(incidents).collect::<String>(),
        texts(stage).join("\n")
    )
}
