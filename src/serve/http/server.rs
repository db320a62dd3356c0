//! `omni serve`: starts and resumes runs, and drives them in this process.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use axum::extract::{DefaultBodyLimit, Path, Request, State};
use axum::middleware::{Next, from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use http::StatusCode;
use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::routes::HEALTH;
use super::runs;
use super::store::{Store, Which};
use super::wire::{self, Accepted, Body, HttpError, HttpResult, blocking};
use crate::config::{self, Source};
use crate::runtime::{ApprovalMode, Detail, Launch, NewRun, Resumption, Service, Settings, Task, seconds};
use crate::serve::otlp;
use crate::types::event::Pause;
use crate::types::id::RunId;
use crate::types::job::MAX_TASK_BYTES;
use crate::types::problem::{Problem, explain};
use crate::types::usage::Budget;
use crate::ui;
use crate::view::status::Report;

/// How long shutdown waits for open connections, so that clients can learn that their runs were stopped.
const SHUTDOWN_GRACE: Duration = Duration::from_millis(500);

pub struct Server {
    store: Store,
    /// Where the team comes from. It is loaded again for each run, so that editing it needs no restart.
    source: Source,
    agent: Option<String>,
    settings: Settings,
    families: TaskTracker,
    stopping: CancellationToken,
}

/// A task for the team.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "NewRun")]
struct RunRequest {
    #[serde(flatten)]
    task: Task,
    /// Go on with the conversation of the workspace's last run.
    #[serde(default, rename = "continue")]
    continue_last: bool,
    /// The team's default model, as `PROVIDER/MODEL`.
    model: Option<String>,
    #[serde(flatten)]
    limits: Limits,
}

/// How a run is to go on.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Resuming {
    /// Go on although files that the run changed have since changed in some other way.
    #[serde(default)]
    accept_changes: bool,
    #[serde(flatten)]
    limits: Limits,
}

#[derive(Deserialize, JsonSchema)]
struct Limits {
    /// How many children work at once.
    jobs: Option<NonZeroU32>,
    /// What to do when the policy asks. Under `ask` and `pause`, the run waits for a decision.
    approvals: Option<ApprovalMode>,
    /// Limits for the whole family, by meter.
    #[serde(default, deserialize_with = "crate::types::number::with_fractions")]
    budget: Budget,
    /// How much work until the run is interrupted: seconds, or text such as `10m`.
    timeout: Option<Timeout>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "`timeout` must be a number of seconds, or text such as \"10m\"")]
enum Timeout {
    #[serde(deserialize_with = "crate::types::number::with_fractions")]
    Seconds(#[schemars(range(min = 0))] f64),
    Text(String),
}

impl Timeout {
    fn duration(self) -> Result<Duration, Problem> {
        match self {
            Self::Seconds(limit) => seconds("timeout", limit),
            Self::Text(text) => humantime::parse_duration(&text)
                .map_err(|_| Problem::new("`timeout` is not a duration").fix("write it as 90s, 10m or 2h")),
        }
    }
}

impl Server {
    /// `agent` and `settings` are the defaults for requests that do not give their own.
    pub fn new(service: Service, source: Source, agent: Option<String>, settings: Settings) -> Self {
        let store = Store { service, workspace: source.workspace.clone() };
        let settings = Settings { linger: true, ..settings };
        Self { store, source, agent, settings, families: TaskTracker::new(), stopping: CancellationToken::new() }
    }

    /// Answers requests until `stop`, and then interrupts its runs so that they can be resumed.
    pub async fn serve(self, listener: TcpListener, token: &str, stop: impl Future<Output = ()>) -> Result<()> {
        let server = Arc::new(self);
        let router = runs::routes(&server.store)
            .add("POST /runs", "Starts a run", &server, start_run)
            .add("POST /runs/{id}/resume", "Continues a paused or interrupted run", &server, resume)
            .finish()
            .layer(DefaultBodyLimit::max(MAX_TASK_BYTES))
            .layer(map_response(wire::as_json))
            .layer(from_fn_with_state(blake3::hash(token.as_bytes()), require_token));
        let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
        let serving = axum::serve(listener, router).with_graceful_shutdown(server.stopping.clone().cancelled_owned());
        let serving = tokio::spawn(serving.into_future());

        stop.await;
        server.stopping.cancel();
        server.families.close();
        server.families.wait().await;
        _ = tokio::time::timeout(SHUTDOWN_GRACE, serving).await;
        Ok(())
    }

    fn settings(&self, Limits { jobs, approvals, budget, timeout }: Limits) -> Result<Settings, Problem> {
        if let Some((meter, _)) = budget.iter().find(|(_, limit)| **limit < 0.0) {
            return Err(Problem::new(format!("the budget for {meter} must be 0 or more")));
        }
        let mut settings = self.settings.clone();
        settings.jobs = jobs.map(|jobs| jobs.get() as usize).or(settings.jobs);
        settings.approvals = approvals.unwrap_or(settings.approvals);
        settings.timeout = timeout.map(Timeout::duration).transpose()?.or(settings.timeout);
        settings.budget.extend(budget);
        Ok(settings)
    }

    fn launch(&self, RunRequest { mut task, continue_last, model, limits }: RunRequest) -> Result<Launch> {
        let Store { service, workspace } = &self.store;
        let settings = self.settings(limits)?;
        if continue_last {
            ensure!(task.chat_id.is_none(), Problem::new("`continue` and `chat_id` both name a chat").fix("give one"));
            task.chat_id =
                Some(service.journal().last_in(workspace)?.ok_or_else(|| Problem::new("there is no run to continue"))?);
        }
        let loaded = config::load(&Source { model: model.or(self.source.model.clone()), ..self.source.clone() })?;
        if let Some(untrusted) = &loaded.untrusted {
            return Err(untrusted.problem().into());
        }
        task.agent = task.agent.or(self.agent.clone().filter(|_| task.chat_id.is_none()));
        service.start(NewRun { team: loaded.team, workspace: workspace.clone(), settings }, task)
    }

    /// Launches a run and drives it in the background. The launch has its own task, so that a client that disconnects
    /// midway cannot leave a run recorded with nothing driving it.
    async fn drive(
        self: Arc<Self>,
        launch: impl Future<Output = HttpResult<Launch>> + Send + 'static,
    ) -> HttpResult<RunId> {
        let families = self.families.clone();
        let started = families.spawn(async move {
            let launch = launch.await?;
            let id = launch.family().id;
            if !launch.is_over() {
                launch.stored().await?;
                self.families.spawn(self.clone().drive_to_end(launch));
            }
            Ok(id)
        });
        started.await?
    }

    async fn drive_to_end(self: Arc<Self>, launch: Launch) {
        let family = launch.family().clone();
        let service = &self.store.service;
        let id = family.id;
        let mut driving = Box::pin(launch.drive());
        let driven = tokio::select! {
            driven = &mut driving => driven,
            () = self.stopping.cancelled() => {
                family.halt.interrupt(Pause::Signal);
                driving.as_mut().await
            }
        };
        drop((family, driving));
        match driven.and_then(|()| service.report(id, Detail::Brief)) {
            Ok(report) => ui::closing(&report),
            Err(error) => ui::note(&format!("run {} stopped: {}", id.short(), explain(&error))),
        }
        otlp::export_spans(|| service.journal().family_entries(id)).await;
    }
}

async fn start_run(server: Arc<Server>, Body(new): Body<RunRequest>) -> HttpResult<Accepted<Report>> {
    let launcher = server.clone();
    let run = server.clone().drive(blocking(move || launcher.launch(new))).await?;
    server.store.report(run).await.map(Accepted)
}

async fn resume(server: Arc<Server>, input: (Path<Which>, Body<Resuming>)) -> HttpResult<Accepted<Report>> {
    let (Path(which), Body(Resuming { accept_changes, limits })) = input;
    let run = server.store.find(&which)?;
    let service = server.store.service.clone();
    // Use only the request's budget. The server's default is for new runs, and here could lower a raised limit.
    let settings = Settings { budget: limits.budget.clone(), ..server.settings(limits)? };
    let how = Resumption { accept_changes, ..Resumption::default() };
    let launch = async move { service.resume(run, &how, settings).map_err(HttpError::conflict) };
    server.clone().drive(launch).await?;
    server.store.report(run).await.map(Accepted)
}

async fn require_token(State(token): State<blake3::Hash>, request: Request, next: Next) -> Response {
    let credentials = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let bearer = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    // Comparing `blake3::Hash` values takes constant time, so the timing does not leak the token.
    if bearer.is_some_and(|(_, given)| blake3::hash(given.trim().as_bytes()) == token) || request.uri().path() == HEALTH
    {
        return next.run(request).await;
    }
    let refusal = HttpError::new(StatusCode::UNAUTHORIZED, "send the server's token, as `Authorization: Bearer TOKEN`");
    ([(WWW_AUTHENTICATE, "Bearer")], refusal).into_response()
}
