//! Runs one agent for each item. An item starts only when a slot is free, so memory use depends on `-j` and not on the
//! size of the input.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::template::{fill, text_of};
use crate::runtime::execution::{Child, ChildRun, Deadline, RunContext, start_child};
use crate::runtime::family::{Activity, ActivityState, Family, Rank, Stopped, Update};
use crate::types::change::Blobs;
use crate::types::event::Pause;
use crate::types::finish::{End, TerminationReason};
use crate::types::id::{Digest, RunId};
use crate::types::job::{Job, MapJob, Options, Request};
use crate::view::coverage::{LedgerRow, fraction};

/// Once this many items have hit a provider outage, no more are started.
const MOST_OUTAGES: usize = 3;
const MISSING_NAMED: usize = 10;

pub fn key(index: usize) -> String {
    format!("item {index}")
}

/// A map's items and its limits.
pub struct MapItems {
    /// The items, as JSON Lines.
    pub lines: Vec<u8>,
    pub count: usize,
    pub min_coverage: f64,
    pub item_timeout: Option<Duration>,
}

impl MapItems {
    /// Turns an agent's request into a map's. Returns the items, which the caller must store in the journal.
    pub fn apply(self, request: &mut Request) -> Vec<u8> {
        let Self { lines, count, min_coverage, item_timeout } = self;
        if let Some(role) = request.job.role().cloned() {
            request.job = Job::Map(MapJob { role, items: Digest::of(&lines), count, min_coverage, item_timeout });
        }
        lines
    }
}

pub fn decode_items(lines: &[u8]) -> impl Iterator<Item = serde_json::Result<Value>> {
    serde_json::Deserializer::from_slice(lines).into_iter()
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
        for (index, item) in decode_items(&lines).enumerate() {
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
    if should_stop_feeding(&family.pause_reasons.lock()) {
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
    let team = context.team.clone();
    let deadline = job.item_timeout.map(|limit| Deadline { limit, setting: "--item-timeout" });
    start_child(
        context,
        &context.activity,
        Child { key, call: None, team, request, deadline, afresh: true, slot: Some(slot) },
    )
}

fn should_stop_feeding(pause_reasons: &[Pause]) -> bool {
    pause_reasons.len() >= MOST_OUTAGES || pause_reasons.iter().any(|why| matches!(why, Pause::Budget(_)))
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
