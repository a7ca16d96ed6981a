//! Lists of patterns for paths and builder names.

use globset::{GlobBuilder, GlobSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Patterns in which `*` stays within a directory and `**` crosses directories.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
#[schemars(with = "Vec<String>")]
pub struct Globs {
    patterns: Vec<String>,
    /// Two globs for each pattern.
    set: GlobSet,
}

impl Globs {
    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    pub fn matches(&self, text: &str) -> bool {
        self.set.is_match(text)
    }

    /// The first pattern that one of `texts` matches.
    pub fn first_match(&self, texts: &[String]) -> Option<&str> {
        let index = texts.iter().flat_map(|text| self.set.matches(text)).min()?;
        Some(&self.patterns[index / 2])
    }

    /// The patterns that none of `texts` matches.
    pub fn unmatched(&self, texts: &[String]) -> Vec<&str> {
        let used: Vec<usize> = texts
            .iter()
            .flat_map(|text| self.set.matches(text))
            .collect();
        let unused = self
            .patterns
            .iter()
            .enumerate()
            .filter(|(index, _)| used.iter().all(|glob| glob / 2 != *index));
        unused.map(|(_, pattern)| pattern.as_str()).collect()
    }
}

impl PartialEq for Globs {
    fn eq(&self, other: &Self) -> bool {
        self.patterns == other.patterns
    }
}

impl TryFrom<Vec<String>> for Globs {
    type Error = Box<dyn std::error::Error>;

    fn try_from(patterns: Vec<String>) -> Result<Self, Self::Error> {
        /// Braces nest, and each level of them takes stack.
        const LONGEST: usize = 1000;
        let mut set = GlobSet::builder();
        for pattern in &patterns {
            if pattern.len() > LONGEST {
                return Err(format!("a pattern is at most {LONGEST} bytes; split it").into());
            }
            // People write a directory as `docs`, `docs/` or `/docs/**`, and mean all that is in it.
            let bare = pattern.trim_matches('/');
            let is_directory = pattern.ends_with('/') || !bare.contains(['*', '?', '[', '{']);
            for glob in [
                bare.to_owned(),
                format!("{bare}{}", if is_directory { "/**" } else { "" }),
            ] {
                set.add(GlobBuilder::new(&glob).literal_separator(true).build()?);
            }
        }
        Ok(Self {
            set: set.build()?,
            patterns,
        })
    }
}

impl From<Globs> for Vec<String> {
    fn from(globs: Globs) -> Self {
        globs.patterns
    }
}
