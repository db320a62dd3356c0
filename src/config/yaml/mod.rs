//! YAML read into typed values, with mistakes reported by file and line.

mod locate;
mod parse;
mod read;
mod values;

use std::fmt::Display;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::problem::{Problem, suggest};
pub use values::{Amount, Either, Seconds, Within};

struct Document {
    name: String,
    text: String,
}

/// A spot in a document. Its line is only worked out when there is something to report.
#[derive(Clone)]
pub struct Place {
    document: Arc<Document>,
    path: Vec<String>,
}

/// Gives the document's value, with aliases and merge keys resolved, and the place of its top.
pub fn parse(name: String, text: String) -> Result<(Value, Place), Problem> {
    let value = parse::parse(&name, &text)?;
    Ok((value, Place { document: Arc::new(Document { name, text }), path: Vec::new() }))
}

impl Place {
    /// The place of a key, or of a list's item.
    pub fn at(&self, step: impl ToString) -> Self {
        let mut place = self.clone();
        place.path.push(step.to_string());
        place
    }

    pub fn problem(&self, cause: impl Display) -> Problem {
        let Document { name, text } = &*self.document;
        Problem::new(format!("{name}:{}: {cause}", locate::line(text, &self.path)))
    }

    /// Puts this place in front of a problem that has none.
    pub fn locate(&self, problem: Problem) -> Problem {
        Problem { fix: problem.fix, ..self.problem(problem.cause) }
    }

    pub fn unknown<'a>(&self, kind: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Problem {
        self.problem(format!("unknown {kind} `{name:.80}`")).fix(suggest(name, known))
    }

    /// Reads the value that is at this place.
    pub fn read<T: DeserializeOwned>(&self, value: &Value) -> Result<T, Problem> {
        T::deserialize(read::Reader(value)).map_err(|mistake| mistake.report(self))
    }
}
