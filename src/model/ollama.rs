//! Chooses the window and the settings for Ollama's own API. omni prefers that API, because Ollama's Chat Completions
//! endpoint silently drops what does not fit.

use serde_json::{Map, Value, json};

use super::error::Fault;
use super::transport::Http;

/// Room for real work, in memory that most machines have. Ollama's own default is often 4,096.
const USUAL_WINDOW: u64 = 32_768;

/// The window to ask for. `None` if the server is a gateway that does not pass on Ollama's own API.
pub async fn window(http: &Http, model: &str, configured: Option<u64>) -> Result<Option<u64>, Fault> {
    match http.at_ollama("show").ask(&json!({"model": model})).await {
        Ok(shown) => Ok(shown.get("details").or(shown.get("model_info")).map(|_| choose(&shown, configured))),
        Err(Fault::Refused(refusal)) if matches!(refusal.status, Some(404 | 405 | 501)) => Ok(None),
        Err(fault) => Err(fault),
    }
}

fn choose(shown: &Value, configured: Option<u64>) -> u64 {
    let mut facts = shown["model_info"].as_object().into_iter().flatten();
    let is_length = |key: &str| key.split_once('.').is_some_and(|(_architecture, fact)| fact == "context_length");
    let longest = facts.find_map(|(key, value)| value.as_u64().filter(|tokens| is_length(key) && *tokens > 0));

    let mut parameters = shown["parameters"].as_str().unwrap_or_default().lines();
    let in_modelfile = parameters.find_map(|line| line.strip_prefix("num_ctx")?.trim().parse().ok());
    // A model in Ollama's cloud takes none of this machine's memory.
    let in_cloud = longest.filter(|_| shown["remote_host"].is_string());

    let wanted = configured.or(in_modelfile).or(in_cloud).unwrap_or(USUAL_WINDOW);
    wanted.min(longest.unwrap_or(u64::MAX))
}

/// The window that `extra` sets in Ollama's own terms.
pub fn window_in(extra: &Map<String, Value>) -> Option<u64> {
    let tokens = extra.get("options").and_then(|options| options.get("num_ctx")).or(extra.get("num_ctx"))?;
    tokens.as_u64().or_else(|| tokens.as_str()?.parse().ok()).filter(|tokens| *tokens > 0)
}

/// The fields to merge into each request. Chat Completions keys in `extra` are translated, as this API would ignore
/// them.
pub fn fields(extra: &Map<String, Value>, window: u64) -> Map<String, Value> {
    let mut fields = Map::new();
    fields.insert("truncate".into(), false.into());
    fields.insert("shift".into(), false.into());
    for (key, value) in extra {
        match translated(key, value) {
            Some((own_key, value)) => _ = fields.entry(own_key).or_insert(value),
            None => _ = fields.insert(key.clone(), value.clone()),
        }
    }
    // rig merges this into `options`.
    fields.insert("num_ctx".into(), window.into());
    fields
}

fn translated(key: &str, value: &Value) -> Option<(&'static str, Value)> {
    Some(match (key, value.as_str().or(value["type"].as_str())) {
        ("max_tokens" | "max_completion_tokens", _) => ("num_predict", value.clone()),
        ("response_format", Some("json_object")) => ("format", "json".into()),
        ("response_format", Some("json_schema")) => ("format", value["json_schema"]["schema"].clone()),
        ("reasoning_effort", Some("none")) => ("think", false.into()),
        ("reasoning_effort", Some("minimal")) => ("think", "low".into()),
        ("reasoning_effort", Some("xhigh")) => ("think", "high".into()),
        ("reasoning_effort", _) => ("think", value.clone()),
        _ => return None,
    })
}
