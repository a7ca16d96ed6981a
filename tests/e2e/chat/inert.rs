//! What people and compilers write stays text, wherever landbot repeats it.

use std::sync::LazyLock;

use anyhow::Result;
use landbot_sandbox::{BOT_LOGIN, MAIN, discord::Message};
use pulldown_cmark::{Event, Options, Parser, Tag};
use regex::Regex;
use serde_json::Value;

use super::{Chat, NEIGHBOUR, REVIEWER};
use crate::support::{
    breakage::{RIGHT, TYPO, with_volume},
    scene::{COMPILER, OPEN, SOURCE, Scene, assert_has},
};

/// Each piece ends in something of its own, to tell it from what landbot says itself.
const LOUD: &str = "<img src=x> ``` @everyone @victim <@104> Fixes #1 /cherry-pick abc /landbot land zz \
                    ` [click](http://127.0.0.1:1/) **bold**";
/// These act even inside code: in a commit message, or on another bot.
const LIVE: [&str; 6] = [
    "@everyone",
    "@victim",
    "<@104>",
    "fixes #1",
    "/cherry-pick",
    "/landbot land zz",
];

#[track_caller]
fn assert_defused(text: &str) {
    let lower = text.to_lowercase();
    assert!(!LIVE.iter().any(|it| lower.contains(it)), "{text}");
}

/// Whether it has any tag but landbot's own markers and those of its folded sections.
fn has_foreign_html(html: &str) -> bool {
    static OWN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new("</?(details|summary)>|<!-- (landbot|answers github-)[^<>]* -->").unwrap()
    });
    OWN.replace_all(html, "").contains('<')
}

#[test]
fn no_tag_hides_behind_one_of_landbots() {
    for own in ["<summary>Why</summary>", "<!-- landbot status -->"] {
        assert!(!has_foreign_html(own));
        assert!(has_foreign_html(&format!("{own}<img src=x>")));
    }
}

#[track_caller]
fn assert_inert(markdown: &str) {
    assert_defused(markdown);
    let mut is_bold = false;
    for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
        let is_markup = match &event {
            Event::Html(html) | Event::InlineHtml(html) => has_foreign_html(html),
            Event::Start(Tag::Link { dest_url, .. }) => dest_url.ends_with(":1/"),
            Event::Text(text) => is_bold && text.as_ref() == "bold",
            _ => false,
        };
        assert!(!is_markup, "{event:?} in {markdown}");
        is_bold = event == Event::Start(Tag::Strong);
    }
}

/// Discord's code is simpler than CommonMark's: any three backticks open or close a block.
#[track_caller]
fn assert_inert_in_discord(message: &Message) {
    let text = &message.content;
    assert!(!message.has_pinged && !message.unfurls(), "{message:#?}");
    assert_defused(text);
    assert_eq!(text.matches("```").count() % 2, 0, "{text}");
    for outside in text.split("```").step_by(2) {
        assert_eq!(outside.matches('`').count() % 2, 0, "{text}");
        for plain in outside.split('`').step_by(2) {
            assert!(
                !plain.contains("**bold**") && !plain.contains("[click]("),
                "{text}"
            );
        }
    }
}

/// The titles, bodies, check runs and commit messages in a request.
fn texts(request: &Value) -> impl Iterator<Item = (&'static str, &str)> {
    [
        "/title",
        "/body",
        "/commit_title",
        "/commit_message",
        "/output/title",
        "/output/summary",
    ]
    .into_iter()
    .filter_map(|field| Some((field, request.pointer(field)?.as_str()?)))
}

#[tokio::test(flavor = "multi_thread")]
async fn titles_comments_and_logs_stay_text_everywhere() -> Result<()> {
    let scene = Scene::green(&format!("maintainers = ['neighbour']\n{OPEN}")).await?;
    let mut chat = Chat::around(scene).await?;
    let scene = &mut chat.scene;
    let notes = scene
        .land(
            COMPILER,
            &format!("Notes {LOUD}"),
            LOUD,
            &[("docs/a", "text\n")],
        )
        .await?;
    let source = with_volume(&format!("{TYPO} /* {LOUD} */"));
    let culprit = scene
        .land(COMPILER, LOUD, LOUD, &[(SOURCE, &source)])
        .await?;
    let open = scene
        .propose_as(&scene.author, COMPILER, LOUD, "", &[("docs/b", "text\n")])
        .await?;
    assert!(!scene.build("logged").await?);
    let people_wrote = scene.tip(COMPILER);
    let revert = scene.only(COMPILER, "Revert").await?.pr;

    let (blamed, mut in_discord) = (culprit.pr.to_string(), Vec::new());
    for (pr, command) in [
        (&open, "plan".to_owned()),
        (&open, format!("skip-soak {LOUD}")),
        (&open, format!("hold 1h {LOUD}")),
        (&open, format!("land with {LOUD}")),
        (&open, format!("mute {LOUD}")),
        (&open, LOUD.to_owned()),
        (&open, format!("pause {LOUD}")),
        (&culprit.pr, format!("not-me {LOUD}")),
        (&notes.pr, format!("revert {LOUD}")),
        (&culprit.pr, "why".to_owned()),
        (&notes.pr, "why".to_owned()),
        (&open, "why".to_owned()),
        (&open, "status".to_owned()),
    ] {
        // Escaped, so that GitHub's own reading of the comment leaves all of it in the reason.
        let escaped = command
            .replace('<', "\\<")
            .replace('`', "\\`")
            .replace('[', "\\[")
            .replace('*', "\\*");
        chat.scene
            .neighbour
            .command(pr, &format!("/landbot {escaped}"))
            .await?;
        chat.tick().await?;
        in_discord.extend(chat.discord.messages());
    }
    let waiting = open.to_string();
    for (name, options) in [
        ("status", &[][..]),
        ("why", &[("pr", blamed.as_str())]),
        ("plan", &[("pr", &waiting)]),
        ("plan", &[("pr", LOUD)]),
        ("status", &[("repo", LOUD)]),
        ("hold", &[("pr", &blamed), ("arguments", LOUD)]),
        ("mute", &[("arguments", LOUD)]),
    ] {
        in_discord.push(chat.slash(NEIGHBOUR, name, options).await?);
        assert_has(&in_discord.last().unwrap().content, &["victim"]);
        in_discord.extend(chat.discord.messages());
    }
    chat.slash(NEIGHBOUR, "release", &[("pr", &blamed)]).await?;
    chat.slash(NEIGHBOUR, "resume", &[]).await?;
    assert!(!chat.scene.is_merged(&revert).await?);
    for pr in chat.scene.opened(COMPILER, "Revert").await? {
        in_discord.push(
            chat.slash(REVIEWER, "land", &[("pr", &pr.pr.to_string())])
                .await?,
        );
        assert!(chat.scene.is_merged(&pr.pr).await?, "{in_discord:#?}");
    }
    let draft = chat.scene.opened(COMPILER, "Reapply").await?.remove(0);
    chat.scene
        .mend(&draft, &[(SOURCE, &with_volume(RIGHT))])
        .await?;
    assert!(chat.scene.build("logged").await? && chat.scene.is_merged(&draft.pr).await?);
    chat.post().await?;

    in_discord.push(chat.message());
    assert_has(&chat.message().content, &["<img src=x>"]);
    in_discord.iter().for_each(assert_inert_in_discord);

    let sent = chat.scene.github.transcript().by(BOT_LOGIN).exchanges;
    let mut repeated = std::collections::BTreeSet::new();
    for (field, text) in sent.iter().flat_map(|it| &it.request).flat_map(texts) {
        match field {
            "/body" | "/output/summary" => assert_inert(text),
            _ => assert_defused(text),
        }
        repeated.extend(text.contains("victim").then_some(field));
    }
    assert_eq!(
        Vec::from_iter(repeated),
        [
            "/body",
            "/commit_message",
            "/commit_title",
            "/output/summary",
            "/title"
        ]
    );
    let log = chat
        .scene
        .git(
            COMPILER,
            &["log", "--format=%B", &format!("{people_wrote}..{MAIN}")],
        )
        .await?;
    assert_has(&log, &["Revert", "Reapply", "victim"]);
    assert_defused(&log);
    chat.assert_within_contract();
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_long_error_is_cut_with_a_link_to_the_rest() -> Result<()> {
    let mut chat = Chat::around(Scene::green(OPEN).await?).await?;
    let note = |line| format!("a.c:{line}:1: note: {}\n", "😀``` ".repeat(70));
    let log = format!(
        "a.c:1:1: error: too long\n{}",
        (2..12).map(note).collect::<String>()
    );
    chat.scene.fail_with("logged", &log)?;
    chat.tick().await?;
    assert_has(
        &chat.message().content,
        &[
            "too long",
            "```\n… The rest is in the log of [logged](<http",
        ],
    );
    assert_inert_in_discord(&chat.message());

    chat.restart(|config| config.web.public_url = "http://127.0.0.1:2".parse().ok())
        .await?;
    let why = chat.slash(REVIEWER, "why", &[]).await?;
    assert_has(
        &why.content,
        &["… [The status page](<http://127.0.0.1:2/>) has the rest."],
    );
    assert_has(
        &chat.message().content,
        &[
            "… [The status page](<http://127.0.0.1:2/incidents/",
            "-# Incident 2",
        ],
    );
    [why, chat.message()]
        .iter()
        .for_each(assert_inert_in_discord);
    chat.assert_within_contract();
    Ok(())
}
