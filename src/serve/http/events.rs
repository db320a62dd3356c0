//! Streams a run's events as server-sent events. They are derived from the journal, so their ids never change.

use std::collections::HashSet;

use anyhow::Result;
use axum::extract::{FromRequestParts, Path};
use axum::response::sse::{Event as Sent, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::{TryStreamExt, stream};
use http::request::Parts;
use schemars::JsonSchema;

use super::routes::{Described, Operation};
use super::store::{Store, Which};
use super::wire::{HttpError, HttpResult};
use crate::journal::{Poll, Position};
use crate::runtime::{Detail, Service};
use crate::types::event::Event;
use crate::types::id::RunId;
use crate::types::problem::Problem;
use crate::view::trace::Narrator;

const ENTRIES_AT_ONCE: u32 = 500;

#[derive(JsonSchema)]
pub struct Seen {
    /// The `id` of the last event that was received. The stream goes on after it.
    #[schemars(rename = "Last-Event-ID")]
    last: u32,
}

impl FromRequestParts<()> for Seen {
    type Rejection = HttpError;

    async fn from_request_parts(head: &mut Parts, _: &()) -> HttpResult<Self> {
        let Some(last) = head.headers.get("last-event-id") else { return Ok(Self { last: 0 }) };
        let last = last.to_str().ok().and_then(|last| last.parse().ok());
        Ok(Self { last: last.ok_or_else(|| Problem::new("Last-Event-ID must be the `id` of an event"))? })
    }
}

impl Described for Seen {
    fn describe(operation: &mut Operation<'_>) {
        operation.takes::<Self>("header");
    }
}

pub struct Events(Response);

impl IntoResponse for Events {
    fn into_response(self) -> Response {
        self.0
    }
}

impl Described for Events {
    fn describe(operation: &mut Operation<'_>) {
        let what = "The data of each message is a TraceEvent. Once the run has ended or no process drives it, \
                    an event named `end` carries its Report, and the stream closes.";
        operation.responds::<Message>("200", what, "text/event-stream");
    }
}

/// One server-sent event.
#[derive(JsonSchema)]
#[schemars(inline)]
struct Message {
    #[schemars(with = "String", default, skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    #[schemars(with = "String", default, skip_serializing_if = "Option::is_none")]
    event: Option<String>,
    /// JSON.
    data: String,
}

impl From<Message> for Sent {
    fn from(Message { id, event, data }: Message) -> Self {
        let sent = id.into_iter().fold(Self::default(), Self::id);
        event.into_iter().fold(sent, Self::event).data(data)
    }
}

pub async fn follow_events(store: Store, (Path(which), seen): (Path<Which>, Seen)) -> HttpResult<Events> {
    let run = store.find(&which)?;
    let family = store.service.journal().family_of(run)?;
    let service = store.service;
    let below = HashSet::from([run]);
    let follower = EventFollower {
        service,
        family,
        run,
        below,
        narrator: Narrator::default(),
        position: 0,
        told: 0,
        seen,
        poll: Poll::default(),
    };
    let batches = stream::try_unfold(Some(follower), async |follower| {
        let Some(mut follower) = follower else { return anyhow::Ok(None) };
        let (messages, is_last) = follower.next().await?;
        let events = stream::iter(messages.into_iter().map(|message| anyhow::Ok(Sent::from(message))));
        Ok(Some((events, (!is_last).then_some(follower))))
    });
    Ok(Events(Sse::new(batches.try_flatten()).keep_alive(KeepAlive::default()).into_response()))
}

/// Follows the journal for one client, and turns the entries of a run and its descendants into messages.
struct EventFollower {
    service: Service,
    family: RunId,
    run: RunId,
    below: HashSet<RunId>,
    narrator: Narrator,
    position: Position,
    told: u32,
    seen: Seen,
    poll: Poll,
}

impl EventFollower {
    /// Returns the next batch of messages, and whether it is the last.
    async fn next(&mut self) -> Result<(Vec<Message>, bool)> {
        let Self { service, family, run, poll, .. } = self;
        // Check this before reading the entries, so that none recorded just before the end is missed.
        let is_over =
            !service.journal().is_driven(*family)? || (run != family && service.journal().finish_of(*run)?.is_some());
        let entries = service.journal().entries_after(*family, self.position, ENTRIES_AT_ONCE)?;
        if entries.is_empty() && is_over {
            let data = serde_json::to_string(&service.report(*run, Detail::Whole)?)?;
            return Ok((vec![Message { id: None, event: Some("end".to_owned()), data }], true));
        }
        if entries.is_empty() {
            poll.pause().await;
        }
        tokio::task::yield_now().await;

        let mut messages = Vec::new();
        for (position, entry) in entries {
            self.position = position;
            if matches!(&entry.event, Event::Started(start) if start.parent.is_some_and(|it| self.below.contains(&it)))
            {
                self.below.insert(entry.run);
            }
            for event in self.narrator.tell(&entry).iter().filter(|event| self.below.contains(&event.run_id)) {
                self.told += 1;
                if self.told > self.seen.last {
                    let id = Some(self.told.to_string());
                    let data = serde_json::to_string(event)?;
                    messages.push(Message { id, event: None, data });
                }
            }
        }
        Ok((messages, false))
    }
}
