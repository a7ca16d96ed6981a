//! Each grade, as the running engine gives it.

use anyhow::Result;
use landbot_core::record::{Grade, History, Tally};
use landbot_sandbox::{Conclusion, MAIN, NewRun, Step};

use crate::support::{breakage::*, scene::*};

const RING: &str = "lib/ring.c";
const RING_TEXT: &str =
    "#include \"shape.h\"\n\nint ring(int side) {\n  return border(side, side);\n}\n";
const NO_CLUE: &str = "/usr/bin/ld: main.o: in function `main':\nmain.c:(.text+0x9): undefined reference to `lost'\ncollect2: error: ld returned 1 exit status\n";

/// Asserts the grade of the first incident, and some words of the reason.
async fn graded(scene: &Scene, grade: Grade, words: &str) -> Result<History> {
    let history = scene.incidents().await?.remove(0).history;
    assert!(
        history.grade == grade && history.why.contains(words),
        "{history:#?}"
    );
    Ok(history)
}

/// A build of `commit` passes, whatever its sources say.
async fn passes(scene: &mut Scene, building: Building) -> Result<()> {
    let step = Step::new("Build compiler", Conclusion::Success, "");
    scene.finish_with(building, vec![step])?;
    scene.tick().await
}

async fn tip_passes(scene: &mut Scene) -> Result<()> {
    let building = scene.start_build("logged", &scene.tip(COMPILER))?;
    passes(scene, building).await
}

async fn landbot_reverts() -> Result<(Scene, Landed)> {
    let (mut scene, culprit) = Scene::red(OPEN).await?;
    let revert = scene.only(COMPILER, "Revert").await?;
    scene.say(&revert.pr, "land").await?;
    Ok((scene, culprit))
}

#[tokio::test(flavor = "multi_thread")]
async fn its_own_revert_is_right_once_the_error_goes_with_it_and_stays_so_if_the_reapply_breaks()
-> Result<()> {
    let (mut scene, _) = landbot_reverts().await?;
    let history = graded(&scene, Grade::Unknown, "No build with the revert").await?;
    assert!(history.by_landbot && history.reverted.is_some());

    assert!(scene.build("logged").await?);
    graded(&scene, Grade::Right, "which reverts").await?;

    let draft = scene.only(COMPILER, "Reapply").await?;
    scene.author.mark_ready(&draft.pr).await?;
    scene.author.merge(&draft.pr).await?;
    assert!(!scene.build("logged").await?);
    let it = graded(&scene, Grade::Right, "which reverts").await?;
    let course = [
        it.named.as_ref().map(|it| it.at),
        it.revert_due,
        it.revert_opened,
        it.reverted,
        it.mended,
        it.recovered,
        it.reapplied,
    ];
    // GitHub's times are whole seconds, and here so are landbot's.
    assert!(course[0].is_some() && course.is_sorted(), "{it:#?}");
    let tally = Tally::of(&scene.incidents().await?);
    assert_eq!((tally.right, tally.wrong, tally.unknown), (1, 0, 1));
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn its_own_revert_is_wrong_for_good_if_the_error_outlives_it() -> Result<()> {
    let (mut scene, culprit) = landbot_reverts().await?;
    // The worker is told to build the revert, and gets the same error.
    let run = NewRun::push("logged.yml", "logged", &scene.tip(COMPILER));
    let run = scene.github.start_run(COMPILER, run)?;
    let building = Building::of(run, &culprit.sha, &scene.tip(TESTS));
    assert!(!scene.finish_build(building).await?);
    scene.tick().await?;
    assert_eq!(scene.incidents().await?.len(), 2);
    let history = graded(&scene, Grade::Wrong, "still had the error").await?;
    assert!(history.by_landbot);

    assert!(scene.build("logged").await?);
    graded(&scene, Grade::Wrong, "still had the error").await?;
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn its_own_revert_is_not_wrong_for_a_second_error() -> Result<()> {
    let (mut scene, _) = landbot_reverts().await?;
    let broken = RING_TEXT.replace("side);", "sdie);");
    let second = scene
        .land(COMPILER, "Add ring", "", &[(RING, &broken)])
        .await?;
    assert!(!scene.build("logged").await?);
    graded(&scene, Grade::Unknown, "No build with the revert").await?;

    scene.neighbour.revert(COMPILER, MAIN, &second.sha).await?;
    assert!(scene.build("logged").await?);
    let incidents = scene.incidents().await?;
    let found = incidents.iter().map(|it| &it.history);
    let found: Vec<_> = found.map(|it| (it.grade, it.by_landbot)).collect();
    assert_eq!(found, [(Grade::Right, true), (Grade::Right, false)]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn its_own_revert_is_wrong_if_a_slow_build_passed_without_it() -> Result<()> {
    let (mut scene, _) = Scene::red(OPEN).await?;
    let slow = scene.start_build("logged", &scene.innocent(COMPILER).await?)?;
    let revert = scene.only(COMPILER, "Revert").await?;
    scene.say(&revert.pr, "land").await?;
    passes(&mut scene, slow).await?;
    graded(&scene, Grade::Wrong, "was not needed").await?;
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dispute_is_lost_if_its_author_then_fixes_the_commit() -> Result<()> {
    let (mut scene, culprit) = Scene::red(OPEN).await?;
    scene.author.command(&culprit.pr, "/landbot not-me").await?;
    scene.tick().await?;
    graded(&scene, Grade::Unknown, "has not been reverted").await?;

    let fixed = [(SOURCE, &*with_volume(RIGHT))];
    scene.land(COMPILER, "Spell it", "", &fixed).await?;
    assert!(scene.build("logged").await?);
    let history = graded(&scene, Grade::Right, "which fixes").await?;
    assert!(history.mended.is_some() && history.reverted.is_none() && !history.by_landbot);
    assert_eq!(Tally::of(&scene.incidents().await?).disputed, 1);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn an_error_that_goes_with_the_commit_still_in_is_wrong_only_if_disputed() -> Result<()> {
    for (is_disputed, grade, words) in [
        (true, Grade::Wrong, "`/landbot not-me` was right"),
        (false, Grade::Unknown, "no revert or fix shows why"),
    ] {
        let (mut scene, culprit) = Scene::red(OPEN).await?;
        if is_disputed {
            scene.author.command(&culprit.pr, "/landbot not-me").await?;
        }
        scene.innocent(COMPILER).await?;
        scene.tick().await?;
        tip_passes(&mut scene).await?;
        graded(&scene, grade, words).await?;
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_naming_is_wrong_if_the_revert_of_another_commit_cures_the_error() -> Result<()> {
    let mut scene = Scene::green("").await?;
    let [header, source] = [HEADER_TEXT, SOURCE_TEXT].map(|text| text.replace("border", "edge"));
    let files = [(HEADER, &*header), (SOURCE, &source)];
    let other = scene.land(COMPILER, "Rename border", "", &files).await?;
    let named = scene.land(COMPILER, "Add ring", "", &[(RING, RING_TEXT)]);
    let named = named.await?;
    assert!(!scene.build("logged").await?);
    scene.neighbour.revert(COMPILER, MAIN, &other.sha).await?;
    assert!(scene.build("logged").await?);

    let history = graded(&scene, Grade::Wrong, "was still on the branch").await?;
    assert_has(&history.why, &[&other.sha[..7], &named.sha[..7]]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_change_of_mind_does_not_hide_a_wrong_naming() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let named = scene.land_typo().await?;
    let slow = scene.start_build("logged", &named.sha)?;
    let other = scene.innocent(COMPILER).await?;
    assert!(!scene.build("logged").await?);
    passes(&mut scene, slow).await?;
    assert_eq!(scene.incidents().await?[0].culprit(), None);
    graded(&scene, Grade::Wrong, "had passed").await?;

    scene.neighbour.revert(COMPILER, MAIN, &other).await?;
    tip_passes(&mut scene).await?;
    let history = graded(&scene, Grade::Wrong, "had passed").await?;
    assert_eq!(history.named.unwrap().commit.sha.as_str(), named.sha);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn no_culprit_is_a_miss_if_people_found_one_and_the_worker_was_not_at_fault() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let full_disk = "cc: fatal error: cannot write shape.o: No space left on device\n";
    let cases = [
        (NO_CLUE, "revert", Grade::Missed),
        (NO_CLUE, "fix", Grade::Missed),
        (NO_CLUE, "nothing", Grade::Unknown),
        (full_disk, "revert", Grade::Unknown),
    ];
    for (log, cure, _) in cases {
        let commit = scene.innocent(COMPILER).await?;
        scene.innocent(COMPILER).await?;
        scene.fail_with("logged", log)?;
        scene.tick().await?;
        let (people, title) = (&scene.neighbour, format!("Mend the link after {commit}"));
        match cure {
            "revert" => people.revert(COMPILER, MAIN, &commit).await?,
            "fix" => (people.commit(COMPILER, MAIN, &title, &[("link", "lost")])).await?,
            _ => scene.innocent(COMPILER).await?,
        };
        assert!(scene.build("logged").await?);
    }
    let mut incidents = scene.incidents().await?;
    incidents.sort_by_key(|it| it.opened);
    let grades: Vec<Grade> = incidents.iter().map(|it| it.history.grade).collect();
    assert_eq!(grades, cases.map(|(.., grade)| grade), "{incidents:#?}");
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_fix_with_the_diff_of_an_earlier_revert_is_a_fix() -> Result<()> {
    let (mut scene, _) = landbot_reverts().await?;
    assert!(scene.build("logged").await?);
    // Another change brings the same lines among others, and its author then takes only those out.
    let files = [(SOURCE, &*with_volume(TYPO)), (RING, RING_TEXT)];
    let named = scene.land(COMPILER, "Add shapes", "", &files).await?;
    assert!(!scene.build("logged").await?);
    let fix = [(SOURCE, SOURCE_TEXT)];
    scene.land(COMPILER, "Drop a function", "", &fix).await?;
    assert!(scene.build("logged").await?);

    let history = scene.incidents().await?.remove(1).history;
    assert_eq!(history.grade, Grade::Right, "{history:#?}");
    assert_has(&history.why, &["which fixes", &named.sha[..7]]);
    Ok(())
}
