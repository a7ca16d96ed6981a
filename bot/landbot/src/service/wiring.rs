//! Connects the real adapters to the ports.

use std::sync::Arc;

use crate::{ci, github::GitHub, ports::Git, sources::Sources};

impl Sources {
    pub fn on_github(github: Arc<GitHub>, git: Option<Arc<dyn Git>>) -> Self {
        Self::new(
            github.clone(),
            git,
            Box::new(move |policy| ci::for_policy(policy, &github)),
        )
    }
}
