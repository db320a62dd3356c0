//! Mistakes that the person can put right.

use std::sync::Arc;

/// Bad usage or configuration: a cause, and what to do about it. The command line exits 2 on one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct Problem {
    /// What is wrong, and where.
    pub cause: String,
    /// What to do about it.
    pub fix: Option<String>,
}

impl Problem {
    pub(crate) fn new(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), fix: None }
    }

    pub(crate) fn fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }
}

/// An error with its causes and, if it has one, its fix, as one text for a model or a JSON field.
pub fn explain(error: &anyhow::Error) -> String {
    match error.downcast_ref::<Problem>().and_then(|problem| problem.fix.as_ref()) {
        Some(fix) => format!("{error:#}; {fix}"),
        None => format!("{error:#}"),
    }
}

/// Points from an unknown name to the nearest known one, or lists them all when none is near.
pub fn suggest<'a>(unknown: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let unknown: String = unknown.chars().take(100).flat_map(char::to_lowercase).collect();
    let scored = known.iter().map(|name| (strsim::jaro_winkler(&unknown, &name.to_lowercase()), name));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((score, name)) if score > 0.8 => format!("did you mean `{name}`?"),
        Some(_) => format!("use one of: {}", known.join(", ")),
        None => "none is declared".to_owned(),
    }
}

/// Tells the person of something that went wrong but stops nothing.
pub type Warn = Arc<dyn Fn(&str) + Send + Sync>;
