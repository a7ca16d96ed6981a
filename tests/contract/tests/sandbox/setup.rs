//! Making the App from a manifest, installing it, and what its permissions then allow.

use anyhow::{Context, Result};
use landbot_sandbox::Visit;
use reqwest::Method;
use serde_json::{Value, json};

use super::{API, MINUTE, REPO, Scene, assert_fails, status_of};

impl Scene {
    fn offer(&self, organization: &str, manifest: &Value) -> Result<Visit> {
        let page = format!("/organizations/{organization}/settings/apps/new?state=a%26b");
        Ok(Visit {
            form: Some(vec![("manifest".to_owned(), manifest.to_string())]),
            ..Visit::to(&format!("{}{page}", self.github.url()))?
        })
    }

    fn manifest(&self) -> Value {
        let url = self.github.url();
        json!({
            "name": "reader", "url": url, "redirect_url": url,
            "hook_attributes": {"url": url, "active": false},
            "default_permissions": {"metadata": "read", "pull_requests": "read"},
            "default_events": ["pull_request"],
        })
    }

    /// Returns the path at which the code is exchanged.
    async fn make_app(&self) -> Result<String> {
        let button = self.offer("acme", &self.manifest())?.load().await?;
        let back = button
            .context("no button")?
            .load()
            .await?
            .context("no redirect")?;
        let query: Vec<_> = back.url.query_pairs().collect();
        assert_eq!(
            (&*query[0].0, &*query[1].0, &*query[1].1),
            ("code", "state", "a&b")
        );
        Ok(format!("/app-manifests/{}/conversions", query[0].1))
    }
}

#[tokio::test]
async fn a_code_gives_the_secrets_once_and_within_the_hour() -> Result<()> {
    let scene = Scene::new().await?;
    let path = scene.make_app().await?;
    let app: Value = scene
        .bare(Method::POST, &path)?
        .send()
        .await?
        .json()
        .await?;
    assert_eq!(app["pem"], scene.github.app_key()?);
    assert_eq!(app["owner"]["login"], "acme");
    assert_eq!(app["permissions"], scene.manifest()["default_permissions"]);
    assert_eq!(scene.bare(Method::POST, &path)?.send().await?.status(), 404);

    let path = scene.make_app().await?;
    scene.github.advance(61 * MINUTE);
    assert_eq!(scene.bare(Method::POST, &path)?.send().await?.status(), 404);

    assert_fails(
        scene.offer("author", &scene.manifest())?.load().await,
        "404",
    );
    assert_fails(
        scene.offer("acme", &json!({"name": "x"}))?.load().await,
        "422",
    );
    scene.conforms()
}

#[tokio::test]
async fn an_app_may_do_only_what_it_asked_for_and_where_it_is_installed() -> Result<()> {
    let scene = Scene::new().await?;
    let pr = scene.pr("topic").await?;
    scene.github.set_private(REPO, true)?;
    scene.make_app().await?;
    assert_eq!(status_of(&scene.app, &format!("{API}/pulls")).await?, 404);

    let page = format!("{}/apps/landbot/installations/new", scene.github.url());
    Visit::to(&page)?.click_through().await?;
    assert_eq!(status_of(&scene.app, &format!("{API}/pulls")).await?, 200);
    assert_eq!(
        status_of(&scene.app, &format!("{API}/actions/runs")).await?,
        403
    );
    assert_fails(
        scene.app.set_title(&pr, "Mine").await,
        "not accessible by integration",
    );
    scene.conforms()
}
