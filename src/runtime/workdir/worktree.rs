//! A run's own worktree: entering it, and leaving it with a receipt.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::authorship::is_agents_file;
use super::receipt::{Recorded, Work};
use super::results::store_result;
use super::{WorkDir, blocking, blocking_here, repo_at};
use crate::changes::{self, Locked, Maker};
use crate::config::Agent;
use crate::fs::tree::{is_link, remove_folder};
use crate::git::{self, Checkout, Opened, Repo, WorktreeBuilder};
use crate::policy::is_secret;
use crate::runtime::family::{Family, Run};
use crate::state::RunState;
use crate::types::change::{Durability, FileChange};
use crate::types::event::{Cause, Event};
use crate::types::finish::{End, Receipt};
use crate::types::job::{Job, Start};
use crate::types::problem::Problem;

const MERGING: Maker = Maker::Other(Cause::Merge);

/// Where the agent works: in a worktree of its own if it has one, and else in `outer`, where its parent does.
pub async fn enter(family: &Arc<Family>, run: &Arc<Run>, outer: &Arc<WorkDir>, agent: &Agent) -> Result<Arc<WorkDir>> {
    if !agent.worktree && run.start.request.options.worktree.is_none() {
        return Ok(outer.clone());
    }
    let open = {
        let family = family.clone();
        let run = run.clone();
        let outer = outer.clone();
        move || reopen(&family, &run)?.map_or_else(|| create(&family, &run, &outer), Ok)
    };
    let workdir = blocking(open).await?;
    workdir.protect_like(outer);
    run.flush(Durability::Committed).await?;
    Ok(workdir)
}

fn create(family: &Family, run: &Arc<Run>, outer: &WorkDir) -> Result<Arc<WorkDir>> {
    let name = run.start.request.options.worktree.as_deref();
    let Opened { checkout, record, notices } =
        with_builder(family, run, outer.repo(family)?, |builder| builder.open(name))?;
    notices.iter().for_each(|notice| family.warn(notice));
    run.record(Event::WorktreeCreated(Arc::new(record)));
    let workdir = WorkDir::of_worktree(family, run, checkout, Recorded::default())?;
    carry_over(family, run, &workdir)?;
    Ok(workdir)
}

/// A continued chat refers to its last run's work. If that is still unmerged in a private worktree, this copies it in.
fn carry_over(family: &Family, run: &Arc<Run>, workdir: &Arc<WorkDir>) -> Result<()> {
    let earlier = run.start.request.options.continues.map(|id| family.journal.state(id)).transpose()?.flatten();
    let is_private = |it: &RunState| it.worktree.as_ref().is_some_and(|worktree| worktree.name.is_none());
    let Some(earlier) = earlier.filter(|it| is_private(it) && !it.merged) else { return Ok(()) };
    let Some(Receipt { changes, .. }) = earlier.receipt() else { return Ok(()) };
    family.journal.copy_contents(earlier.start.family, changes, family.log())?;
    let conflicts = changes::merge_into(workdir.workspace.tree(), changes, &workdir.log(run, MERGING))?.conflicts;
    if !conflicts.is_empty() {
        let id = earlier.id.short();
        let files = changes::listed(&conflicts);
        family.warn(&format!("this run starts without the unmerged work of run {id}, which conflicts in {files}"));
    }
    Ok(())
}

/// The worktree that a run already has, made again from the journal if it is gone.
pub fn reopen(family: &Family, run: &Run) -> Result<Option<Arc<WorkDir>>> {
    let Some(record) = run.state().worktree.clone() else { return Ok(None) };
    let mut recorded = Recorded::default();
    family.journal.change_entries(family.id)?.iter().for_each(|entry| recorded.add(&entry.event, Some(run.id)));
    let source = repo_at(family, &family.workspace)?;
    let checkout = with_builder(family, run, source, |builder| builder.reopen(&record, &recorded.changes))?;
    let workdir = WorkDir::of_worktree(family, run, checkout, recorded)?;
    if family.journal.has_open_comparison(family.id, workdir.tree)? {
        record_missing(run, &workdir, &record.seed)?;
    }
    Ok(Some(workdir))
}

/// A program ran that omni did not see to its end, so whatever the record lacks is taken for that program's work.
fn record_missing(run: &Run, workdir: &WorkDir, seed: &[FileChange]) -> Result<()> {
    let worktree = workdir.worktree.as_ref().context("the run has no worktree")?;
    let recorded = worktree.recorded.lock().clone();
    let missing = recorded.missing(&worktree.checkout.lock(), seed, run.blobs())?;
    workdir.record_found(run, None, missing);
    run.record(Event::ComparisonEnded { tree: workdir.tree });
    run.wait(Durability::Committed)
}

fn with_builder<T>(
    family: &Family,
    run: &Run,
    source: Option<Repo>,
    work: impl FnOnce(WorktreeBuilder<'_>) -> Result<T>,
) -> Result<T> {
    let source = source.ok_or_else(|| {
        Problem::new(format!("a worktree needs a git repository, and {} is not in one", family.workspace.display()))
            .fix("run `git init` and commit, or do without the worktree")
    })?;
    let journal = &family.journal;
    work(WorktreeBuilder {
        source: &source,
        run: run.id,
        family_dir: &journal.family_dir(family.id),
        include: &family.team(run.start.team)?.config.worktree_include,
        blobs: family.log(),
        is_unfinished: &|other| matches!((journal.start_of(other), journal.finish_of(other)), (Ok(Some(_)), Ok(None))),
    })
}

/// Called for every run that ends. `workdir` is where it has worked, and `outer` is where its parent does.
pub async fn leave(
    family: &Arc<Family>,
    run: &Arc<Run>,
    workdir: &Arc<WorkDir>,
    outer: &Arc<WorkDir>,
    end: &End,
) -> Result<Option<Receipt>> {
    if workdir.tree != Some(run.id) {
        return Ok(abandon(family, run));
    }
    remove_temporary_files(family, run);
    family.team(run.start.team)?.tools.close_in(workdir.workspace.root()).await;
    let family = family.clone();
    let run = run.clone();
    let workdir = workdir.clone();
    let outer = outer.clone();
    let succeeded = matches!(end, End::Succeeded { .. });
    blocking(move || close(&family, &run, &workdir, Some((&outer, succeeded))).map(Some)).await
}

/// The receipt of a run that ends without having gone on in this process, as when it is cancelled while paused.
pub fn abandon(family: &Family, run: &Arc<Run>) -> Option<Receipt> {
    remove_temporary_files(family, run);
    run.state().worktree.as_ref()?;
    let closed = blocking_here(|| reopen(family, run)?.map(|workdir| close(family, run, &workdir, None)).transpose());
    closed.inspect_err(|error| family.warn(&format!("cannot close a worktree: {error:#}"))).ok()?
}

fn remove_temporary_files(family: &Family, run: &Run) {
    let folder = family.temporary_dir(run.id);
    // What is left goes with the family, when that is pruned.
    _ = folder.exists().then(|| blocking_here(|| remove_folder(&folder)));
}

/// Commits the worktree and makes its receipt. `lead` holds the parent's work dir, and whether the run succeeded.
fn close(family: &Family, run: &Arc<Run>, workdir: &WorkDir, lead: Option<(&Arc<WorkDir>, bool)>) -> Result<Receipt> {
    let record = run.state().worktree.clone();
    let (record, worktree) = record.zip(workdir.worktree.as_ref()).context("the run has no worktree")?;
    if workdir.may_lack_changes() {
        // If git still fails, the warning below reports it.
        _ = record_missing(run, workdir, &record.seed);
    }
    let recorded = worktree.recorded.lock().clone();
    let mut checkout = worktree.checkout.lock();
    let tell = |notice: String| family.warn(&notice);

    // A worktree that git cannot read is kept, and the journal still says what was done in it.
    let Work { mut changes, foreign, mixed } =
        recorded.work(&checkout, &record.seed, family.log()).unwrap_or_else(|error| {
            tell(format!("the receipt of {} lists only recorded changes: {error:#}", run.start.name));
            Work { changes: changes::overall(&recorded.changes), ..Work::default() }
        });
    if !mixed.is_empty() {
        let files = changes::listed(&mixed);
        tell(format!(
            "your edits are too close to the run's to be parted from them, so its diff and merge have them too: {files}"
        ));
    }
    checkout.hold_back(&foreign);
    if let Some((outer, succeeded)) = lead {
        hand_over_output(family, run, &mut checkout, &mut changes, outer, succeeded)?;
    }
    let commit = commit(&mut checkout, &run.start, &changes, tell).unwrap_or_else(|error| {
        tell(format!("the work in {} is not committed: {error:#}", checkout.workspace().display()));
        None
    });
    let store = |diff: String| store_result(run, &workdir.workspace, format!("{}.diff", run.id.short()), &diff);
    let diff_path = if changes.is_empty() { None } else { Some(store(diff_for_agents(&changes, run)?)?) };
    let branch = checkout.branch().to_owned();
    let base = checkout.base().to_owned();
    let receipt = Receipt { branch, base, commit, path: checkout.workspace(), changes, diff_path };
    if receipt.changes.is_empty() {
        git::tidy(&family.journal.family_dir(family.id), &receipt).map(tell);
    }
    Ok(receipt)
}

/// Gives the commit, if it holds all of the run's work.
fn commit(
    checkout: &mut Checkout,
    start: &Start,
    changes: &[FileChange],
    tell: impl Fn(String),
) -> Result<Option<String>> {
    let (commit, held) = checkout.commit(changes, &commit_message(start))?;
    let missing = checkout.missing_from_branch(changes, &held)?;
    let left_out = BTreeSet::from_iter(held.iter().chain(&missing).cloned());
    if !left_out.is_empty() {
        let branch = checkout.branch();
        let files = changes::listed_with_reasons(&checkout.reasons_for_leaving_out(left_out));
        tell(format!("not committed on {branch}: {files}"));
    }
    Ok(missing.is_empty().then_some(commit))
}

/// Copies a worker's output file to its lead, after which it is not part of the work to merge.
fn hand_over_output(
    family: &Family,
    run: &Arc<Run>,
    checkout: &mut Checkout,
    changes: &mut Vec<FileChange>,
    outer: &Arc<WorkDir>,
    succeeded: bool,
) -> Result<()> {
    let Job::Agent { assignment: Some(assignment), .. } = &run.start.request.job else { return Ok(()) };
    let Ok(path) = outer.workspace.output_path(&assignment.output_path) else { return Ok(()) };
    // A failed worker's output is handed over only if it is a new file. An edit of an existing one stays in the
    // worktree.
    let is_output = |change: &FileChange| {
        let is_file = change.after.is_some_and(|after| !is_link(after.mode));
        outer.workspace.identity(&change.path) == outer.workspace.identity(&path)
            && is_file
            && (succeeded || change.before.is_none())
    };
    let Some(at) = changes.iter().position(is_output) else { return Ok(()) };
    let output = &changes[at];
    let tree = outer.workspace.tree();
    let locked = Locked::take(tree, [path.as_str(), &output.path])?;
    if let Some(now) = tree.version(&path)?
        && !changes::alike(Some(now), output.after)
        && !is_agents_file(family, outer.tree, &path, now)?
    {
        let name = &run.start.name;
        family.warn(&format!("{path} already exists, so the one by {name} stays in its worktree"));
        return Ok(());
    }
    let mut merge = changes::merge(tree, std::slice::from_ref(output), run.blobs())?;
    if !merge.conflicts.is_empty() {
        // An earlier worker's report is replaced, as it would be without a worktree. Two edits of one file are for a merge.
        if output.before.is_some() {
            return Ok(());
        }
        merge.changes.push(FileChange { before: changes::keep(tree, &path, run.blobs())?, ..output.clone() });
    }
    locked.apply(&merge.changes, &outer.log(run, MERGING))?;
    checkout.handed_over(changes.remove(at));
    Ok(())
}

fn diff_for_agents(changes: &[FileChange], run: &Run) -> Result<String> {
    let (secret, plain): (Vec<_>, Vec<_>) = changes.iter().cloned().partition(|change| is_secret(&change.path));
    let withheld =
        secret.iter().map(|change| format!("{} was {}; it is secret.\n", change.path, changes::kind(change)));
    Ok(withheld.collect::<String>() + &changes::unified(&plain, run.blobs())?)
}

fn commit_message(start: &Start) -> String {
    let first = start.request.message.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
    let plain = |text: &str, most| text.trim().chars().filter(|c| !c.is_control()).take(most).collect::<String>();
    format!(
        "{}\n\nMade by the agent {} in omni run {}.",
        plain(first, 72),
        plain(&start.name, 100),
        start.family.short()
    )
}
