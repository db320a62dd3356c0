//! A change to files that a tool computes from their current contents while they are locked.

use std::io;
use std::sync::Arc;

use anyhow::Result;

use super::queue::wait_for_turn;
use crate::changes::{self, ApplyError, Locked};
use crate::fs::blocking::WRITES;
use crate::fs::tree::Tree;
use crate::tools::permit::Permit;
use crate::types::action::Preview;
use crate::types::change::{Blobs, FileChange, MAX_RECORDED_BYTES, Version};
use crate::types::id::Digest;
use crate::types::message::ToolResult;
use crate::workspace::{Area, Masker, ResolvedPath, make_root};

/// A file's bytes and mode, or `None` for no file.
pub type Contents = Option<(Vec<u8>, u32)>;

/// Takes each file's current contents, and returns their new contents and the message for the model.
type Transform = dyn Fn(&[Contents]) -> Result<(Vec<Contents>, String), String> + Send + Sync;
/// Takes the first file's current contents, and returns the reason why this agent may not change it, if any.
pub type Guard = dyn Fn(&Contents, &dyn Blobs) -> Option<String> + Send + Sync;

pub struct Change {
    summary: String,
    /// The workspace, in which the files' paths are locked.
    tree: Tree,
    files: Vec<ResolvedPath>,
    work: Work,
    guard: Option<Box<Guard>>,
}

enum Work {
    Transform(Box<Transform>),
    /// Changes that are already computed, with their contents in the journal, and the message for the model.
    Ready(Vec<FileChange>, String),
}

impl Change {
    pub fn new(
        summary: String,
        tree: &Tree,
        files: Vec<ResolvedPath>,
        transform: impl Fn(&[Contents]) -> Result<(Vec<Contents>, String), String> + Send + Sync + 'static,
    ) -> Self {
        Self { summary, tree: tree.clone(), files, work: Work::Transform(Box::new(transform)), guard: None }
    }

    /// A change to one file. `verb` completes "the agent wants to ... it".
    pub fn of_one(
        tree: &Tree,
        verb: &str,
        file: ResolvedPath,
        transform: impl Fn(&ResolvedPath, &Contents) -> Result<(Contents, String), String> + Send + Sync + 'static,
    ) -> Self {
        Self::new(format!("{verb} {}", file.path), tree, vec![file.clone()], move |before| {
            let (after, result) = transform(&file, before.first().unwrap_or(&None))?;
            Ok((vec![after], result))
        })
    }

    pub fn ready(
        summary: String,
        tree: &Tree,
        files: Vec<ResolvedPath>,
        changes: Vec<FileChange>,
        result: String,
    ) -> Self {
        Self { summary, tree: tree.clone(), files, work: Work::Ready(changes, result), guard: None }
    }

    pub fn guarded(self, guard: Box<Guard>) -> Self {
        Self { guard: Some(guard), ..self }
    }

    pub fn preview(&self, blobs: &dyn Blobs, masker: &Masker) -> Preview {
        let summary = self.summary.clone();
        // The arguments are shown instead of a diff that cannot be made now, or that would not show the new text.
        let Ok((changes, _)) = self.work_out(blobs) else { return Preview::Call { summary } };
        match changes::unified(&changes, blobs) {
            Ok(unified) if self.files.len() > 1 || !unified.contains("\nBinary files ") => {
                Preview::Diff { summary, unified: masker.mask(&unified).into_owned() }
            }
            // The digest ties an approval to the file as it is now.
            _ => match changes.first().and_then(|change| change.before) {
                Some(old) => Preview::Call { summary: format!("{summary} (digest {:.8})", old.contents.to_string()) },
                None => Preview::Call { summary },
            },
        }
    }

    pub fn is_possible(&self, blobs: &dyn Blobs) -> bool {
        self.work_out(blobs).is_ok()
    }

    /// Why the guard would refuse it as things stand.
    pub fn refusal(&self, blobs: &dyn Blobs) -> Option<String> {
        self.guard.as_ref()?(&read(self.files.first()?).ok()?, blobs)
    }

    /// Applies the change. Only a journal failure is an error; any other failure becomes a result for the model.
    pub async fn make(self, permit: Arc<dyn Permit>) -> anyhow::Result<ToolResult> {
        let turn = wait_for_turn(self.files.iter().map(ResolvedPath::host).collect()).await;
        // A single blocking job, so that a cancellation cannot come between making a change and recording it.
        let made = WRITES.run(move || {
            let _turn = turn;
            Ok(self.lock_and_make(&*permit))
        });
        made.await.unwrap_or_else(|why| Ok(ToolResult::error(why)))
    }

    fn lock_and_make(&self, permit: &dyn Permit) -> anyhow::Result<ToolResult> {
        let locked = match Locked::take(&self.tree, self.files.iter().map(|file| file.path.as_str())) {
            Ok(_) if permit.stop().is_cancelled() => return Ok(ToolResult::unfinished()),
            Ok(locked) => locked,
            Err(error) => return self.failure(error),
        };
        let (changes, result) = match self.work_out(permit.blobs()) {
            Ok(worked_out) => worked_out,
            Err(why) => return Ok(ToolResult::error(why)),
        };
        for file in self.files.iter().filter(|file| file.area == Area::Out) {
            if let Err(error) = make_root(&file.tree) {
                return Ok(ToolResult::error(file.explain(&error)));
            }
        }
        match locked.apply(&changes, &*permit.tool_log()) {
            Ok(()) => Ok(ToolResult::success(result)),
            Err(error) => self.failure(error),
        }
    }

    fn failure(&self, error: ApplyError) -> anyhow::Result<ToolResult> {
        let explain = |path: String, error: io::Error| match self.files.iter().find(|file| file.path == path) {
            Some(file) => file.explain(&error),
            None => format!("{path}: {error}."),
        };
        match error {
            ApplyError::Unrecorded(error) => Err(error),
            ApplyError::File { path, error } => Ok(ToolResult::error(explain(path, error))),
            changed @ ApplyError::Changed(_) => Ok(ToolResult::error(format!("{changed}."))),
        }
    }

    /// Computes the changes and the message for the model, and stores the files' contents in `blobs`.
    fn work_out(&self, blobs: &dyn Blobs) -> Result<(Vec<FileChange>, String), String> {
        let transform = match &self.work {
            Work::Transform(transform) => transform,
            Work::Ready(changes, result) => return Ok((changes.clone(), result.clone())),
        };
        let before = self.files.iter().map(read).collect::<Result<Vec<_>, _>>()?;
        if let Some(refusal) = self.guard.as_ref().zip(before.first()).and_then(|(guard, now)| guard(now, blobs)) {
            return Err(refusal);
        }
        let (after, result) = transform(&before)?;
        if after.iter().flatten().any(|(bytes, _)| bytes.len() as u64 > MAX_RECORDED_BYTES) {
            return Err(too_large());
        }
        let record = |((file, before), after): ((&ResolvedPath, Contents), Contents)| {
            let shared_inode = before.as_ref().and_then(|_| file.tree.shared_inode(&file.inner));
            let owner = before.as_ref().and_then(|_| file.tree.owner(&file.inner));
            let keep = |(bytes, mode)| Version { contents: blobs.put(bytes), mode, shared_inode, owner };
            FileChange { path: file.path.clone(), before: before.map(keep), after: after.map(keep) }
        };
        Ok((self.files.iter().zip(before).zip(after).map(record).collect(), result))
    }
}

pub fn too_large() -> String {
    format!("The file would be over {} MiB, the most that a file tool writes.", MAX_RECORDED_BYTES >> 20)
}

pub fn version(contents: &Contents) -> Option<Version> {
    contents.as_ref().map(|(bytes, mode)| Version::new(Digest::of(bytes), *mode))
}

fn read(file: &ResolvedPath) -> Result<Contents, String> {
    file.tree.read(&file.inner).map_err(|error| file.explain(&error))
}
