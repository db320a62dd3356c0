//! One agent for each item. An item starts only when there is a slot for it, so memory follows `-j`, not the input.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use crate::runtime::execution::{Child, ChildRun, Deadline, RunContext};
use crate::runtime::family::{Activity, ActivityState, Family, Rank, Stopped, Update};
use crate::types::change::Blobs;
use crate::types::event::Pause;
use crate::types::finish::{End, TerminationReason};
use crate::types::id::RunId;
use crate::types::job::{Job, MapJob, Options, Request};
use crate::view::coverage::{LedgerRow, fraction};

/// After this many items have met an outage, the rest would only meet it too.
const MOST_OUTAGES: usize = 3;
const MISSING_NAMED: usize = 10;

pub fn key(index: usize) -> String {
    format!("item {index}")
}

pub fn items(lines: &[u8]) -> impl Iterator<Item = serde_json::Result<Value>> {
    serde_json::Deserializer::from_slice(lines).into_iter()
}

/// Puts an item into the template: whole for `{}`, or by field for `{name}`. A template with neither ends with it.
/// The error is the field that the item lacks.
pub fn fill(template: &str, item: &Value) -> Result<String, String> {
    let mut filled = String::new();
    let mut rest = template;
    let mut used = false;
    while let Some((before, after)) = rest.split_once('{') {
        filled.push_str(before);
        let (name, tail) = after.split_at(after.find(['{', '}']).unwrap_or(after.len()));
        let value = if name.is_empty() { Some(item) } else { field(item, name) };
        match tail.strip_prefix('}').filter(|_| value.is_some() || (item.is_object() && is_field_name(name))) {
            Some(tail) => {
                filled.push_str(&text_of(value.ok_or(name)?));
                rest = tail;
                used = true;
            }
            None => {
                filled.push('{');
                rest = after;
            }
        }
    }
    Ok(if used { filled + rest } else { format!("{template}\n\n{}", text_of(item)) })
}

fn field<'a>(item: &'a Value, name: &str) -> Option<&'a Value> {
    item.get(name).or_else(|| name.split('.').try_fold(item, |value, key| value.get(key)))
}

/// Any other name, such as `return nil`, is a field only if the item has it.
fn is_field_name(name: &str) -> bool {
    name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c))
}

/// The names in the template's braces that are fields of this item.
pub fn fields_named<'a>(template: &'a str, item: &Value) -> BTreeSet<&'a str> {
    if !item.is_object() {
        return BTreeSet::new();
    }
    let names = template.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    names.filter(|name| field(item, name).is_some()).collect()
}

fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

pub async fn run(context: &RunContext, job: &MapJob) -> Result<End> {
    let family = &context.family;
    let lines = context.family.log().get(job.items)?;
    let size = if job.count == 1 { "1 item".to_owned() } else { format!("{} items", job.count) };
    family.show(Update::Notice(&format!("{size}, {} at a time (-j)", family.governor.cap())));
    let progress =
        Arc::new(Progress { family: family.clone(), run: context.run.id, total: job.count, ended: Mutex::default() });
    progress.add(0, 0);

    let (started, mut rows) = mpsc::unbounded_channel::<JoinHandle<Result<LedgerRow>>>();
    let feed = async move {
        let feeder = context.activity.fork();
        for (index, item) in items(&lines).enumerate() {
            let item = item?;
            let progress = progress.clone();
            let child = start_item(context, &feeder, job, index, &item).await?;
            _ = started.send(tokio::spawn(async move {
                let row = LedgerRow::new(index, item, Some(child.id()), Some(&*child.finish().await?));
                progress.add(usize::from(!row.missing), usize::from(row.missing));
                Ok(row)
            }));
        }
        anyhow::Ok(())
    };
    let collect = async {
        let mut missing = 0;
        let mut named = Vec::new();
        let mut stopped = None;
        while let Some(row) = rows.recv().await {
            match row.await? {
                Ok(row) if stopped.is_none() => {
                    missing += usize::from(row.missing);
                    named.extend(
                        (row.missing && missing <= MISSING_NAMED).then(|| format!("{:.80}", text_of(&row.item))),
                    );
                    // Inside a program, the rows go to the `omni map` that asked for them.
                    if context.run.start.parent.is_none() {
                        family.show(Update::MapRow(&serde_json::to_value(row)?));
                    }
                }
                Ok(_) => {}
                Err(error) => stopped = Some(error),
            }
        }
        stopped.map_or(Ok((missing, named)), Err)
    };
    let (fed, collected) = tokio::join!(feed, collect);
    let (missing, named) = fed.and(collected)?;
    if context.run.end_if_stopped().is_some() {
        return Err(Stopped.into());
    }

    let summary = format!("{} of {} items have a result", job.count - missing, job.count);
    if fraction(job.count - missing, job.count) >= job.min_coverage {
        return Ok(End::Succeeded { response: summary, output: None });
    }
    let more = if missing > named.len() { format!(" and {} more", missing - named.len()) } else { String::new() };
    Ok(End::failed(TerminationReason::Incomplete, format!("only {summary}; missing: {}{more}", named.join(", "))))
}

async fn start_item(
    context: &RunContext,
    feeder: &Activity,
    job: &MapJob,
    index: usize,
    item: &Value,
) -> Result<ChildRun> {
    let family = &context.family;
    let map = &context.run.start.request;
    let key = key(index);
    let id = context.run.id.child(&key);
    if let Some(finish) = family.journal.finish_of(id)?.filter(|finish| matches!(finish.end, End::Succeeded { .. })) {
        return Ok(ChildRun::Ended(id, finish));
    }
    let ticket = family.governor.enqueue(Rank { depth: context.run.start.depth, begun: false });
    let slot = context.run.unless_stopped(ticket.admitted(feeder)).await?;
    if is_futile(&family.obstacles.lock()) {
        drop(slot);
        feeder.idle(ActivityState::Parked, context.run.stopped()).await;
        return Err(Stopped.into());
    }
    let worktree = map.options.worktree.as_ref().map(|name| format!("{name}-{index}"));
    let request = Request {
        job: Job::Agent { role: job.role.clone(), assignment: None },
        message: fill(&map.message, item).map_err(anyhow::Error::msg)?.into(),
        options: Options { worktree, jobs: None, ..map.options.clone() },
    };
    let loaded = context.loaded.clone();
    let deadline = job.item_timeout.map(|limit| Deadline { limit, setting: "--item-timeout" });
    context.start_child(
        &context.activity,
        Child { key, call: None, loaded, request, deadline, afresh: true, slot: Some(slot) },
    )
}

fn is_futile(obstacles: &[Pause]) -> bool {
    obstacles.len() >= MOST_OUTAGES || obstacles.iter().any(|why| matches!(why, Pause::Budget(_)))
}

struct Progress {
    family: Arc<Family>,
    run: RunId,
    total: usize,
    ended: Mutex<(usize, usize)>,
}

impl Progress {
    fn add(&self, done: usize, failed: usize) {
        let mut ended = self.ended.lock();
        *ended = (ended.0 + done, ended.1 + failed);
        self.family.show(Update::MapProgress { run: self.run, total: self.total, done: ended.0, failed: ended.1 });
    }
}
