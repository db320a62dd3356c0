//! Whether an agent has seen all that a file holds, and so may overwrite it.
//!
//! Nothing is kept for this. The answer comes from the agent's own conversation, so it holds after a resume and in a
//! chat: a page counts as seen if reading it now would give what the agent was given.

use std::sync::Arc;

use serde_json::Value;

use super::read::{ReadFile, Span, decoded};
use crate::tools::arguments::parse;
use crate::types::action::Action;
use crate::types::change::{Blobs, FileChange, Version};
use crate::types::id::Digest;
use crate::workspace::{Link, Workspace};

/// What the file tools need to know about the agent that calls them.
pub trait Caller: Send + Sync {
    /// Its successful calls of file tools, oldest first. A read whose result it has not yet been sent is left out.
    fn file_calls(&self) -> Vec<FileCall>;
    /// Whether an agent created the file at `path`, and only agents have brought it to this version.
    fn is_agents_file(&self, path: &str, version: Version) -> bool;
    /// Whether the policy lets it read this without asking.
    fn may(&self, action: &Action) -> bool;
}

pub enum FileCall {
    Read {
        arguments: Value,
        result: Arc<str>,
    },
    /// `is_whole` if the agent gave all of the contents itself.
    Change {
        changes: Vec<FileChange>,
        is_whole: bool,
    },
}

/// `show` gives a file's text as a read would: masked, or not.
pub fn has_seen(
    caller: &dyn Caller,
    workspace: &Workspace,
    path: &str,
    bytes: &[u8],
    blobs: &dyn Blobs,
    show: impl Fn(&[u8]) -> Vec<u8>,
) -> bool {
    let pages = |bytes: &[u8]| Pages { contents: Digest::of(bytes), text: show(&decoded(bytes)), seen: Vec::new() };
    let mut path = path.to_owned();
    let mut file = pages(bytes);
    for call in caller.file_calls().into_iter().rev() {
        if file.is_covered() {
            break;
        }
        match call {
            FileCall::Read { arguments, result } => {
                let Ok(read) = parse::<ReadFile>(&arguments) else { continue };
                let is_this_file = || workspace.locate(&read.path, Link::Follow, &[]).is_ok_and(|it| it.path == path);
                let page = read.page_of(&file.text).filter(|(page, _)| result.ends_with(page) && is_this_file());
                file.seen.extend(page.map(|(_, span)| span));
            }
            FileCall::Change { changes, is_whole } => {
                let Some(change) = changes.iter().find(|change| change.path == path) else { continue };
                if change.after.is_none_or(|after| after.contents != file.contents) {
                    // Someone else has changed it since.
                    return false;
                }
                // What the agent knew before a move or an edit, it knows after it.
                match (changes.iter().find(|other| other.path != path), change.before) {
                    (Some(source), _) => path.clone_from(&source.path),
                    (None, Some(before)) if !is_whole => match blobs.get(before.contents) {
                        Ok(bytes) => file = pages(&bytes),
                        Err(_) => return false,
                    },
                    (None, _) => return true,
                }
            }
        }
    }
    file.is_covered()
}

struct Pages {
    contents: Digest,
    text: Vec<u8>,
    seen: Vec<Span>,
}

impl Pages {
    fn is_covered(&mut self) -> bool {
        self.seen.sort_by_key(|span| span.start);
        let reach =
            self.seen.iter().fold(0, |reach, span| if span.start <= reach { span.end.max(reach) } else { reach });
        reach >= self.text.len()
    }
}
