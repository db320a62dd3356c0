//! The routes that read, approve, cancel and steer runs. They work whichever process drives the run.

use axum::Json;
use axum::extract::{Path, Query};
use http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::events::follow_events;
use super::routes::Routes;
use super::store::{Store, Which};
use super::wire::{Body, HttpError, HttpResult, blocking};
use crate::runtime::Detail;
use crate::types::event::Decision;
use crate::types::id::ApprovalId;
use crate::types::problem::Problem;
use crate::view::messages::Message;
use crate::view::status::Report;
use crate::view::trace::Trace;

pub fn routes(store: &Store) -> Routes {
    Routes::default()
        .add("GET /health", "Says that the server is up", &(), health)
        .add("GET /runs", "Lists top-level runs, newest first", store, list_runs)
        .add("GET /runs/{id}", "Shows where a run stands", store, get_run)
        .add("GET /runs/{id}/trace", "Gives the trace of a run's whole family", store, get_trace)
        .add("GET /runs/{id}/messages", "Gives a run's conversation", store, get_messages)
        .add("GET /runs/{id}/events", "Streams the events of a run and its children", store, follow_events)
        .add("POST /runs/{id}/approvals/{approval_id}", "Approves or denies a call", store, decide)
        .add("POST /runs/{id}/cancel", "Stops a run and its children for good", store, cancel)
        .add("POST /runs/{id}/steer", "Adds a message before a run's next step", store, steer)
}

#[derive(Serialize, JsonSchema)]
struct Health {
    /// Always `ok`.
    status: &'static str,
    version: &'static str,
}

async fn health((): (), (): ()) -> HttpResult<Json<Health>> {
    Ok(Json(Health { status: "ok", version: env!("CARGO_PKG_VERSION") }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Listing {
    /// How many to list.
    limit: u32,
    /// List the runs of every workspace.
    all: bool,
}

impl Default for Listing {
    fn default() -> Self {
        Self { limit: 20, all: false }
    }
}

async fn list_runs(store: Store, Query(listing): Query<Listing>) -> HttpResult<Json<Vec<Report>>> {
    let Store { service, workspace } = store;
    let reports = move || {
        let runs = service.journal().families((!listing.all).then_some(&workspace), listing.limit)?;
        service.each_readable(runs, |run| service.report(run, Detail::Whole), drop)
    };
    blocking(reports).await.map(Json)
}

async fn get_run(store: Store, Path(which): Path<Which>) -> HttpResult<Json<Report>> {
    store.report(store.find(&which)?).await.map(Json)
}

async fn get_trace(store: Store, Path(which): Path<Which>) -> HttpResult<Json<Trace>> {
    let run = store.find(&which)?;
    blocking(move || store.service.trace(run)).await.map(Json)
}

async fn get_messages(store: Store, Path(which): Path<Which>) -> HttpResult<Json<Vec<Message>>> {
    let run = store.find(&which)?;
    blocking(move || store.service.messages(run)).await.map(Json)
}

#[derive(Deserialize, JsonSchema)]
struct WhichApproval {
    #[serde(flatten)]
    run: Which,
    approval_id: ApprovalId,
}

/// A person's decision.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Verdict {
    decision: Choice,
    /// Who decides, for the trace.
    approver: Option<String>,
    /// Why. The model is told the reason for a denial.
    note: Option<String>,
    /// Make the call with these arguments in place of the model's.
    arguments: Option<Map<String, Value>>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Choice {
    Approve,
    Deny,
}

async fn decide(store: Store, input: (Path<WhichApproval>, Body<Verdict>)) -> HttpResult<Json<Report>> {
    let (Path(WhichApproval { run, approval_id }), Body(Verdict { decision, approver, note, arguments })) = input;
    let run = store.find(&run)?;
    let service = &store.service;
    let asker = match service.journal().approvals_like(&approval_id.to_string())?.pop() {
        Some((_, asker)) if service.journal().family_of(asker)? == service.journal().family_of(run)? => asker,
        _ => return Err(HttpError::new(StatusCode::NOT_FOUND, format!("run {run} has no approval {approval_id}"))),
    };
    let approved = decision == Choice::Approve;
    if arguments.is_some() && !approved {
        return Err(Problem::new("`arguments` is only for an approval").into());
    }
    let approver = approver.unwrap_or_else(|| "the HTTP API".to_owned());
    let decision = Decision { approved, approver, note, arguments: arguments.map(Value::Object) };
    if let Err(error) = service.decide(&[(asker, approval_id)], decision).await {
        let still_waits =
            service.journal().state(asker)?.is_some_and(|it| it.undecided().any(|open| open.id == approval_id));
        return Err(if still_waits { error.into() } else { HttpError::conflict(error) });
    }
    store.report(run).await.map(Json)
}

async fn cancel(store: Store, Path(which): Path<Which>) -> HttpResult<Json<Report>> {
    let run = store.find(&which)?;
    store.service.cancel(run).await?;
    store.report(run).await.map(Json)
}

/// A message for an agent.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Steering {
    #[schemars(length(min = 1))]
    text: String,
}

async fn steer(store: Store, (Path(which), Body(steering)): (Path<Which>, Body<Steering>)) -> HttpResult<Json<Report>> {
    let run = store.find(&which)?;
    if steering.text.trim().is_empty() {
        return Err(Problem::new("`text` is empty").into());
    }
    store.service.steer(run, steering.text).await.map_err(HttpError::conflict)?;
    store.report(run).await.map(Json)
}
