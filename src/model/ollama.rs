//! Settles the window of a model in Ollama, whose Chat Completions endpoint silently drops what does not fit.

use serde_json::{Value, json};

use super::error::Fault;
use super::transport::Http;

/// Room for real work, in memory that most machines have. Ollama's own default is often 4,096.
const USUAL_WINDOW: u64 = 32_768;

/// The window to ask for. `None` if the server is a gateway that does not pass on Ollama's own API.
pub async fn window(http: &Http, model: &str, configured: Option<u64>) -> Result<Option<u64>, Fault> {
    match http.at_ollama("show").ask(&json!({"model": model})).await {
        Ok(shown) => Ok(shown.get("details").or(shown.get("model_info")).map(|_| choose(&shown, configured))),
        Err(Fault::Refused(refusal)) if !matches!(refusal.status, Some(408 | 429 | 502..)) => Ok(None),
        Err(Fault::Broken(_)) => Ok(None),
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
