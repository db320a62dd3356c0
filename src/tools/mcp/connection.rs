//! One session with an MCP server, over stdio or streamable HTTP.

use std::error::Error;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use reqwest::header::{HeaderName, HeaderValue};
use reqwest::redirect::Policy;
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CancelledNotificationParam, ClientConfig, ClientRequest, Implementation,
    RequestId, ServerResult, Tool,
};
use rmcp::service::{ClientInitializeError, PeerRequestOptions, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{Peer, RoleClient, ServiceError, ServiceExt};
use serde_json::{Map, Value};
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::content;
use super::stderr::Stderr;
use crate::config::{McpServer, Template, WithheldVariables};
use crate::process::Process;
use crate::types::message::ToolResult;
use crate::types::problem::explain;

const MAX_PAGES: usize = 1_000;
/// How long a server has to exit by itself before it is killed.
const GRACE: Duration = Duration::from_millis(500);

type Session = RunningService<RoleClient, ClientConfig>;

pub struct Connection {
    peer: Peer<RoleClient>,
    stderr: Stderr,
    running: Mutex<Option<(Session, Option<Process>)>>,
}

impl Connection {
    pub async fn open(
        config: &McpServer,
        withheld: &WithheldVariables,
        folder: &Path,
        limit: Duration,
    ) -> Result<Self, String> {
        let stderr = Stderr::default();
        let client = ClientConfig::new(Default::default(), Implementation::new("omni", env!("CARGO_PKG_VERSION")));
        let start = async {
            match config {
                McpServer::Stdio { command, args, env } => {
                    let mut program = withheld.command(command.expand()?, folder);
                    for argument in args {
                        program.arg(argument.expand()?);
                    }
                    for (name, value) in env {
                        program.env(name, value.expand()?);
                    }
                    let mut process = Process::spawn(program).await.with_context(|| format!("`{}`", command.0))?;
                    stderr.follow(process.child.stderr.take());
                    let pipes =
                        process.child.stdout.take().zip(process.child.stdin.take()).context("it has no pipes")?;
                    let session = client.serve(pipes).await.map_err(|error| match error {
                        ClientInitializeError::ConnectionClosed(_) | ClientInitializeError::TransportError { .. } => {
                            anyhow::anyhow!("it exited without answering")
                        }
                        error => error.into(),
                    });
                    anyhow::Ok((session?, Some(process)))
                }
                McpServer::Http { url, headers } => {
                    let session = client.serve(http_transport(url, headers)?).await.map_err(|error| match error {
                        ClientInitializeError::TransportError { error, .. } => anyhow::anyhow!(causes(&*error.error)),
                        error => error.into(),
                    });
                    Ok((session?, None))
                }
            }
        };
        let why = match timeout(limit, start).await {
            Ok(Ok(running)) => {
                return Ok(Self { peer: running.0.peer().clone(), stderr, running: Mutex::new(Some(running)) });
            }
            Ok(Err(error)) => explain(&error),
            Err(_) => silent(limit),
        };
        Err(stderr.append_after_exit(&why).await)
    }

    pub fn is_alive(&self) -> bool {
        !self.peer.is_transport_closed()
    }

    pub fn with_stderr(&self, why: &str) -> String {
        self.stderr.append_to(why)
    }

    pub async fn list_tools(&self, limit: Duration) -> Result<Vec<Tool>, String> {
        if self.peer.peer_info().is_some_and(|server| server.capabilities.tools.is_none()) {
            return Ok(Vec::new());
        }
        match timeout(limit, self.peer.list_all_tools_with_max_pages(MAX_PAGES)).await {
            Ok(Ok(listed)) => Ok(listed.items),
            Ok(Err(error)) => Err(self.explain(error).await),
            Err(_) => Err(self.with_stderr(&silent(limit))),
        }
    }

    /// An error is the server's failure. A tool's own failure is a result.
    pub async fn call(&self, tool: String, arguments: Map<String, Value>) -> Result<ToolResult, String> {
        let request = CallToolRequest::new(CallToolRequestParams::new(tool).with_arguments(arguments));
        let answer = async {
            let request = ClientRequest::CallToolRequest(request);
            let sent = self.peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await?;
            let mut pending = Pending { peer: self.peer.clone(), id: Some(sent.id.clone()) };
            let answer = sent.await_response().await;
            pending.id = None;
            answer
        };
        match answer.await {
            Ok(ServerResult::CallToolResult(result)) => Ok(content::to_result(result)),
            Ok(ServerResult::EmptyResult(_)) => Ok(ToolResult::success("")),
            Ok(_) => Err(self.with_stderr("its answer is not a tool's result")),
            Err(ServiceError::McpError(error)) => Ok(ToolResult::error(error.message.as_ref())),
            Err(error) => Err(self.explain(error).await),
        }
    }

    /// Ends the session, which closes a program's input, and then ends whatever is left of the program.
    pub async fn close(&self) {
        let Some((mut session, process)) = self.running.lock().await.take() else { return };
        _ = session.close_with_timeout(GRACE).await;
        if let Some(mut process) = process {
            _ = timeout(GRACE, process.child.wait()).await;
        }
    }

    async fn explain(&self, error: ServiceError) -> String {
        match error {
            ServiceError::TransportClosed => self.stderr.append_after_exit("it stopped").await,
            ServiceError::TransportSend(error) => self.stderr.append_after_exit(&causes(&*error.error)).await,
            error => self.with_stderr(&error.to_string()),
        }
    }
}

/// Tells the server when a call is given up, by a timeout or a cancellation.
struct Pending {
    peer: Peer<RoleClient>,
    id: Option<RequestId>,
}

impl Drop for Pending {
    fn drop(&mut self) {
        if let (Some(id), Ok(runtime)) = (self.id.take(), tokio::runtime::Handle::try_current()) {
            let peer = self.peer.clone();
            runtime.spawn(async move { peer.notify_cancelled(CancelledNotificationParam::new(Some(id), None)).await });
        }
    }
}

fn http_transport(
    url: &Template,
    headers: &IndexMap<String, Template>,
) -> anyhow::Result<StreamableHttpClientTransport<reqwest::Client>> {
    let mut config = StreamableHttpClientTransportConfig::with_uri(url.expand()?);
    for (name, value) in headers {
        let mut value = HeaderValue::try_from(value.expand()?).with_context(|| format!("the header {name}"))?;
        value.set_sensitive(true);
        config.custom_headers.insert(HeaderName::try_from(name)?, value);
    }
    // The headers must not follow a redirect to another host.
    let redirects = Policy::custom(|attempt| match attempt.previous() {
        [first, rest @ ..] if first.origin() == attempt.url().origin() && rest.len() < 5 => attempt.follow(),
        _ => attempt.stop(),
    });
    let client = reqwest::Client::builder().redirect(redirects).pool_max_idle_per_host(0).build()?;
    Ok(StreamableHttpClientTransport::with_client(client, config))
}

fn silent(limit: Duration) -> String {
    format!("it gave no answer within {} s", limit.as_secs())
}

/// An error with its sources, leaving out addresses, which may hold credentials.
fn causes(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    let texts = chain.map(|error| error.to_string().split(" for url (").next().unwrap_or_default().to_owned());
    let mut texts: Vec<_> = texts.collect();
    texts.dedup_by(|later, earlier| earlier.contains(later.as_str()));
    texts.join(": ")
}
