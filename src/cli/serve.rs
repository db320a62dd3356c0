//! `omni serve`.

use std::fs::File;
use std::io::Read;
use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;
use tokio::net::TcpListener;

use super::exit::Exit;
use super::find::open_service;
use super::flags::Limits;
use super::signals::Signals;
use super::team::TeamArgs;
use crate::runtime::Silent;
use crate::serve::http::Server;
use crate::types::problem::Problem;
use crate::ui;

/// Serve the HTTP API on loopback
#[derive(Args)]
#[command(after_help = "\
Example:
  OMNI_TOKEN=secret omni serve --port 8700 &
  curl -H 'Authorization: Bearer secret' -d '{\"query\": \"fix the failing test\"}' localhost:8700/runs

Every request needs the token in OMNI_TOKEN. Without one, a token is made and printed.
--agent and the limits hold for each run whose request does not say otherwise.")]
pub struct Serve {
    /// The port; 0 picks a free one
    #[arg(long, value_name = "N", default_value_t = 8700)]
    port: u16,
    /// Print the address, and a token that was made, as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    team: TeamArgs,
    #[command(flatten)]
    limits: Limits,
}

impl Serve {
    pub async fn run(self) -> Result<Exit> {
        self.team.choose()?;
        let source = self.team.source()?;
        let agent = self.team.agent;
        let server = Server::new(open_service()?, source, agent, self.limits.settings(Arc::new(Silent)));

        let given = given_token()?;
        let token = given.clone().map_or_else(new_token, Ok)?;
        let mut signals = Signals::listen()?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, self.port)).await.map_err(|error| {
            Problem::new(format!("cannot listen on port {}: {error}", self.port)).fix("choose another with --port")
        })?;
        let url = format!("http://{}", listener.local_addr()?);
        let made = given.is_none().then_some(&token);
        if self.json {
            ui::json(&json!({"url": url, "token": made}));
        } else {
            ui::out(&format!("listening on {url}"));
            made.into_iter().for_each(|token| ui::out(&format!("token: {token}")));
        }

        let (stop, stopped) = tokio::sync::oneshot::channel();
        let twice = async {
            signals.next().await;
            ui::note("stopping; Ctrl-C again to stop at once");
            _ = stop.send(());
            signals.next().await;
        };
        tokio::select! {
            served = server.serve(listener, &token, async { _ = stopped.await }) => served.map(|()| Exit::Interrupted),
            () = twice => Ok(Exit::Interrupted),
        }
    }
}

fn given_token() -> Result<Option<String>, Problem> {
    let token = std::env::var_os("OMNI_TOKEN").unwrap_or_default().to_string_lossy().trim().to_owned();
    if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        let problem = Problem::new("OMNI_TOKEN cannot be sent in a header");
        return Err(problem.fix("use only ASCII letters, digits and punctuation"));
    }
    Ok(Some(token).filter(|token| !token.is_empty()))
}

fn new_token() -> Result<String> {
    let mut bits = [0; 16];
    File::open("/dev/urandom").and_then(|mut source| source.read_exact(&mut bits)).context("cannot make a token")?;
    Ok(format!("{:032x}", u128::from_be_bytes(bits)))
}
