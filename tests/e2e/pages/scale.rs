//! 200 builders and 10,000 past incidents. That no query reads more for them is tested in `store/pages.rs`.

use anyhow::Result;
use landbot::store::Changes;
use landbot_core::{
    Span,
    model::{Build, Colour},
    record::{Incident, Record},
};

use super::{PAGES, Site, browser::Browser};
use crate::support::scene::{COMPILER, OPEN, Scene, assert_has};

pub(super) async fn store(scene: &Scene, incidents: Vec<Incident>) -> Result<()> {
    let records: Vec<Record> = (incidents.into_iter())
        .map(|it| Record::Incident(Box::new(it)))
        .collect();
    let changes = Changes {
        records: &records,
        ..Changes::default()
    };
    scene.store.commit(&changes, scene.github.now()).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_large_lab_and_a_long_history_leave_each_page_short() -> Result<()> {
    let (mut scene, _) = Scene::red(OPEN).await?;
    // Enough commits for the grid to be at its widest.
    for _ in 0..18 {
        scene.innocent(COMPILER).await?;
    }
    let built = scene.store.builds(&COMPILER.parse()?, 2).await?;
    for number in 1..200 {
        for build in &built {
            let is_red = build.colour == Colour::Red && number % 25 == 0;
            let build = Build {
                id: format!("{}-{number}", build.id),
                builder: format!("silent-x86_64-linux-{number:03}"),
                colour: if is_red { Colour::Red } else { Colour::Green },
                details: None,
                ..build.clone()
            };
            // A green build with the typo in would clear the culprit.
            if is_red || build.commit == built[0].commit {
                scene.store.add_build(&build).await?;
            }
        }
    }
    scene.restart().await?;
    scene.tick().await?;

    // Three end in each second, so that pages must break between equal times.
    let (model, now) = (scene.incidents().await?.remove(0), scene.github.now());
    let past = |number: u64| Incident {
        id: format!("20200101-{number:05}"),
        ended: Some(Span::seconds(100_000 + number / 3).before(now)),
        ..model.clone()
    };
    let site = Site::of(&scene).await?;
    let sizes = async || {
        let mut sizes = Vec::new();
        for path in PAGES
            .into_iter()
            .chain(["api/v1/incidents", "api/v1/record", "metrics"])
        {
            sizes.push(site.get(path).await?.len());
        }
        anyhow::Ok(sizes)
    };
    store(&scene, (0..120).map(past).collect()).await?;
    let with_few = sizes().await?;
    store(&scene, (120..10_000).map(past).collect()).await?;
    assert_eq!(sizes().await?, with_few);

    let (mut ids, mut path) = (Vec::new(), "incidents".to_owned());
    for _ in 0..3 {
        let page = site.api(&path).await?;
        ids.extend(
            page["incidents"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["id"].clone()),
        );
        path = format!("incidents?before={}", page["next"].as_str().unwrap());
    }
    let expected = (0..50).flat_map(|second| [2, 1, 0].map(|it| past(second * 3 + it).id));
    assert_eq!(
        ids,
        [model.id.clone()]
            .into_iter()
            .chain(expected)
            .collect::<Vec<_>>()
    );
    // A search reads a bounded part of the history, and says where to go on.
    let search = site.api("incidents?q=20200101-01500").await?;
    assert_eq!(search["incidents"], serde_json::json!([]));
    let rest = format!(
        "incidents?q=20200101-01500&before={}",
        search["next"].as_str().unwrap()
    );
    assert_eq!(
        site.api(&rest).await?["incidents"][0]["id"],
        "20200101-01500"
    );
    assert_has(&site.get("incidents/20200101-09999").await?, &["Timeline"]);

    let builders = site.api("builders").await?;
    let first = builders["grids"][0]["builders"].as_array().unwrap();
    let reds = first.iter().take_while(|it| it["state"] == "red").count();
    assert_eq!(
        (builders["pages"].as_u64(), first.len(), reds),
        (Some(10), 20, 8)
    );
    assert_has(
        &site.get("builders?page=99").await?,
        &["Page 10 of 10", "linux-199"],
    );

    let browser = Browser::start().await?;
    for page in ["", "incidents", "builders"] {
        browser
            .check(&site.at(page), &format!("large-{page}"))
            .await?;
        let height = browser.run("return document.body.scrollHeight").await?;
        assert!(height.as_u64() < Some(1300), "/{page} is {height} tall");
    }
    Ok(browser.page.close().await?)
}
