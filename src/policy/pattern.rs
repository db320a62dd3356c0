//! The glob patterns that rules match names and paths with.

use std::sync::{Arc, OnceLock};

use globset::{Glob, GlobSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::fs::case::{composed, fold};

/// A glob. `*` stands for any text, `/` included.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern {
    text: String,
    /// Built on first use, and shared by every agent that has the rule.
    compiled: Arc<OnceLock<Option<GlobSet>>>,
    folded: Arc<OnceLock<Pattern>>,
}

impl Pattern {
    fn new(text: String) -> Self {
        Self { text, compiled: Arc::default(), folded: Arc::default() }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The pattern's text, if it has no wildcards.
    pub fn literal(&self) -> Option<&str> {
        (!self.text.contains(['*', '?', '[', '{', '\\'])).then_some(&self.text)
    }

    pub fn matches(&self, name: &str) -> bool {
        self.literal().map_or_else(|| self.glob_matches(&self.text, name), |literal| literal == name)
    }

    /// As [`Self::matches`], but `docs` covers what is in that folder, and `docs/**` covers the folder itself.
    pub fn matches_path(&self, path: &str) -> bool {
        let text = composed(&self.text);
        let path = &*composed(path);
        let text = text.strip_prefix("/workspace/").unwrap_or(&text).trim_start_matches("./");
        let text = text.trim_end_matches('/');
        match self.literal() {
            Some(_) if matches!(text, "" | "." | "/workspace") => !path.starts_with('/'),
            Some(_) => path.strip_prefix(text).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')),
            None => text.trim_end_matches('*').strip_suffix('/') == Some(path) || self.glob_matches(text, path),
        }
    }

    pub fn matches_path_in_any_case(&self, path: &str) -> bool {
        self.matches_path(path)
            || self.folded.get_or_init(|| Self::new(fold(&self.text).into())).matches_path(&fold(path))
    }

    /// Caching the compiled glob is safe: a pattern is used for names or for paths, never both, so `glob` never varies.
    fn glob_matches(&self, glob: &str, text: &str) -> bool {
        self.compiled.get_or_init(|| compile(glob).ok()).as_ref().is_some_and(|set| set.is_match(text))
    }
}

fn compile(glob: &str) -> Result<GlobSet, globset::Error> {
    GlobSet::builder().add(Glob::new(glob)?).build()
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // Up to this length, any glob that parses also compiles. One that failed to compile would silently never match.
        if !(1..=200).contains(&text.len()) {
            return Err("must be a glob of 1 to 200 characters".to_owned());
        }
        Glob::new(&text).map_err(|error| format!("is not a valid glob: {}", error.kind()))?;
        Ok(Self::new(text))
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.text
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}
