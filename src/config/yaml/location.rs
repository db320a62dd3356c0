//! A location in a YAML document, for error messages.

use std::fmt::Display;
use std::sync::Arc;

use super::locate;
use crate::types::problem::{Problem, suggest};

pub struct Document {
    pub name: String,
    pub text: String,
}

/// The path to a value in a document. Its line is only worked out when there is something to report.
#[derive(Clone)]
pub struct Location {
    pub document: Arc<Document>,
    pub path: Vec<String>,
}

impl Location {
    /// The location of a key or a list item directly below this one.
    pub fn at(&self, step: impl ToString) -> Self {
        let mut location = self.clone();
        location.path.push(step.to_string());
        location
    }

    pub fn problem(&self, cause: impl Display) -> Problem {
        let Document { name, text } = &*self.document;
        Problem::new(format!("{name}:{}: {cause}", locate::line(text, &self.path)))
    }

    /// Prefixes a problem with this location's file and line.
    pub fn locate(&self, problem: Problem) -> Problem {
        Problem { fix: problem.fix, ..self.problem(problem.cause) }
    }

    pub fn unknown<'a>(&self, kind: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Problem {
        self.problem(format!("unknown {kind} `{name:.80}`")).fix(suggest(name, known))
    }
}
