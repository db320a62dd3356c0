//! `delegate_<name>`: hands a task to an agent that the team file names under `sub_agents`.

use std::fmt::Write;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::arguments::object;
use super::children::{error_of, parse_child};
use super::tool::{Tool, ToolContext, ToolKind};
use crate::config::Agent;
use crate::runtime::execution::Deadline;
use crate::runtime::gate::{Batch, Effect, Ended, ProposedChild};
use crate::types::builtin::DELEGATE_PREFIX;
use crate::types::finish::{End, TerminationReason};
use crate::types::job::{Job, Options, Request, Role};
use crate::types::message::{Outcome, ToolResult, wire_name};
use crate::view::status::ReceiptReport;

pub struct Delegate {
    name: String,
    child: Arc<Agent>,
}

#[derive(Deserialize)]
struct Arguments {
    query: String,
    tags: Option<Vec<String>>,
    provenance: Option<Map<String, Value>>,
}

impl Delegate {
    pub fn to(child: &Arc<Agent>) -> Self {
        Self { name: wire_name(&format!("{DELEGATE_PREFIX}{}", child.name)), child: child.clone() }
    }
}

impl Tool for Delegate {
    fn name(&self) -> &str {
        &self.name
    }

    fn description(&self, _: &ToolContext<'_>) -> String {
        match self.child.description.trim() {
            "" => format!("Hand a task to the agent {} and get its answer.", self.child.name),
            description => description.to_owned(),
        }
    }

    fn parameters(&self, _: &ToolContext<'_>) -> Value {
        let properties = json!({
            "query": {"type": "string", "description": "The whole task. The agent does not see your conversation."},
            "tags": {"type": "array", "items": {"type": "string"}},
            "provenance": {"type": "object"},
        });
        object(properties, &["query"])
    }

    fn resolve(&self, context: &ToolContext<'_>, arguments: &Value) -> Result<Effect, String> {
        let child = &self.child;
        let Arguments { query, tags, provenance } =
            parse_child(arguments).map_err(|why| format!("Bad arguments: {why}"))?;
        if query.trim().is_empty() {
            return Err("Bad arguments: `query` is empty".to_owned());
        }
        if context.agent.governance.enabled && !child.governance.enabled {
            return Err(format!(
                "Delegation refused: agent '{}' is not governed. A governed agent can only delegate to agents with \
                 governance enabled.",
                child.name
            ));
        }
        let tags = tags.unwrap_or_default();
        let provenance = provenance.unwrap_or_default();
        let job = Job::Agent { role: Role::Agent(child.name.clone()), assignment: None };
        let request =
            Request { job, message: query.into(), options: Options { tags, provenance, ..Options::default() } };
        Ok(Effect::Children(Batch {
            children: vec![ProposedChild::new(&self.name, child.name.clone(), child, arguments, request)],
            deadline: Some(Deadline { limit: context.timeout(), setting: "tool_call_timeout" }),
            report,
        }))
    }

    fn kind(&self) -> ToolKind {
        ToolKind::StartsChildren
    }
}

fn report(children: &[ProposedChild], ended: &[Ended]) -> ToolResult {
    let ([ProposedChild { name, .. }], [Ok((id, finish))]) = (children, ended) else {
        return ToolResult::error("The child was not started.");
    };
    let (outcome, mut text) = match &finish.end {
        End::Succeeded { response, .. } => (Outcome::Success, response.clone()),
        End::Failed(failure) if failure.reason == Some(TerminationReason::Timeout) => {
            (Outcome::Timeout, error_of(name, &finish.end))
        }
        End::Failed(_) => (Outcome::Error, error_of(name, &finish.end)),
        End::Cancelled => (Outcome::Cancelled, error_of(name, &finish.end)),
    };
    if let Some(receipt) = ReceiptReport::of(finish) {
        _ = write!(text, "\n\nMeasured by omni: {}", json!({"run_id": id, "receipt": receipt}));
    }
    ToolResult::new(outcome, text)
}
