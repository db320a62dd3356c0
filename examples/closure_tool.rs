//! Gives an agent a Rust closure as a tool, and follows its run.
//!
//!     cargo run --example closure_tool -- "Can we ship 40 bolts today?"

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use omni::{EventKind, Team, Tool};
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize)]
struct Lookup {
    part: String,
}

pub async fn ask(team: Team, question: &str) -> Result<String> {
    let stock = Arc::new(HashMap::from([("bolt", 52), ("washer", 0)]));
    let in_stock =
        Tool::new("in_stock", "How many of a part we have.", json!({"part": "string"}), move |it: Lookup| {
            let stock = stock.clone();
            async move { Ok(stock.get(it.part.as_str()).context("we have only `bolt` and `washer`")?.to_string()) }
        });

    let mut run = team.tool("writer", in_stock)?.start(question).await?;
    while let Some(event) = run.next_event().await {
        if let EventKind::ToolCall { tool_name, arguments, .. } = event.kind {
            eprintln!("{} calls {tool_name} {arguments}", event.agent_id);
        }
    }
    let report = run.wait().await?;
    match report.response {
        Some(answer) => Ok(answer),
        None => bail!("the run is {}: {}", report.status.name(), report.error.unwrap_or_default()),
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let question = std::env::args().nth(1).context("ask a question")?;
    println!("{}", ask(Team::load("examples/agents.yaml", ".")?, &question).await?);
    Ok(())
}
