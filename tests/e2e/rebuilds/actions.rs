//! The service's rules for rebuilds, with the shipped workflow as the rebuilder.

use anyhow::Result;
use landbot_sandbox::{BOT_LOGIN, Event, MAIN, RunId};
use serde_json::{Map, Value, json};
use tokio::sync::mpsc::UnboundedReceiver;

use crate::support::{
    assert_within_contract,
    process::run,
    scene::{Building, COMPILER, Landed, OPEN, SOURCE, SOURCE_TEXT, Scene, TESTS, assert_has},
};

const WORKFLOW: &str = include_str!("../../../deploy/rebuild.yml");
const ACTIONS: &str = "[[rebuilds.actions]]\nrepo = \"acme/compiler\"\nbuilders = [\"logged*\"]\nworkflow = \"rebuild.yml\"\n";
const BUILDBOT: &str = "[[rebuilds.buildbot]]\nrepo = \"acme/compiler\"\nbuilders = [\"logged*\"]\nscheduler = \"force\"\nuser = \"landbot\"\n";

/// The limit that it checks is two headers away, where no log leads.
const CHECK: &str = "#include \"lanes.h\"\n\n_Static_assert(LANES < 10, \"too many\");\n\n/* One. */\n/* Two. */\n/* Three. */\n";
const LANES: &str = "#include \"base.h\"\n\nenum { LANES = BASE * 2 };\n";

struct Bench {
    scene: Scene,
    events: UnboundedReceiver<Event>,
}

impl Bench {
    /// Green, with `rebuilds` added to the operator's configuration.
    async fn new(rebuilds: &str) -> Result<Self> {
        let mut scene = Scene::new(OPEN, OPEN).await?;
        let config = std::fs::read_to_string(scene.config_file())?;
        std::fs::write(scene.config_file(), format!("{config}\n{rebuilds}"))?;
        scene.restart().await?;
        let files = [
            (".github/workflows/rebuild.yml", WORKFLOW),
            ("include/base.h", "#define BASE 4\n"),
            ("include/lanes.h", LANES),
            ("lib/check.c", CHECK),
        ];
        scene
            .neighbour
            .commit(COMPILER, MAIN, "Add lanes", &files)
            .await?;
        assert!(scene.build("logged").await?);
        let events = scene.github.events();
        Ok(Self { scene, events })
    }

    /// Lands a culprit, and a bystander in the failing file, and builds. Returns the two.
    async fn break_it(&mut self) -> Result<(Landed, Landed)> {
        let scene = &mut self.scene;
        scene.innocent(COMPILER).await?;
        let culprit = scene
            .land(
                COMPILER,
                "Widen",
                "",
                &[("include/base.h", "#define BASE 8\n")],
            )
            .await?;
        let more = format!("{CHECK}int spare;\n");
        let bystander = scene
            .land(COMPILER, "Add a spare", "", &[("lib/check.c", &more)])
            .await?;
        assert!(!scene.build("logged").await?);
        Ok((culprit, bystander))
    }

    /// The dispatch since the last look. There is never more than one.
    fn dispatched(&mut self) -> Option<(RunId, Map<String, Value>)> {
        let events = std::iter::from_fn(|| self.events.try_recv().ok());
        let mut all: Vec<_> = events
            .filter_map(|event| match event {
                Event::Dispatch { run, inputs, .. } => Some((run, inputs)),
                _ => None,
            })
            .collect();
        assert!(all.len() <= 1, "{all:?}");
        all.pop()
    }

    /// Compiles the commits that the inputs name.
    async fn finish(&self, (run, inputs): (RunId, Map<String, Value>)) -> Result<()> {
        for name in inputs.keys() {
            assert_has(WORKFLOW, &[&format!("\n      {name}:\n")]);
        }
        let [commit, others] = ["commit", "others"].map(|name| inputs[name].as_str().unwrap());
        let tests = others.strip_prefix("acme/tests=").unwrap();
        self.scene
            .finish_build(Building::of(run, commit, tests))
            .await
            .map(drop)
    }

    /// Serves rebuilds until no more are asked for, and returns how many were.
    async fn serve(&mut self) -> Result<usize> {
        let mut served = 0;
        while let Some(dispatch) = self.dispatched() {
            self.finish(dispatch).await?;
            self.scene.tick().await?;
            served += 1;
        }
        Ok(served)
    }

    /// There is no revert, and `suspect` was asked, with each of `words`.
    async fn assert_asked(&self, suspect: &Landed, words: &[&str]) -> Result<()> {
        let question = self.scene.notice_on(&suspect.pr).await?;
        assert_has(&question, &["Could this change"]);
        assert_has(&question, words);
        for repo in [COMPILER, TESTS] {
            assert!(self.scene.bot_prs(repo).await?.is_empty());
        }
        Ok(())
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_proved_culprit_is_reverted_through_restarts_and_a_lost_answer() -> Result<()> {
    let mut bench = Bench::new(ACTIONS).await?;
    bench.scene.innocent(TESTS).await?;
    let (culprit, bystander) = bench.break_it().await?;
    let mut served = 0;
    while let Some(dispatch) = bench.dispatched() {
        bench.scene.restart().await?;
        bench.scene.tick().await?;
        assert!(bench.dispatched().is_none());
        bench.finish(dispatch).await?;
        served += 1;
        bench
            .scene
            .github
            .fail_after_writes(usize::from(served == 1));
        bench.scene.tick_in_trouble().await?;
    }
    bench.scene.tick().await?;
    assert!(served <= 4, "{served} rebuilds");
    let reverts = bench.scene.bot_prs(COMPILER).await?;
    assert_eq!(reverts.len(), 1);
    assert_has(
        &reverts[0].body,
        &[
            &format!("This reverts commit {}", culprit.sha),
            "Confirmed by rebuilds",
            "/actions/runs/",
        ],
    );
    assert_eq!(bench.scene.said_on(&bystander.pr).await?, [""; 0]);

    let state = bench.scene.store.state(bench.scene.github.now()).await?;
    let incidents: Vec<_> = state
        .incidents
        .values()
        .map(|it| (it.builds.len(), it.gone.is_some()))
        .collect();
    assert_eq!(
        incidents,
        [(1, false)],
        "a rebuild was taken for a build of the branch"
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn with_no_rebuilder_for_the_builder_the_suspects_are_asked_at_once() -> Result<()> {
    for config in [String::new(), ACTIONS.replace("logged*", "other")] {
        let mut bench = Bench::new(&config).await?;
        let (_, bystander) = bench.break_it().await?;
        assert!(bench.dispatched().is_none());
        bench.assert_asked(&bystander, &[]).await?;
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_culprit_that_the_log_names_is_not_rebuilt() -> Result<()> {
    let mut bench = Bench::new(ACTIONS).await?;
    let typo = SOURCE_TEXT.replace("width * height", "width * depth");
    bench
        .scene
        .land(COMPILER, "Use the depth", "", &[(SOURCE, &typo)])
        .await?;
    assert!(!bench.scene.build("logged").await?);
    assert!(bench.dispatched().is_none());
    assert_eq!(bench.scene.bot_prs(COMPILER).await?.len(), 1);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn the_budget_ends_the_search() -> Result<()> {
    for (limit, words) in [
        ("per_incident", "1 rebuild for one error"),
        ("per_day", "1 rebuild a day"),
    ] {
        let mut bench = Bench::new(&format!("[rebuilds]\n{limit} = 1\n{ACTIONS}")).await?;
        let (_, bystander) = bench.break_it().await?;
        assert_eq!(bench.scene.said_on(&bystander.pr).await?, [""; 0]);
        assert_eq!(bench.serve().await?, 1);
        bench
            .assert_asked(&bystander, &["Unsure after 1 rebuild", words])
            .await?;
        assert_within_contract(&bench.scene.github);
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rebuild_that_never_ends_is_given_up_whatever_a_namesake_says() -> Result<()> {
    let mut bench = Bench::new(&format!("[rebuilds]\ntimeout = \"2h\"\n{ACTIONS}")).await?;
    let (_, bystander) = bench.break_it().await?;
    let (_, inputs) = bench.dispatched().unwrap();
    let path = format!("/repos/{COMPILER}/actions/workflows/rebuild.yml/dispatches");
    bench
        .scene
        .neighbour
        .post(&path, json!({"ref": MAIN, "inputs": inputs}))
        .await?;
    let namesake = bench.dispatched().unwrap();
    bench.finish(namesake).await?;

    bench.scene.after_hours(1).await?;
    assert_eq!(bench.scene.said_on(&bystander.pr).await?, [""; 0]);
    bench.scene.after_hours(1).await?;
    assert!(bench.dispatched().is_none());
    bench
        .assert_asked(&bystander, &["did not end within 2h"])
        .await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_workflow_that_is_missing_or_has_no_run_name_is_tried_once() -> Result<()> {
    for (file, words) in [
        ("absent.yml", "refused"),
        ("nameless.yml", "nowhere to be found"),
    ] {
        let mut bench = Bench::new(&ACTIONS.replace("rebuild.yml", file)).await?;
        bench
            .scene
            .github
            .add_workflow(COMPILER, "nameless.yml", "Nameless")?;
        let (_, bystander) = bench.break_it().await?;
        bench.scene.after_hours(1).await?;
        bench.assert_asked(&bystander, &[words]).await?;
        let sent = bench.scene.github.transcript().by(BOT_LOGIN).exchanges;
        assert_eq!(
            sent.iter()
                .filter(|it| it.path.ends_with("/dispatches"))
                .count(),
            1
        );
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_proved_test_may_still_be_skew() -> Result<()> {
    let mut bench = Bench::new(ACTIONS).await?;
    let scene = &mut bench.scene;
    let check = CHECK.replace("\"lanes.h\"", "\"limit.h\"");
    let files = [
        ("unit/limit.h", LANES.replace("base.h", "own.h")),
        ("unit/own.h", "#define BASE 4\n".to_owned()),
        ("unit/wide.c", check),
    ];
    let files = files.each_ref().map(|(path, text)| (*path, text.as_str()));
    scene
        .neighbour
        .commit(TESTS, MAIN, "Add lanes", &files)
        .await?;
    assert!(scene.build("logged").await?);
    let old = scene.innocent(COMPILER).await?;
    scene.innocent(COMPILER).await?;
    let test = scene
        .land(TESTS, "Widen", "", &[("unit/own.h", "#define BASE 8\n")])
        .await?;
    assert!(
        !scene
            .finish_build(scene.start_build("logged", &old)?)
            .await?
    );
    scene.tick().await?;
    assert!(bench.serve().await? >= 2);
    bench
        .assert_asked(
            &test,
            &["Confirmed by rebuilds", "may be a version mismatch"],
        )
        .await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rebuilder_that_cannot_pin_a_repository_that_moved_is_not_used() -> Result<()> {
    let lab = format!("{BUILDBOT}url = \"http://127.0.0.1:1\"\npassword_file = \"secret\"\n");
    let mut bench = Bench::new(&lab).await?;
    bench.scene.innocent(TESTS).await?;
    let (_, bystander) = bench.break_it().await?;
    bench
        .assert_asked(
            &bystander,
            &["Nothing was rebuilt", "only take acme/tests at its latest"],
        )
        .await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_configuration_that_would_leak_a_password_or_lacks_one_is_refused() -> Result<()> {
    let scene = Scene::new(OPEN, OPEN).await?;
    let config = std::fs::read_to_string(scene.config_file())?;
    let at = |url: &str| format!("{BUILDBOT}url = \"http://{url}\"\n");
    for (rebuilds, words) in [
        (at("127.0.0.1:1"), "LANDBOT_BUILDBOT_PASSWORD"),
        (at("me:secret@127.0.0.1:1"), "no login in it"),
        (
            at("127.0.0.1:1") + &at("127.0.0.1:2"),
            "give each a `password_file`",
        ),
    ] {
        std::fs::write(scene.config_file(), format!("{config}\n{rebuilds}"))?;
        run(&mut scene.cli(&["serve"])).await.fails(2, &[words]);
    }
    Ok(())
}
