//! A server on loopback whose answers the test makes up.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use axum::{
    Router,
    http::{HeaderMap, Uri, header},
    response::Response,
};
use landbot::{config::GitHubConfig, github::GitHub};
use tokio::task::JoinSet;

pub struct Server {
    pub url: String,
    /// For each request, whether it carried credentials.
    seen: Arc<Mutex<Vec<bool>>>,
    _task: JoinSet<std::io::Result<()>>,
}

impl Server {
    pub async fn start(answer: impl Fn(&Uri) -> Response + Clone + Send + Sync + 'static) -> Self {
        #[expect(deprecated, reason = "landbot uses this provider")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (seen, mut task) = (Arc::new(Mutex::new(Vec::new())), JoinSet::new());
        let notes = seen.clone();
        let handler = move |uri: Uri, headers: HeaderMap| async move {
            (notes.lock().unwrap()).push(headers.contains_key(header::AUTHORIZATION));
            answer(&uri)
        };
        task.spawn(axum::serve(listener, Router::new().fallback(handler)).into_future());
        Self {
            url,
            seen,
            _task: task,
        }
    }

    pub fn seen(&self) -> Vec<bool> {
        self.seen.lock().unwrap().clone()
    }

    pub fn as_github(&self) -> Result<(GitHub, GitHubConfig)> {
        let config = GitHubConfig {
            api_url: self.url.parse()?,
            git_url: self.url.parse()?,
            ..GitHubConfig::default()
        };
        Ok((GitHub::as_user(&config, "a-token".into())?, config))
    }
}
