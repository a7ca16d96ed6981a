//! Which part of a list an address asks for: a page of it, and a search.

use axum::{
    extract::FromRequestParts,
    http::{StatusCode, request::Parts},
    response::{IntoResponse, Response},
};
use landbot_core::{
    PrRef,
    record::{CommitSummary, Grade, IncidentKind},
};
use serde::{Deserialize, de::value::StrDeserializer};
use url::form_urlencoded;

use super::Cursor;
use crate::web::pages::bad_address;

const LONGEST_SEARCH: usize = 200;

#[derive(Default)]
pub(in crate::web) struct Listing {
    page: Option<usize>,
    pub before: Option<Cursor>,
    pub filter: Filter,
}

/// What a reader has typed or chosen. An empty text matches everything, and case does not matter.
#[derive(Default, PartialEq)]
pub(in crate::web) struct Filter {
    /// Words that must all be there.
    pub search: String,
    pub grade: Option<Grade>,
    pub kind: Option<IncidentKind>,
    pub builder: String,
    pub author: String,
}

#[derive(Clone, Copy)]
pub(in crate::web) struct Paging {
    pub page: usize,
    pub pages: usize,
}

impl<S: Sync> FromRequestParts<S> for Listing {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Response> {
        let path = parts.uri.path();
        Self::parse(parts.uri.query().unwrap_or_default()).map_err(|why| {
            if path.starts_with("/api/") {
                (StatusCode::BAD_REQUEST, format!("{why}\n")).into_response()
            } else {
                bad_address(path, &why)
            }
        })
    }
}

impl Listing {
    fn parse(query: &str) -> Result<Self, String> {
        fn choice<T: for<'a> Deserialize<'a>>(word: &str) -> Option<T> {
            T::deserialize(StrDeserializer::<serde::de::value::Error>::new(word)).ok()
        }
        let mut it = Self::default();
        for (key, value) in form_urlencoded::parse(query.as_bytes()) {
            let value = value.trim();
            let must_be = |what: &str| format!("`{key}` must be {what}.");
            let text = || match value.chars().count() {
                ..=LONGEST_SEARCH => Ok(value.to_owned()),
                _ => Err(must_be(&format!(
                    "at most {LONGEST_SEARCH} characters long"
                ))),
            };
            match &*key {
                _ if value.is_empty() => {}
                "page" => it.page = Some(value.parse().map_err(|_| must_be("a number from 1 up"))?),
                "before" => {
                    let unknown = || must_be("copied from the link to the next page");
                    it.before = Some(Cursor::parse(value).ok_or_else(unknown)?);
                }
                "grade" => {
                    let unknown = || must_be("right, wrong, missed or unknown");
                    it.filter.grade = Some(choice(value).ok_or_else(unknown)?);
                }
                "kind" => {
                    let unknown = || must_be("build, test or other");
                    it.filter.kind = Some(choice(value).ok_or_else(unknown)?);
                }
                "q" => it.filter.search = text()?,
                "builder" => it.filter.builder = text()?,
                "author" => it.filter.author = text()?,
                _ => {}
            }
        }
        Ok(it)
    }

    /// A list can shrink while someone reads its last page, so a number out of range gives the nearest.
    pub fn page_of<'a, T>(&self, all: &'a [T], size: usize) -> (&'a [T], Paging) {
        let pages = all.len().div_ceil(size).max(1);
        let page = self.page.unwrap_or(1).clamp(1, pages);
        let items = all.chunks(size).nth(page - 1).unwrap_or_default();
        (items, Paging { page, pages })
    }
}

fn has(text: &str, part: &str) -> bool {
    text.to_lowercase().contains(&part.to_lowercase())
}

impl Filter {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// A link to another place in the list, with the same search.
    pub fn link(&self, key: &str, value: impl ToString) -> String {
        let pairs = [
            ("q", self.search.clone()),
            (
                "grade",
                self.grade.iter().map(ToString::to_string).collect(),
            ),
            ("kind", self.kind.iter().map(ToString::to_string).collect()),
            ("builder", self.builder.clone()),
            ("author", self.author.clone()),
            (key, value.to_string()),
        ];
        let pairs = pairs.iter().filter(|(_, value)| !value.is_empty());
        let mut query = form_urlencoded::Serializer::new(String::new());
        format!("?{}", query.extend_pairs(pairs).finish())
    }

    pub fn has_builder<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> bool {
        self.builder.is_empty() || names.into_iter().any(|it| has(it, &self.builder))
    }

    pub fn has_author<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> bool {
        let author = self.author.trim_start_matches('@');
        author.is_empty() || names.into_iter().any(|it| has(it, author))
    }

    /// Whether the search's words are all among `texts`. The address of a pull request or of a commit stands for it.
    pub fn has_words(&self, texts: impl IntoIterator<Item = String>) -> bool {
        if self.search.is_empty() {
            return true;
        }
        let text = Vec::from_iter(texts).join("\n").to_lowercase();
        self.search.to_lowercase().split_whitespace().all(|word| {
            let word = match word.parse::<PrRef>() {
                Ok(pr) => format!("#{}", pr.number),
                Err(_) => (word.rsplit("/commit/").next().unwrap_or(word)).to_owned(),
            };
            // `#12` is not the start of `#123`.
            let mut ends = text
                .match_indices(&word)
                .map(|(at, _)| &text[at + word.len()..]);
            ends.any(|rest| !word.contains('#') || !rest.starts_with(|c: char| c.is_ascii_digit()))
        })
    }
}

/// All that a commit can be searched for by.
pub(super) fn words_of(it: &CommitSummary) -> String {
    let pr = String::from_iter(it.pr.iter().map(ToString::to_string));
    let names = Vec::from_iter(authors_of(it)).join(" ");
    format!(
        "{}@{} {} {pr} {names}",
        it.commit.repo, it.commit.sha, it.title
    )
}

pub(super) fn authors_of(it: &CommitSummary) -> impl Iterator<Item = &str> {
    let login = it.login.iter().map(|it| it.as_str());
    login.chain([it.author.as_str()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_takes_words_numbers_and_addresses() {
        let finds = |search: &str| {
            let query = Filter::default().link("q", search);
            let filter = Listing::parse(&query[1..]).unwrap().filter;
            filter.has_words(["acme/app@0123abcd Add Größe (#123)".to_owned()])
        };
        for search in [
            "",
            "größe ADD",
            "#123",
            "https://github.com/acme/app/pull/123/files",
            "https://github.com/acme/app/commit/0123abc",
        ] {
            assert!(finds(search), "{search}");
        }
        for search in ["#12", "add volume", "%", "acme/app#1"] {
            assert!(!finds(search), "{search}");
        }
    }
}
