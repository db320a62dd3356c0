//! The files that running commands have begun to change, each with its last recorded version.
//!
//! All commands and file tools in a workspace share this list. When two of them change one file, each is credited with
//! its own change, and each change starts from the version that the previous one left.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::sum::keep;
use crate::fs::tree::Tree;
use crate::types::change::{ChangeLog, Durability, FileChange, Version};

/// How many files are read before waiting for the journal, which holds them in memory until it has stored them.
const BATCH: usize = 64;

pub struct OpenFiles {
    tree: Tree,
    files: Mutex<HashMap<String, OpenFile>>,
}

struct OpenFile {
    recorded: Option<Version>,
    /// The commands that may be changing the file, the latest last. Empty if a command left it too large to record.
    writers: Vec<Arc<dyn ChangeLog>>,
}

impl OpenFiles {
    pub fn new(tree: Tree) -> Self {
        Self { tree, files: Mutex::default() }
    }

    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    /// Stores the contents of `path` before `writer` changes it. Returns the intent to record, or `None` if `writer`
    /// has recorded one already.
    pub fn open(&self, path: &str, writer: &Arc<dyn ChangeLog>) -> anyhow::Result<Option<FileChange>> {
        let mut files = self.files.lock();
        let Some(file) = files.get_mut(path) else {
            let file = OpenFile { recorded: keep(&self.tree, path, writer.blobs())?, writers: vec![writer.clone()] };
            return Ok(Some(files.entry(path.to_owned()).or_insert(file).intent(path)));
        };
        if file.writers.last().is_some_and(|latest| Arc::ptr_eq(latest, writer)) {
            return Ok(None);
        }
        if file.writers.is_empty()
            && let Ok(now) = keep(&self.tree, path, writer.blobs())
        {
            // Someone has replaced the file that was too large.
            file.recorded = now;
        }
        self.catch_up(path, file);
        file.writers.retain(|other| !Arc::ptr_eq(other, writer));
        file.writers.push(writer.clone());
        Ok(Some(file.intent(path)))
    }

    /// Records how `writer` has changed these files, except the new files for which `is_left_out` is true. Returns an
    /// error for each file that could not be read.
    pub fn close(
        &self,
        paths: &[String],
        writer: &Arc<dyn ChangeLog>,
        mut is_left_out: impl FnMut(&str) -> bool,
    ) -> Vec<anyhow::Error> {
        let mut failures = Vec::new();
        for (index, batch) in paths.chunks(BATCH).enumerate() {
            if index > 0 {
                // If this fails, the family halts.
                _ = writer.store(Durability::Committed);
            }
            let mut files = self.files.lock();
            let mut made = Vec::new();
            let mut unchanged = Vec::new();
            for path in batch {
                let Some(file) = files.get_mut(path) else { continue };
                file.writers.retain(|other| !Arc::ptr_eq(other, writer));
                let is_skipped = file.recorded.is_none() && is_left_out(path);
                match if is_skipped { Ok(None) } else { keep(&self.tree, path, writer.blobs()) } {
                    Ok(now) if now == file.recorded => unchanged.push(path.clone()),
                    Ok(now) => made.push(file.advance(path, now)),
                    Err(error) => {
                        failures.push(error);
                        continue;
                    }
                }
                if file.writers.is_empty() {
                    files.remove(path);
                }
            }
            writer.end(made, unchanged);
            batch.iter().filter_map(|path| files.get_key_value(path)).for_each(|(path, file)| file.reopen(path));
        }
        failures
    }

    /// Records what commands have done so far to the files that `is_wanted` picks.
    pub fn record_so_far(&self, is_wanted: impl Fn(&str) -> bool) {
        for (path, file) in self.files.lock().iter_mut().filter(|(path, _)| is_wanted(path)) {
            self.catch_up(path, file);
            file.reopen(path);
        }
    }

    /// Updates the open files after omni itself has recorded an outcome for some of them, as a file tool does.
    pub fn note_changes_by_others(&self, made: &[FileChange], unchanged: &[String]) {
        let mut files = self.files.lock();
        for FileChange { path, after, .. } in made {
            if let Some(file) = files.get_mut(path) {
                file.recorded = *after;
                file.reopen(path);
            }
        }
        unchanged.iter().filter_map(|path| files.get_key_value(path)).for_each(|(path, file)| file.reopen(path));
    }

    fn catch_up(&self, path: &str, file: &mut OpenFile) {
        if let Some(latest) = file.writers.last().cloned()
            && let Ok(now) = keep(&self.tree, path, latest.blobs())
            && now != file.recorded
        {
            latest.end(vec![file.advance(path, now)], Vec::new());
        }
    }
}

impl OpenFile {
    fn intent(&self, path: &str) -> FileChange {
        FileChange { path: path.to_owned(), before: self.recorded, after: self.recorded }
    }

    fn advance(&mut self, path: &str, after: Option<Version>) -> FileChange {
        FileChange { path: path.to_owned(), before: std::mem::replace(&mut self.recorded, after), after }
    }

    /// Records a new intent if a command may still be writing, because any outcome closes the path's intent.
    fn reopen(&self, path: &str) {
        if let Some(latest) = self.writers.last() {
            latest.begin(vec![self.intent(path)]);
        }
    }
}
