//! A request, as the scripted server received it.

use std::collections::HashSet;
use std::time::Instant;

use bytes::Bytes;
use http::HeaderMap;
use serde_json::Value;

/// The fields suit any protocol. The methods read Chat Completions.
#[derive(Clone, Debug)]
pub struct Request {
    /// With its query, such as `/v1/chat/completions`.
    pub path: String,
    pub headers: HeaderMap,
    pub bytes: Bytes,
    /// `Null` if the bytes are not JSON.
    pub body: Value,
    /// How many requests the server received before this one.
    pub index: usize,
    /// How many were open when it arrived, itself included.
    pub concurrency: usize,
    pub at: Instant,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn model(&self) -> &str {
        self.body["model"].as_str().unwrap_or_default()
    }

    pub fn messages(&self) -> &[Value] {
        list(&self.body["messages"])
    }

    /// The text of each message in `role`.
    pub fn said_by(&self, role: &str) -> Vec<String> {
        self.messages().iter().filter(|message| message["role"] == role).map(content).collect()
    }

    /// The instruction.
    pub fn system(&self) -> String {
        self.said_by("system").join("\n")
    }

    /// The first user message.
    pub fn task(&self) -> String {
        self.said_by("user").into_iter().next().unwrap_or_default()
    }

    /// The text of the last message, whoever said it.
    pub fn last(&self) -> String {
        self.messages().last().map(content).unwrap_or_default()
    }

    /// Whether the instruction or the task holds `text`: how a script tells agents apart.
    pub fn is(&self, text: &str) -> bool {
        self.system().contains(text) || self.task().contains(text)
    }

    /// The name of the [`worker`](super::worker) that asks, if one does.
    pub fn worker(&self) -> Option<String> {
        let prompt = self.system() + &self.task();
        Some(prompt.split_once("Be worker ")?.1.split_once('.')?.0.to_owned())
    }

    /// How many replies the conversation holds already: 0 in its first request.
    pub fn step(&self) -> usize {
        self.messages().iter().filter(|message| message["role"] == "assistant").count()
    }

    /// The results of the latest reply's calls, in order.
    pub fn results(&self) -> Vec<String> {
        let latest = self.messages().rsplit(|message| message["role"] == "assistant").next().unwrap_or_default();
        latest.iter().filter(|message| message["role"] == "tool").map(content).collect()
    }

    /// Those results as one text, a line apart.
    pub fn result(&self) -> String {
        self.results().join("\n")
    }

    /// The names of the tools on offer.
    pub fn tools(&self) -> Vec<&str> {
        list(&self.body["tools"]).iter().filter_map(|tool| tool["function"]["name"].as_str()).collect()
    }

    /// The same without `cannot_answer`, which every agent has and which ends its run.
    pub fn working_tools(&self) -> Vec<&str> {
        self.tools().into_iter().filter(|tool| *tool != "cannot_answer").collect()
    }

    /// `{name, description, parameters}` of a tool on offer.
    pub fn tool(&self, name: &str) -> Option<&Value> {
        list(&self.body["tools"]).iter().map(|tool| &tool["function"]).find(|tool| tool["name"] == name)
    }

    /// As real servers do, insists that each call has an id of its own and is followed by exactly one result.
    pub(super) fn check_pairs(&self) -> Result<(), String> {
        let mut seen = HashSet::new();
        let mut open = HashSet::new();
        for message in self.messages() {
            if message["role"] == "tool" {
                let id = &message["tool_call_id"];
                if !open.remove(id) {
                    return Err(format!("the result {id} answers no open call"));
                }
                continue;
            }
            if !open.is_empty() {
                break;
            }
            for call in list(&message["tool_calls"]) {
                let id = &call["id"];
                if id.as_str().is_none_or(str::is_empty) || !seen.insert(id) {
                    return Err(format!("the call id {id} is empty or repeated"));
                }
                open.insert(id);
            }
        }
        open.iter().next().map_or(Ok(()), |id| Err(format!("the call {id} has no result")))
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn content(message: &Value) -> String {
    match &message["content"] {
        Value::String(text) => text.clone(),
        parts => list(parts).iter().filter_map(|part| part["text"].as_str()).collect::<Vec<_>>().join("\n"),
    }
}
