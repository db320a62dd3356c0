//! Works out whether an agent has seen all of a file's contents, and so may overwrite it.
//!
//! This needs no state of its own. The answer comes from the agent's conversation, so it holds after a resume and in a
//! chat: a page counts as seen if reading it now would give the same text.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::arguments::parse;
use super::read_file;
use super::tool::ToolContext;
use crate::journal::Journal;
use crate::runtime::family::Run;
use crate::state::{Call, Conversation};
use crate::tools::files::page::{Span, decoded, read_window};
use crate::types::builtin::{MERGE, READ_FILE, WRITE_FILE};
use crate::types::change::{Blobs, FileChange};
use crate::types::id::Digest;
use crate::types::message::{Outcome, ToolCall, Turn};
use crate::workspace::{Link, Masker, Workspace};

pub struct SeenFiles {
    journal: Journal,
    run: Arc<Run>,
    workspace: Arc<Workspace>,
    masker: Masker,
}

/// A successful call of a file tool.
enum FileCall {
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

impl SeenFiles {
    pub fn of(context: &ToolContext<'_>) -> Self {
        Self {
            journal: context.caller.family.journal.clone(),
            run: context.caller.run.clone(),
            workspace: context.workspace().clone(),
            masker: context.masker(WRITE_FILE),
        }
    }

    /// Whether the agent has seen all of `bytes`, the current contents of the file at `path`.
    pub fn has_all_of(&self, path: &str, bytes: &[u8], blobs: &dyn Blobs) -> bool {
        let calls = self.file_calls();
        // The agent saw the file with its secrets masked, unless a rule allowed it to see them.
        self.covers(&calls, path, bytes, blobs, |text| self.masker.mask_bytes(text).into_owned())
            || self.covers(&calls, path, bytes, blobs, <[u8]>::to_vec)
    }

    /// The successful reads and changes of files in the agent's chat, oldest first.
    fn file_calls(&self) -> Vec<FileCall> {
        // If the chat cannot be read, the agent is merely asked to read the file again.
        let chat = self.journal.chat(self.run.start.request.options.continues).unwrap_or_default();
        let own = self.run.state();
        let conversation = Conversation::of(Conversation::of_chat(&chat), &own);
        let in_view = HashSet::<_>::from_iter(conversation.turns.iter().filter_map(|turn| match turn {
            Turn::Step { reply, .. } => Some(Arc::as_ptr(reply)),
            Turn::User(_) => None,
        }));
        let mut calls = Vec::new();
        for state in chat.iter().chain([&*own]) {
            for step in state.attempt_steps() {
                // The agent has not seen the results of its latest step yet, and has lost those that were compacted.
                let knows_results = step.number < state.steps && in_view.contains(&Arc::as_ptr(&step.reply));
                calls.extend(step.reply.calls().zip(&step.calls).filter_map(|it| FileCall::of(it, knows_results)));
            }
        }
        calls
    }

    /// Whether `calls` show that the agent knows all of `bytes`. `show` renders the text as `read_file` would.
    fn covers(
        &self,
        calls: &[FileCall],
        path: &str,
        bytes: &[u8],
        blobs: &dyn Blobs,
        show: impl Fn(&[u8]) -> Vec<u8>,
    ) -> bool {
        let pages = |bytes: &[u8]| Pages { contents: Digest::of(bytes), text: show(&decoded(bytes)), seen: Vec::new() };
        let mut path = path.to_owned();
        let mut file = pages(bytes);
        for call in calls.iter().rev() {
            if file.is_covered() {
                break;
            }
            match call {
                FileCall::Read { arguments, result } => {
                    let Ok(read) = parse::<read_file::Arguments>(arguments) else { continue };
                    let is_this_file =
                        || self.workspace.locate(&read.path, Link::Follow, &[]).is_ok_and(|it| it.path == path);
                    let page = read_window(&mut file.text.as_slice(), read.window()).ok();
                    let page = page.filter(|(page, _)| result.ends_with(page) && is_this_file());
                    file.seen.extend(page.map(|(_, span)| span));
                }
                FileCall::Change { changes, is_whole } => {
                    let Some(change) = changes.iter().find(|change| change.path == path) else { continue };
                    if change.after.is_none_or(|after| after.contents != file.contents) {
                        // Someone else has changed it since.
                        return false;
                    }
                    // The agent's own move or edit keeps its knowledge valid, so go on with the earlier path or
                    // contents.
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
}

impl FileCall {
    fn of((request, call): (&ToolCall, &Call), knows_result: bool) -> Option<Self> {
        let result = call.result.as_ref().filter(|result| result.outcome == Outcome::Success)?;
        let arguments = call.arguments(request);
        if request.name == READ_FILE {
            return knows_result.then(|| Self::Read { arguments: arguments.clone(), result: result.text.clone() });
        }
        let is_whole = request.name == WRITE_FILE && arguments["mode"] != "append";
        // A merge changes files without showing the agent how.
        let is_change = call.changed && request.name != MERGE;
        is_change.then(|| Self::Change { changes: call.intended.clone(), is_whole })
    }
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
