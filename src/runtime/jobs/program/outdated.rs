//! Keeps a resume from reusing a result that a person's edits have outdated.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;

use super::fingerprints::{self, Fingerprint, Fingerprints};
use super::footprint::{Footprint, Footprints, GIT_STATE, Read, Scope};
use crate::changes;
use crate::fs::tree::{Tree, checkout_around};
use crate::journal::Journal;
use crate::runtime::family::{Family, recorded_team};
use crate::runtime::workdir::{FamilyFolders, blocking_here};
use crate::types::change::{Durability, Version};
use crate::types::event::{Event, Millis, Outdated};
use crate::types::finish::{End, Failure};
use crate::types::id::RunId;
use crate::types::job::Job;
use crate::types::problem::Problem;

/// A call of an agent, or an item of a map.
struct Part {
    call: RunId,
    run: RunId,
    continues: Option<RunId>,
    started_at: Millis,
    /// When it succeeded, and on which attempt.
    result: Option<(Millis, u32)>,
    footprint: Footprint,
}

/// The files that differ from what calls read, but for the work of the family's own agents.
#[derive(Default)]
struct Edits {
    since_stop: Fingerprints,
    /// Files that changed while the program ran. omni cannot tell whether the script changed them, or a person.
    while_running: BTreeSet<String>,
}

/// Marks the results that are out of date, before a resume. If a later call has made changes that may depend on such a
/// result, it cannot be redone, and the resume needs `accept_changes`.
pub fn review_results(family: &Family, accept_changes: bool) -> Result<()> {
    blocking_here(|| review(family, accept_changes))
}

fn review(family: &Family, accept_changes: bool) -> Result<()> {
    let Family { journal, id, workspace, .. } = family;
    let parts = parts(journal, *id, workspace)?;
    let reusable = || parts.iter().filter(|part| !part.footprint.has_effects && part.result.is_some());
    let edits = edits(journal, *id, workspace, reusable().flat_map(|part| &part.footprint.reads))?;
    let last_change = parts.iter().filter(|part| part.footprint.has_effects).map(|part| part.started_at).max();

    let mut outdated = Vec::new();
    let mut built_on = BTreeSet::new();
    let mut in_doubt = BTreeSet::new();
    let mut files_by_run: HashMap<RunId, BTreeSet<&String>> = HashMap::new();
    for part in reusable() {
        let Some((ended_at, attempt)) = part.result else { continue };
        // A run that continues a chat also depends on what the chat's earlier runs read.
        let mut files = part.continues.and_then(|run| files_by_run.get(&run)).cloned().unwrap_or_default();
        let was_read = |file: &&String| part.footprint.reads.iter().any(|it| it.depends_on(file.as_ref(), workspace));
        files.extend(edits.since_stop.keys().filter(was_read));
        if files.is_empty() {
            in_doubt.extend(edits.while_running.iter().filter(was_read));
        }
        if last_change.is_some_and(|started_at| started_at >= ended_at) {
            built_on.extend(files.iter().copied());
        } else if !files.is_empty() {
            outdated.push(Outdated { call: part.call, run: part.run, attempt, files: listed(&files) });
        }
        files_by_run.insert(part.run, files);
    }

    if !built_on.is_empty() {
        let files = listed(&built_on);
        if !accept_changes {
            let cause = format!(
                "files have changed since a call read them, and a later call has already made changes: {files}"
            );
            let fix = format!("keep the old result with `omni resume {} --accept-changes`, or start anew", id.short());
            return Err(Problem::new(cause).fix(fix).into());
        }
        family.warn(&format!("results are kept although files that they rest on have changed: {files}"));
    }
    if !in_doubt.is_empty() {
        family.warn(&format!(
            "results are kept although files that they rest on changed while the program ran: {}; \
             if the script did not change them, start anew",
            listed(&in_doubt)
        ));
    }
    // A run is made again only when the script asks for it, which may be several resumes later.
    let program = family.run(*id)?;
    outdated.into_iter().for_each(|outdated| program.record(Event::Outdated(outdated)));
    fingerprints::record(family, &edits.since_stop)
}

fn listed(files: &BTreeSet<&String>) -> String {
    changes::listed(&Vec::from_iter(files))
}

/// Oldest first.
fn parts(journal: &Journal, program: RunId, workspace: &Path) -> Result<Vec<Part>> {
    let mut parts = Vec::new();
    let mut maps = HashSet::new();
    journal.outline(program, |state| {
        let Some(parent) = state.start.parent.filter(|parent| *parent == program || maps.contains(parent)) else {
            return;
        };
        if matches!(state.start.request.job, Job::Map(_)) {
            maps.insert(state.id);
        } else if state.usage.tool_calls > 0 || state.start.request.options.continues.is_some() {
            let succeeded = state.finish.as_ref().is_some_and(|finish| matches!(finish.end, End::Succeeded { .. }));
            parts.push(Part {
                call: if parent == program { state.id } else { parent },
                run: state.id,
                continues: state.start.request.options.continues,
                started_at: state.started_at,
                result: succeeded.then_some((state.updated_at, state.attempts)),
                footprint: Footprint::default(),
            });
        }
    })?;
    let mut footprints = Footprints::new(journal, workspace);
    for part in &mut parts {
        part.footprint = footprints.of(part.run)?;
    }
    Ok(parts)
}

/// Of the files that `reads` may have seen, those that have changed.
fn edits<'a>(
    journal: &Journal,
    program: RunId,
    workspace: &Path,
    reads: impl Iterator<Item = &'a Read>,
) -> Result<Edits> {
    let scopes: HashSet<&Scope> = reads.map(|read| &read.scope).collect();
    if scopes.is_empty() {
        return Ok(Edits::default());
    }
    let known = fingerprints::recorded(journal, program)?;
    let stopped = SystemTime::UNIX_EPOCH + Duration::from_millis(journal.last_driven_at(program)?);
    // In a fresh clone every file looks new, so without recorded fingerprints there is nothing to compare with.
    if known.is_empty() && !(FamilyFolders { journal, family: program, workspace }).is_same_workspace()? {
        return Ok(Edits::default());
    }

    let mut files: BTreeSet<String> = known.keys().cloned().collect();
    files.extend(scopes.iter().flat_map(|scope| fingerprints::files_in(scope, workspace, journal)));
    // Ignore edits to the script and the team's files, unless a call read one by name. Fixing the script is the usual
    // reason to resume, and should not cause calls to be paid for again.
    let protected = recorded_team(journal, program)?.protected;
    let was_named = |file: &str| scopes.iter().any(|scope| scope.path == Path::new(file));
    let is_own = |file: &str| protected.iter().any(|path| *path == workspace.join(file));
    let is_new = |file: &str| file != GIT_STATE && touched_after(&workspace.join(file), stopped);
    files.retain(|file| (!is_own(file) || was_named(file)) && (known.contains_key(file) || is_new(file)));

    let tree = Tree::open(workspace)?;
    for (file, left) in left_by_family(journal, program)? {
        if files.contains(&file) && tree.version(&file).is_ok_and(|now| changes::alike(now, left)) {
            files.remove(&file);
        }
    }

    let mut now = fingerprints::fingerprints(workspace, files);
    now.retain(|file, now| match known.get(file) {
        Some(Fingerprint::Output) => false,
        before => *now != Fingerprint::Output && *now != *before.unwrap_or(&Fingerprint::Missing),
    });
    let mut edits = Edits::default();
    for (file, fingerprint) in now {
        if traces_of_change(&file, workspace).iter().any(|path| touched_after(path, stopped)) {
            edits.since_stop.insert(file, fingerprint);
        } else {
            edits.while_running.insert(file);
        }
    }
    Ok(edits)
}

/// The paths whose times show when `file` changed. One that was moved here with its folder keeps its own time.
fn traces_of_change(file: &str, workspace: &Path) -> Vec<PathBuf> {
    if file == GIT_STATE {
        let git = checkout_around(workspace).unwrap_or(workspace).join(".git");
        let pointer = std::fs::read_to_string(&git).unwrap_or_default();
        let git =
            pointer.strip_prefix("gitdir:").map_or(git.clone(), |folder| git.with_file_name("").join(folder.trim()));
        return Vec::from(["HEAD", "index", "logs/HEAD"].map(|name| git.join(name)));
    }
    workspace.join(file).ancestors().take_while(|path| *path != workspace).map(Path::to_owned).collect()
}

/// What the family's agents last made of each file. In a fresh clone, a resume has just written those again.
fn left_by_family(journal: &Journal, family: RunId) -> Result<HashMap<String, Option<Version>>> {
    let mut left = HashMap::new();
    for entry in journal.file_entries(family)? {
        if let Event::FilesChanged { tree: None, changes, .. } = entry.event {
            left.extend(changes.into_iter().map(|change| (change.path, change.after)));
        }
    }
    Ok(left)
}

/// Whether `path` changed after `time`. For a deleted path, the nearest folder that remains is checked.
fn touched_after(path: &Path, time: SystemTime) -> bool {
    path.ancestors().find_map(|path| path.symlink_metadata().ok()).is_some_and(|found| {
        let changed = Duration::new(found.ctime().cast_unsigned(), found.ctime_nsec() as u32);
        SystemTime::UNIX_EPOCH + changed > time
    })
}

/// Has the outdated runs of `call` start again when it is next made, as failed ones do.
pub fn restart(family: &Family, call: RunId, outdated: &[Outdated]) -> Result<()> {
    let mut restarted = BTreeMap::new();
    for Outdated { run, attempt, files, .. } in outdated {
        let finish = family.journal.finish_of(*run)?;
        if finish.is_some_and(|finish| finish.attempts == *attempt) {
            restarted.insert(*run, files);
        }
    }
    let Some(&files) = restarted.values().next() else { return Ok(()) };
    for (run, files) in &restarted {
        family.warn(&format!("run {} is made again, because files that it read have changed: {files}", run.short()));
    }
    // A map goes first: after a crash in between, it must not be taken as done while its items are not.
    let map = Some((call, files)).filter(|_| !restarted.contains_key(&call));
    let mut held = Vec::new();
    for (run, files) in map.into_iter().chain(restarted) {
        let run = family.run(run)?;
        let after = Failure { reason: None, error: format!("its answer is out of date, since these changed: {files}") };
        run.record_if(|state| state.finish.is_some().then_some(Event::Restarted { after }));
        held.push(run);
    }
    // Starting a child reads its end from the journal.
    Ok(family.log().wait(Durability::Committed)?)
}
