//! The API on a program's socket: the routes shared with `omni serve`, and routes for starting children.
//!
//! It needs no token, because only the user can open the socket and it is not visible in any sandbox.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{DefaultBodyLimit, Path, Query};
use axum::middleware::map_response;
use futures::future::BoxFuture;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::net::UnixListener;

use super::runs;
use super::store::{Store, Which};
use super::wire::{self, Body, HttpResult};
use crate::runtime::{CallStatus, ProgramCall, RunningProgram, Service};
use crate::types::id::RunId;

/// How long open connections may continue after the script has ended.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(2);

type Program = Arc<RunningProgram>;

pub fn program_api(program: Program, listener: UnixListener) -> BoxFuture<'static, ()> {
    let router = runs::routes(&store(&program))
        .add("POST /calls", "Starts a child, or finds the one that this call began before", &program, call)
        .add("GET /calls/{id}", "Shows where any run stands", &program, get_call)
        .add("GET /latest", "Gives the run of the latest call", &program, get_latest)
        .add("POST /team", "Lists the agents and profiles of a team", &program, list_agents)
        .add("GET /cap", "Gives the cap on live children", &program, get_cap)
        .add("PUT /cap", "Moves the cap", &program, set_cap)
        .add("POST /pools", "Moves the cap until the pool is closed", &program, open_pool)
        .add("DELETE /pools/{pool}", "Closes a pool", &program, close_pool)
        .add("PUT /tasks", "Replaces the rows of a task board", &program, set_tasks)
        .finish()
        // A map's items may exceed the size limit of a task, so that limit is checked elsewhere and not on the body.
        .layer(DefaultBodyLimit::disable())
        .layer(map_response(wire::as_json));
    Box::pin(async move {
        let closing = program.clone();
        let server = axum::serve(listener, router).with_graceful_shutdown(async move { closing.closed().await });
        let overdue = async {
            program.closed().await;
            tokio::time::sleep(SHUTDOWN_GRACE).await;
        };
        tokio::select! {
            _ = server.into_future() => {}
            () = overdue => {}
        }
    })
}

fn store(program: &Program) -> Store {
    Store { service: Service::new(program.journal().clone(), None), workspace: program.workspace().to_owned() }
}

#[derive(Deserialize, JsonSchema)]
struct WaitQuery {
    /// Answer once the run has ended.
    #[serde(default)]
    wait: bool,
}

async fn call(
    program: Program,
    (Query(query), Body(call)): (Query<WaitQuery>, Body<ProgramCall>),
) -> HttpResult<Json<CallStatus>> {
    let run = program.call(call).await?;
    Ok(Json(program.status_of(run, query.wait).await?))
}

async fn get_call(program: Program, input: (Path<Which>, Query<WaitQuery>)) -> HttpResult<Json<CallStatus>> {
    let (Path(which), Query(query)) = input;
    let run = store(&program).find(&which)?;
    Ok(Json(program.status_of(run, query.wait).await?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WhichTeam {
    /// Another team file than the program's.
    team: Option<PathBuf>,
}

async fn list_agents(program: Program, Body(which): Body<WhichTeam>) -> HttpResult<Json<Vec<String>>> {
    Ok(Json(program.teams.agents(which.team)?))
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cap {
    /// How many children work at once.
    pub cap: NonZeroU32,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Pool {
    pub pool: u64,
}

async fn get_latest(program: Program, (): ()) -> HttpResult<Json<Option<RunId>>> {
    Ok(Json(program.latest_call()))
}

async fn get_cap(program: Program, (): ()) -> HttpResult<Json<usize>> {
    Ok(Json(program.pools.cap()))
}

async fn set_cap(program: Program, Body(Cap { cap }): Body<Cap>) -> HttpResult<Json<()>> {
    program.pools.set_cap(cap.get() as usize);
    Ok(Json(()))
}

async fn open_pool(program: Program, Body(Cap { cap }): Body<Cap>) -> HttpResult<Json<Pool>> {
    Ok(Json(Pool { pool: program.pools.open(cap.get() as usize) }))
}

async fn close_pool(program: Program, Path(Pool { pool }): Path<Pool>) -> HttpResult<Json<()>> {
    program.pools.close(pool);
    Ok(Json(()))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Board {
    board: String,
    /// Each is a string, or an object whose values are its columns.
    rows: Vec<Value>,
}

async fn set_tasks(program: Program, Body(Board { board, rows }): Body<Board>) -> HttpResult<Json<()>> {
    program.set_tasks(board, rows);
    Ok(Json(()))
}
