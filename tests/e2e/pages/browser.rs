//! Headless Chromium, through ChromeDriver. `tests/setup/browser.sh` installs both.

use std::{os::unix::fs::MetadataExt, process::Stdio};

use anyhow::{Context, Result, ensure};
use fantoccini::{Client, ClientBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use crate::support::{http, scene::assert_has};

#[derive(Clone, Copy, Debug)]
pub struct Screen {
    name: &'static str,
    width: u32,
    height: u32,
    scheme: &'static str,
}

pub const DESKTOP: Screen = Screen {
    name: "desktop",
    width: 1200,
    height: 900,
    scheme: "light",
};
pub const PHONE: Screen = Screen {
    name: "phone",
    width: 360,
    height: 740,
    scheme: "dark",
};

pub struct Browser {
    pub page: Client,
    /// The session's address, for the commands that are ChromeDriver's own.
    session: String,
    _driver: Child,
    _profile: TempDir,
}

impl Browser {
    pub async fn start() -> Result<Self> {
        let profile = tempfile::tempdir()?;
        let mut driver = Command::new("chromedriver")
            .arg("--port=0")
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .context("cannot start chromedriver; run tests/setup/browser.sh")?;
        let mut lines = BufReader::new(driver.stdout.take().context("no output")?).lines();
        let url = loop {
            let line = lines.next_line().await?.context("chromedriver ended")?;
            if let Some((_, port)) = line.split_once("successfully on port ") {
                break format!("http://127.0.0.1:{}", port.trim_end_matches('.'));
            }
        };
        driver.stdout = Some(lines.into_inner().into_inner());

        // Over a pipe, the browser ends with its driver, even when a test fails.
        let flags = "--headless --remote-debugging-pipe --disable-gpu --disable-dev-shm-usage --disable-quic \
            --no-first-run --disable-background-networking --disable-component-update --disable-sync";
        let mut flags: Vec<String> = flags.split_whitespace().map(str::to_owned).collect();
        flags.push(format!("--user-data-dir={}", profile.path().display()));
        if profile.path().metadata()?.uid() == 0 {
            // Chromium does not start as root with its sandbox.
            flags.push("--no-sandbox".to_owned());
        }
        let wanted = json!({
            "goog:chromeOptions": { "args": flags },
            "goog:loggingPrefs": { "browser": "WARNING" },
        });
        let page = ClientBuilder::new(HttpConnector::new())
            .capabilities(serde_json::from_value(wanted)?)
            .connect(&url)
            .await?;
        let id = page.session_id().await?.context("no session")?;
        Ok(Self {
            page,
            session: format!("{url}/session/{id}"),
            _driver: driver,
            _profile: profile,
        })
    }

    async fn ask_driver(&self, command: &str, body: Value) -> Result<Value> {
        let request = http::client().post(format!("{}/{command}", self.session));
        let mut reply: Value = request
            .json(&body)
            .send()
            .await?
            .error_for_status()?
            .json()
            .await?;
        Ok(reply["value"].take())
    }

    async fn devtools(&self, cmd: &str, params: Value) -> Result<Value> {
        self.ask_driver("goog/cdp/execute", json!({ "cmd": cmd, "params": params }))
            .await
    }

    /// As when the network goes.
    pub async fn cut_off(&self) -> Result<()> {
        let offline =
            json!({ "network_conditions": { "offline": true, "latency": 0, "throughput": 0 } });
        self.ask_driver("chromium/network_conditions", offline)
            .await
            .map(drop)
    }

    pub async fn run(&self, script: &str) -> Result<Value> {
        Ok(self.page.execute(script, Vec::new()).await?)
    }

    pub async fn text(&self) -> Result<String> {
        let text = self.run("return document.body.innerText").await?;
        Ok(serde_json::from_value(text)?)
    }

    /// The errors and warnings since the last call.
    pub async fn console(&self) -> Result<Vec<Value>> {
        let log = self
            .ask_driver("se/log", json!({ "type": "browser" }))
            .await?;
        Ok(serde_json::from_value(log)?)
    }

    /// Opens a page and returns its text. It must fit the screen's width and leave the console empty.
    /// With `SCREENSHOTS` set to a directory, it is saved there.
    pub async fn open(&self, url: &str, screen: Screen, name: &str) -> Result<String> {
        let size = json!({ "width": screen.width, "height": screen.height, "deviceScaleFactor": 1, "mobile": screen.width < 600 });
        self.devtools("Emulation.setDeviceMetricsOverride", size.clone())
            .await?;
        let scheme =
            json!({ "features": [{ "name": "prefers-color-scheme", "value": screen.scheme }] });
        self.devtools("Emulation.setEmulatedMedia", scheme).await?;
        self.page.goto(url).await?;

        let width = self
            .run("return document.documentElement.scrollWidth")
            .await?;
        if let Some(dir) = std::env::var_os("SCREENSHOTS") {
            let mut whole = size.clone();
            whole["height"] = self
                .run("return Math.ceil(document.body.getBoundingClientRect().height)")
                .await?;
            self.devtools("Emulation.setDeviceMetricsOverride", whole)
                .await?;
            let file = std::path::Path::new(&dir).join(format!("{name}-{}.png", screen.name));
            std::fs::write(file, self.page.screenshot().await?)?;
            self.devtools("Emulation.setDeviceMetricsOverride", size)
                .await?;
        }
        ensure!(
            width.as_u64() <= Some(screen.width.into()),
            "{url} is {width} wide on {screen:?}"
        );
        let mut console = self.console().await?;
        // The browser also logs the status of a page that says what is wrong with its own address.
        let own = format!("{url} - Failed to load resource");
        console.retain(|it| {
            !it["message"]
                .as_str()
                .is_some_and(|it| it.starts_with(&own))
        });
        ensure!(console.is_empty(), "{url}: {console:#?}");
        self.text().await
    }

    /// Asserts that on both screens a page shows all of `shown` and none of `absent`. It stays open on the desktop.
    pub async fn expect(
        &self,
        url: &str,
        name: &str,
        shown: &[&str],
        absent: &[&str],
    ) -> Result<()> {
        for screen in [PHONE, DESKTOP] {
            let text = self.open(url, screen, name).await?;
            assert_has(&text, shown);
            for part in absent {
                assert!(!text.contains(part), "{part:?} is in:\n{text}");
            }
        }
        Ok(())
    }

    /// A property, such as `href`, of each element that `selector` finds.
    pub async fn all(&self, selector: &str, property: &str) -> Result<Vec<String>> {
        let script =
            "return [...document.querySelectorAll(arguments[0])].map(it => it[arguments[1]])";
        let found = self
            .page
            .execute(script, vec![selector.into(), property.into()]);
        Ok(serde_json::from_value(found.await?)?)
    }

    /// Opens a page on both screens, and returns its text on the desktop.
    pub async fn check(&self, url: &str, name: &str) -> Result<String> {
        self.open(url, PHONE, name).await?;
        self.open(url, DESKTOP, name).await
    }
}
