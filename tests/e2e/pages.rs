//! The status page, its API and the metrics.

mod browser;
mod flakes;
mod health;
mod incidents;
mod json;
mod operators;
mod plans;
mod privacy;
mod reading;
mod record;
mod scale;
mod story;

use std::sync::Arc;

use anyhow::Result;
use landbot::{
    config::Config,
    ports::Clock,
    web::{self, Shared},
};
use landbot_core::{Span, Time};
use landbot_sandbox::Sandbox;
use serde_json::Value;
use tokio::{net::TcpListener, task::JoinSet};

use crate::support::http;
use crate::support::scene::Scene;

const PAGES: [&str; 5] = ["", "queue", "incidents", "builders", "reverts"];

/// The scene's time, which only the scene moves.
struct SceneClock(Sandbox);

#[async_trait::async_trait]
impl Clock for SceneClock {
    fn now(&self) -> Time {
        self.0.now()
    }

    async fn sleep(&self, _: Span) {
        std::future::pending().await
    }
}

/// The routes over a scene's store, as an instance with no engine serves them.
struct Site {
    url: String,
    _server: JoinSet<Result<()>>,
}

impl Site {
    async fn of(scene: &Scene) -> Result<Self> {
        Self::with(scene, |_| {}).await
    }

    async fn with(scene: &Scene, change: impl FnOnce(&mut Config)) -> Result<Self> {
        let mut config = Config::load(Some(&scene.config_file()))?;
        change(&mut config);
        let shared = Shared::new(
            &config,
            scene.store.clone(),
            Arc::new(SceneClock(scene.github.clone())),
        )?;
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let mut server = JoinSet::new();
        server.spawn(web::serve(listener, shared, landbot::chat::routes()));
        Ok(Self {
            url,
            _server: server,
        })
    }

    fn at(&self, path: &str) -> String {
        format!("{}/{path}", self.url)
    }

    async fn code(&self, path: &str) -> Result<u16> {
        Ok(http::get(self.at(path)).await?.status().as_u16())
    }

    async fn get(&self, path: &str) -> Result<String> {
        let reply = http::get(self.at(path)).await?;
        Ok(reply.error_for_status()?.text().await?)
    }

    async fn api(&self, path: &str) -> Result<Value> {
        Ok(serde_json::from_str(
            &self.get(&format!("api/v1/{path}")).await?,
        )?)
    }

    async fn branch(&self) -> Result<Value> {
        Ok(self.api("status").await?["branches"][0].take())
    }

    /// The address of the newest incident's page.
    async fn incident_page(&self) -> Result<String> {
        Ok(self.at(&format!("incidents/{}", self.incident().await?)))
    }

    /// The id of the newest incident.
    async fn incident(&self) -> Result<String> {
        let id = self.api("incidents").await?["incidents"][0]["id"].take();
        Ok(serde_json::from_value(id)?)
    }
}
