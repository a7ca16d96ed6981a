//! A way to the sandbox on which requests can be held up.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};

type Traps = Arc<Mutex<Vec<(String, watch::Sender<bool>)>>>;

pub struct Relay {
    pub url: String,
    traps: Traps,
    _task: JoinSet<()>,
}

/// Requests wait while this lives. Then they go on, even if their sender has gone.
pub struct Trap(watch::Receiver<bool>);

impl Trap {
    pub async fn sprung(&mut self) -> Result<()> {
        let sprung = self.0.wait_for(|is_sprung| *is_sprung);
        tokio::time::timeout(std::time::Duration::from_secs(120), sprung).await??;
        Ok(())
    }
}

impl Relay {
    pub async fn to(url: &str) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let (target, traps) = (url.replace("http://", ""), Traps::default());
        let mut relay = Self {
            url: format!("http://{}", listener.local_addr()?),
            traps: traps.clone(),
            _task: JoinSet::new(),
        };
        relay._task.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(carry(client, target.clone(), traps.clone()));
            }
        });
        Ok(relay)
    }

    /// Holds each request that has `text` in it.
    pub fn trap(&self, text: &str) -> Trap {
        let (sender, receiver) = watch::channel(false);
        self.traps.lock().unwrap().push((text.to_owned(), sender));
        Trap(receiver)
    }
}

async fn carry(mut client: TcpStream, target: String, traps: Traps) -> Result<()> {
    let mut server = TcpStream::connect(target).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (client.split(), server.split());
    let forth = async {
        let mut buffer = vec![0; 1 << 16];
        loop {
            let length = from_client.read(&mut buffer).await?;
            if length == 0 {
                return anyhow::Ok(());
            }
            let traps = traps.lock().unwrap().clone();
            for (text, trap) in traps {
                if String::from_utf8_lossy(&buffer[..length]).contains(&text) {
                    trap.send_replace(true);
                    trap.closed().await;
                }
            }
            to_server.write_all(&buffer[..length]).await?;
        }
    };
    tokio::select! {
        done = forth => done,
        done = tokio::io::copy(&mut from_server, &mut to_client) => Ok(done.map(drop)?),
    }
}
