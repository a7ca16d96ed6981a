//! A stand-in for a person at a browser, for the pages of `landbot init` and of the sandbox.

use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use reqwest::{Url, header, redirect::Policy};

const MOST_PAGES: usize = 10;

fn unescaped(html: &str) -> String {
    [
        ("&quot;", "\""),
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&amp;", "&"),
    ]
    .iter()
    .fold(html.to_owned(), |text, (from, to)| text.replace(from, to))
}

/// Where a browser goes next: an address, and the form that it posts there.
#[derive(Clone, Debug)]
pub struct Visit {
    pub url: Url,
    pub form: Option<Vec<(String, String)>>,
}

impl Visit {
    pub fn to(url: &str) -> Result<Self> {
        Ok(Self {
            url: Url::parse(url).with_context(|| format!("{url:?} is not an address"))?,
            form: None,
        })
    }

    /// Loads the page. Returns where its redirect or its button leads, if it has either.
    pub async fn load(&self) -> Result<Option<Self>> {
        static FORM: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"<form [^>]*action="([^"]*)""#).expect("a valid pattern")
        });
        static FIELD: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"<input [^>]*name="([^"]*)" value="([^"]*)""#).expect("a valid pattern")
        });
        let origin = self.url.origin().ascii_serialization();
        ensure!(
            self.url.host_str() == Some("127.0.0.1"),
            "{origin} is not on 127.0.0.1; use a real browser for that"
        );
        let client = crate::loopback_client().redirect(Policy::none());
        let (client, url) = (client.build()?, self.url.clone());
        let request = match &self.form {
            None => client.get(url),
            Some(fields) => client
                .post(url)
                .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
                .body(
                    form_urlencoded::Serializer::new(String::new())
                        .extend_pairs(fields)
                        .finish(),
                ),
        };
        let reply = request.send().await.map_err(reqwest::Error::without_url);
        let reply = reply.with_context(|| format!("cannot reach {origin}"))?;
        if let Some(location) = reply.headers().get(header::LOCATION) {
            return Self::to(self.url.join(location.to_str()?)?.as_str()).map(Some);
        }
        let (status, page) = (reply.status(), reply.text().await?);
        ensure!(status.is_success(), "{origin} answered {status}: {page}");
        let Some(form) = FORM.captures(&page) else {
            return Ok(None);
        };
        let fields = FIELD.captures_iter(&page);
        let fields = fields.map(|field| (unescaped(&field[1]), unescaped(&field[2])));
        Ok(Some(Self {
            url: self.url.join(&unescaped(&form[1]))?,
            form: Some(fields.collect()),
        }))
    }

    /// Presses each page's button, up to a page that has none.
    pub async fn click_through(mut self) -> Result<()> {
        for _ in 0..MOST_PAGES {
            match self.load().await? {
                Some(next) => self = next,
                None => return Ok(()),
            }
        }
        anyhow::bail!("the pages lead on for more than {MOST_PAGES} steps")
    }
}
