//! The pages in a browser, while the real binary plays the demo's story.

use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use landbot_sandbox::story::{ActionsLab, Lab, Outcome, Stage, play, wait_for};
use serde_json::Value;

use super::{PAGES, browser::Browser};
use crate::support::{process::Service, scene::assert_has};

/// The demo's builders, with someone who looks at the page after each round of builds.
struct Watched<'a> {
    lab: ActionsLab,
    service: &'a Service,
    browser: &'a Browser,
    rounds: AtomicUsize,
}

impl Watched<'_> {
    async fn until(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Result<Value> {
        wait_for(what, || async {
            Ok(Some(self.service.get("/api/v1/status").await?).filter(&holds))
        })
        .await
    }

    async fn read(&self, path: &str, name: &str) -> Result<String> {
        let round = self.rounds.load(Ordering::Relaxed);
        let url = format!("{}/{path}", self.service.url);
        self.browser
            .check(&url, &format!("story-{round}-{name}"))
            .await
    }

    async fn red(&self) -> Result<()> {
        let is_proposed = |it: &Value| it["state"] == "proposed" && it["revert"].is_string();
        let revert_in = |status: &Value| {
            status["reverts"]
                .as_array()?
                .iter()
                .find(|it| is_proposed(it))
                .cloned()
        };
        let status = self
            .until("a revert and two red builders", |status| {
                status["branches"][0]["builders"]["red"] == 2 && revert_in(status).is_some()
            })
            .await?;
        let revert = revert_in(&status).unwrap()["revert"].take();
        let revert = revert.as_str().unwrap().trim_start_matches("llvm/");
        let id = status["branches"][0]["incidents"][0].as_str().unwrap();
        let home = self.read("", "home").await?;
        assert_has(
            &home,
            &[
                "llvm/llvm-project main is red",
                "since",
                "Culprit",
                "Next",
                revert,
                id,
            ],
        );
        assert_has(
            &self.read(&format!("incidents/{id}"), "incident").await?,
            &[
                "culprit",
                "Evidence",
                "clang-cuda-t4",
                "Timeline",
                "failed with this error",
                "landbot blamed",
            ],
        );
        Ok(())
    }

    async fn green(&self) -> Result<()> {
        let is_green = |status: &Value| status["branches"][0]["builders"]["green"] == 2;
        self.until("two green builders", is_green).await?;
        assert_has(
            &self.read("", "home").await?,
            &["llvm/llvm-project main is green"],
        );
        Ok(())
    }
}

impl Lab for Watched<'_> {
    async fn build_and_hold(&self, commit: &str) -> Result<Vec<Outcome>> {
        let outcomes = self.lab.build_and_hold(commit).await?;
        let round = self.rounds.fetch_add(1, Ordering::Relaxed);
        if outcomes.iter().any(|it| it.failure.is_some()) {
            self.red().await?;
        } else {
            self.green().await?;
        }
        // The test has broken CMake, and the compiler change waits behind it.
        if round == 1 {
            for page in &PAGES[2..] {
                self.read(page, page).await?;
            }
            let graph =
                "return ['circle', '.edge'].map(it => document.querySelectorAll(it).length)";
            assert_has(
                &self.read("queue", "queue").await?,
                &["llvm-test-suite#244", "llvm-project#136133", "held"],
            );
            assert_eq!(self.browser.run(graph).await?, serde_json::json!([2, 1]));
        }
        Ok(outcomes)
    }

    fn release(&self) -> Result<()> {
        self.lab.release()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_pages_follow_the_story_on_a_desktop_and_a_phone() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let stage = Stage::set(dir.path()).await?;
    let config = stage.write_config("127.0.0.1:0".parse()?, None)?;
    let (service, browser) = (
        Service::spawn(&config, &[]).await?.ready().await?,
        Browser::start().await?,
    );
    stage.github.set_webhook_url(Some(&service.webhook_url()));
    let watched = Watched {
        lab: ActionsLab::start(&stage)?,
        service: &service,
        browser: &browser,
        rounds: AtomicUsize::new(0),
    };
    play(&stage, &watched, |line| eprintln!("{line}")).await?;

    let is_over = |status: &Value| status["incidents"][0].is_null();
    watched.until("the incidents to end", is_over).await?;
    let incidents = service.get("/api/v1/incidents").await?["incidents"].take();
    let id = incidents[0]["id"].as_str().unwrap();
    assert_has(
        &watched.read("incidents", "incidents").await?,
        &[id, "configure error", "compile error"],
    );
    assert_has(
        &watched.read(&format!("incidents/{id}"), "incident").await?,
        &["/landbot land", "was reverted", "was reapplied"],
    );
    assert_eq!(service.get("/api/v1/record").await?["right"], 2);
    Ok(browser.page.close().await?)
}
