//! The one way that tools change files: lock, work out, record the intent, write, record the change.

use std::io;
use std::sync::Arc;

use super::locks::lock;
use crate::action::Preview;
use crate::change::{Blobs, FileChange, MAX_RECORDED_BYTES, Version};
use crate::history;
use crate::id::Digest;
use crate::message::ToolResult;
use crate::tools::Permit;
use crate::tools::blocking::QUICK;
use crate::tools::place::{Area, Place};
use crate::tools::plan::told;
use crate::tools::workspace::make_root;

/// A file's bytes and mode, or `None` for no file.
pub type Contents = Option<(Vec<u8>, u32)>;

/// From what each place holds, what it is to hold and what the model is then told.
type Transform = dyn Fn(&[Contents], &dyn Blobs) -> Result<(Vec<Contents>, String), String> + Send + Sync;

pub struct Change {
    summary: String,
    /// In the order in which they are written.
    places: Vec<Place>,
    transform: Box<Transform>,
}

struct Step {
    place: Place,
    before: Contents,
    after: Contents,
}

impl Change {
    pub fn new(
        summary: String,
        places: Vec<Place>,
        transform: impl Fn(&[Contents], &dyn Blobs) -> Result<(Vec<Contents>, String), String> + Send + Sync + 'static,
    ) -> Self {
        Self { summary, places, transform: Box::new(transform) }
    }

    pub fn preview(&self, blobs: &dyn Blobs) -> Preview {
        let summary = self.summary.clone();
        // The arguments are shown instead of a diff that cannot be made now, or that would not show the new text.
        let Ok((steps, _)) = self.work_out(blobs) else { return Preview::Call { summary } };
        let changes: Vec<_> = steps.iter().map(|step| step.record(blobs)).collect();
        match history::unified(&changes, blobs) {
            Ok(unified) if self.places.len() > 1 || !unified.contains("\nBinary files ") => {
                Preview::Diff { summary, unified }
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

    pub async fn make(self, permit: Arc<dyn Permit>) -> anyhow::Result<ToolResult> {
        let locks = lock(self.places.iter().map(Place::host).collect()).await;
        let recorder = permit.clone();
        let worked_out = QUICK.run(move || {
            let (steps, result) = self.work_out(recorder.blobs())?;
            let changes: Vec<_> = steps.iter().map(|step| step.record(recorder.blobs())).collect();
            Ok((steps, changes, result))
        });
        let (steps, changes, result) = match worked_out.await {
            Ok(worked_out) => worked_out,
            Err(why) => return Ok(ToolResult::error(why)),
        };
        permit.intend(changes.clone()).await?;
        // One job, so that a cancellation cannot fall between a change and its record.
        let applied = QUICK.run(move || {
            let _locks = locks;
            apply(&steps)?;
            permit.changed(changes);
            Ok(result)
        });
        Ok(told(applied.await))
    }

    fn work_out(&self, blobs: &dyn Blobs) -> Result<(Vec<Step>, String), String> {
        let before = self.places.iter().map(read).collect::<Result<Vec<_>, _>>()?;
        let (after, result) = (self.transform)(&before, blobs)?;
        if after.iter().flatten().any(|(bytes, _)| bytes.len() as u64 > MAX_RECORDED_BYTES) {
            return Err(too_large());
        }
        let steps = self.places.iter().cloned().zip(before).zip(after);
        Ok((steps.map(|((place, before), after)| Step { place, before, after }).collect(), result))
    }
}

pub fn too_large() -> String {
    format!("The file would be over {} MiB, the most that a file tool writes.", MAX_RECORDED_BYTES >> 20)
}

pub fn version(contents: &Contents) -> Option<Version> {
    contents.as_ref().map(|(bytes, mode)| Version { contents: Digest::of(bytes), mode: *mode })
}

fn read(place: &Place) -> Result<Contents, String> {
    place.tree.read(&place.inner).map_err(|error| place.explain(&error))
}

/// Makes every step or none.
fn apply(steps: &[Step]) -> Result<(), String> {
    // The locks do not bind a person's editor or a command, and recording the intent takes a while.
    for step in steps {
        if read(&step.place)? != step.before {
            return Err(format!("{} was changed by someone else just now. Try again.", step.place.path));
        }
    }
    for (done, step) in steps.iter().enumerate() {
        if let Err(error) = put(&step.place, &step.after) {
            steps[..done].iter().rev().for_each(|step| _ = put(&step.place, &step.before));
            return Err(step.place.explain(&error));
        }
    }
    Ok(())
}

fn put(place: &Place, contents: &Contents) -> io::Result<()> {
    let Some((bytes, mode)) = contents else {
        // As git does; and no tool could remove a folder otherwise.
        return place.tree.remove(&place.inner).map(|()| place.tree.remove_empty_parents(&place.inner));
    };
    if place.area == Area::Out {
        make_root(&place.tree)?;
    }
    place.tree.write(&place.inner, bytes, *mode)
}

impl Step {
    fn record(&self, blobs: &dyn Blobs) -> FileChange {
        let keep = |(bytes, mode): &(Vec<u8>, u32)| Version { contents: blobs.put(bytes.clone()), mode: *mode };
        let (before, after) = (self.before.as_ref().map(keep), self.after.as_ref().map(keep));
        FileChange { path: self.place.path.clone(), before, after }
    }
}
