//! Finds the line of a value. serde_yaml keeps no positions, so the text is read once more when one is needed.

use std::collections::HashMap;
use std::rc::Rc;

use saphyr_parser::{Event, Parser, Span};

/// The keys or items under a value, each with its line.
#[derive(Default)]
struct Outline(Vec<(String, usize, Rc<Outline>)>);

/// The line of the deepest part of `path` that `text` has. The text has already parsed, so its depth is bounded.
pub fn line(text: &str, path: &[String]) -> usize {
    let events = Parser::new_from_str(text).map_while(Result::ok);
    let events = events.filter(|(event, _)| !matches!(event, Event::StreamStart | Event::DocumentStart(_)));
    let Some((_, mut line, mut outline)) = Outliner { events, anchors: HashMap::new() }.node() else { return 1 };
    for step in path {
        let Some(found) = outline.find(step) else { break };
        (line, outline) = found;
    }
    line
}

impl Outline {
    fn find(&self, key: &str) -> Option<(usize, Rc<Self>)> {
        let own = |key: &str| self.0.iter().find(|entry| entry.0 == key).map(|entry| (entry.1, entry.2.clone()));
        own(key).or_else(|| {
            // `<<` holds a mapping, or a list of them.
            let (_, merged) = own("<<")?;
            merged.find(key).or_else(|| merged.0.iter().find_map(|item| item.2.find(key)))
        })
    }
}

struct Outliner<I> {
    events: I,
    anchors: HashMap<usize, Rc<Outline>>,
}

impl<'a, I: Iterator<Item = (Event<'a>, Span)>> Outliner<I> {
    /// The next value: its text if it is a scalar, its line and its outline. `None` at the end of a collection.
    fn node(&mut self) -> Option<(String, usize, Rc<Outline>)> {
        let (event, span) = self.events.next()?;
        let (line, mut entries) = (span.start.line(), Vec::new());
        let anchor = match event {
            Event::Scalar(text, ..) => return Some((text.into_owned(), line, Rc::default())),
            Event::Alias(id) => return Some((String::new(), line, self.anchors.get(&id).cloned().unwrap_or_default())),
            Event::SequenceStart(anchor, _) => {
                while let Some((_, line, outline)) = self.node() {
                    entries.push((entries.len().to_string(), line, outline));
                }
                anchor
            }
            Event::MappingStart(anchor, _) => {
                while let Some((key, line, _)) = self.node() {
                    entries.push((key, line, self.node().unwrap_or_default().2));
                }
                anchor
            }
            _ => return None,
        };
        let outline = Rc::new(Outline(entries));
        self.anchors.insert(anchor, outline.clone());
        Some((String::new(), line, outline))
    }
}
