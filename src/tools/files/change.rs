//! A change that a tool works out from what some files hold, with those files locked.

use std::io;
use std::sync::Arc;

use super::queue::wait_for_turn;
use crate::changes::{self, ApplyError, Locked};
use crate::fs::blocking::WRITES;
use crate::fs::tree::Tree;
use crate::tools::plan::Permit;
use crate::types::action::Preview;
use crate::types::change::{Blobs, FileChange, MAX_RECORDED_BYTES, Version};
use crate::types::id::Digest;
use crate::types::message::ToolResult;
use crate::workspace::{Area, Masker, ResolvedPath, make_root};

/// A file's bytes and mode, or `None` for no file.
pub type Contents = Option<(Vec<u8>, u32)>;

/// From what each place holds, what it is to hold and what the model is then told.
type Transform = dyn Fn(&[Contents]) -> Result<(Vec<Contents>, String), String> + Send + Sync;
/// From what the first place holds, why this agent may not change it.
type Guard = dyn Fn(&Contents, &dyn Blobs) -> Option<String> + Send + Sync;

pub struct Change {
    summary: String,
    /// The workspace, which holds the places or has aliases for them.
    tree: Tree,
    places: Vec<ResolvedPath>,
    work: Work,
    guard: Option<Box<Guard>>,
}

enum Work {
    Transform(Box<Transform>),
    /// Worked out elsewhere, with the contents in the journal. The text is what the model is told.
    Ready(Vec<FileChange>, String),
}

impl Change {
    pub fn new(
        summary: String,
        tree: &Tree,
        places: Vec<ResolvedPath>,
        transform: impl Fn(&[Contents]) -> Result<(Vec<Contents>, String), String> + Send + Sync + 'static,
    ) -> Self {
        Self { summary, tree: tree.clone(), places, work: Work::Transform(Box::new(transform)), guard: None }
    }

    pub fn ready(
        summary: String,
        tree: &Tree,
        places: Vec<ResolvedPath>,
        changes: Vec<FileChange>,
        result: String,
    ) -> Self {
        Self { summary, tree: tree.clone(), places, work: Work::Ready(changes, result), guard: None }
    }

    pub fn guarded(self, guard: impl Fn(&Contents, &dyn Blobs) -> Option<String> + Send + Sync + 'static) -> Self {
        Self { guard: Some(Box::new(guard)), ..self }
    }

    pub fn preview(&self, blobs: &dyn Blobs, masker: &Masker) -> Preview {
        let summary = self.summary.clone();
        // The arguments are shown instead of a diff that cannot be made now, or that would not show the new text.
        let Ok((changes, _)) = self.work_out(blobs) else { return Preview::Call { summary } };
        match changes::unified(&changes, blobs) {
            Ok(unified) if self.places.len() > 1 || !unified.contains("\nBinary files ") => {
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
        self.guard.as_ref()?(&read(self.places.first()?).ok()?, blobs)
    }

    /// An error is the journal's. Any other failure is a result for the model.
    pub async fn make(self, permit: Arc<dyn Permit>) -> anyhow::Result<ToolResult> {
        let turn = wait_for_turn(self.places.iter().map(ResolvedPath::host).collect()).await;
        // One job, so that a cancellation cannot fall between a change and its record.
        let made = WRITES.run(move || {
            let _turn = turn;
            Ok(self.lock_and_make(&*permit))
        });
        made.await.unwrap_or_else(|why| Ok(ToolResult::error(why)))
    }

    fn lock_and_make(&self, permit: &dyn Permit) -> anyhow::Result<ToolResult> {
        let locked = match Locked::take(&self.tree, self.places.iter().map(|place| place.path.as_str())) {
            Ok(_) if permit.stop().is_cancelled() => return Ok(ToolResult::unfinished()),
            Ok(locked) => locked,
            Err(error) => return self.failure(error),
        };
        let (changes, result) = match self.work_out(permit.blobs()) {
            Ok(worked_out) => worked_out,
            Err(why) => return Ok(ToolResult::error(why)),
        };
        for place in self.places.iter().filter(|place| place.area == Area::Out) {
            if let Err(error) = make_root(&place.tree) {
                return Ok(ToolResult::error(place.explain(&error)));
            }
        }
        match locked.apply(&changes, &*permit.tool_log()) {
            Ok(()) => Ok(ToolResult::success(result)),
            Err(error) => self.failure(error),
        }
    }

    fn failure(&self, error: ApplyError) -> anyhow::Result<ToolResult> {
        let explain = |path: String, error: io::Error| match self.places.iter().find(|place| place.path == path) {
            Some(place) => place.explain(&error),
            None => format!("{path}: {error}."),
        };
        match error {
            ApplyError::Unrecorded(error) => Err(error),
            ApplyError::File { path, error } => Ok(ToolResult::error(explain(path, error))),
            changed @ ApplyError::Changed(_) => Ok(ToolResult::error(format!("{changed}."))),
        }
    }

    /// The changes, with their contents kept, and what the model is told.
    fn work_out(&self, blobs: &dyn Blobs) -> Result<(Vec<FileChange>, String), String> {
        let transform = match &self.work {
            Work::Transform(transform) => transform,
            Work::Ready(changes, result) => return Ok((changes.clone(), result.clone())),
        };
        let before = self.places.iter().map(read).collect::<Result<Vec<_>, _>>()?;
        if let Some(refusal) = self.guard.as_ref().zip(before.first()).and_then(|(guard, now)| guard(now, blobs)) {
            return Err(refusal);
        }
        let (after, result) = transform(&before)?;
        if after.iter().flatten().any(|(bytes, _)| bytes.len() as u64 > MAX_RECORDED_BYTES) {
            return Err(too_large());
        }
        let record = |((place, before), after): ((&ResolvedPath, Contents), Contents)| {
            let shared_inode = before.as_ref().and_then(|_| place.tree.shared_inode(&place.inner));
            let owner = before.as_ref().and_then(|_| place.tree.owner(&place.inner));
            let keep = |(bytes, mode)| Version { contents: blobs.put(bytes), mode, shared_inode, owner };
            FileChange { path: place.path.clone(), before: before.map(keep), after: after.map(keep) }
        };
        Ok((self.places.iter().zip(before).zip(after).map(record).collect(), result))
    }
}

pub fn too_large() -> String {
    format!("The file would be over {} MiB, the most that a file tool writes.", MAX_RECORDED_BYTES >> 20)
}

pub fn version(contents: &Contents) -> Option<Version> {
    contents.as_ref().map(|(bytes, mode)| Version::new(Digest::of(bytes), *mode))
}

fn read(place: &ResolvedPath) -> Result<Contents, String> {
    place.tree.read(&place.inner).map_err(|error| place.explain(&error))
}
