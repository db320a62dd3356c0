//! Classifies a server's error responses.

use std::time::{Duration, SystemTime};

use http::{HeaderMap, StatusCode};
use humantime::parse_duration;
use serde_json::Value;

/// How servers say that a request does not fit the model's window.
const OVERFLOW: [&str; 30] = [
    "context_length_exceeded",              // OpenAI, Azure, Groq
    "exceeds the context window",           // OpenAI
    "request too large",                    // OpenAI, for more tokens than a whole minute allows
    "prompt is too long",                   // Anthropic
    "exceed context limit",                 // Anthropic, counting max_tokens
    "exceeds the maximum number of tokens", // Gemini
    "maximum context length",               // OpenRouter, vLLM, DeepSeek, Mistral
    "maximum model length",                 // vLLM
    "exceed_context_size",                  // llama.cpp
    "exceeds the available context size",   // llama.cpp, behind a gateway that drops the code
    "context size has been exceeded",       // llama.cpp, while it writes
    "than the context length",              // LM Studio
    "with context length of only",          // LM Studio
    "cannot truncate prompt",               // LM Studio
    "exceeds the context length",           // Ollama
    "prompt too long",                      // Ollama's cloud
    "maximum prompt length",                // xAI
    "input is too long",                    // Bedrock
    "exceed the configured limit",          // OpenAI
    "reduce the length of the messages",    // Cerebras, Groq
    "than the model's context length",      // SGLang, Together
    "exceeds the maximum allowed length",   // SGLang
    "`inputs` tokens + `max_new_tokens`",   // TGI
    "`inputs` must have less than",         // TGI
    "exceeded model token limit",           // Moonshot
    "context window exceeds limit",         // MiniMax
    "contextwindowexceedederror",           // LiteLLM
    "range of input length should be",      // Alibaba
    "prompt token count of",                // GitHub Copilot
    "model_context_window_exceeded",        // Z.ai
];

/// How servers say that the account is out of credit, often with the status of a rate limit.
const EMPTY_ACCOUNT: [&str; 6] = [
    "credits are depleted",
    "insufficient_quota",
    "credit_balance",
    "credit balance",
    "billing_error",
    "insufficient balance",
];

/// How servers say that a cap on spending has been reached, which neither a retry nor more credit lifts.
const SPENDING_CAP: [&str; 10] = [
    "perday",                            // Gemini, in the id of a daily quota
    "spending cap",                      // Gemini
    "limit: 0,",                         // Gemini, for a model that the plan lacks
    "spend_limit",                       // OpenAI; Anthropic, for the cap of a tier
    "organization_usage_limit_exceeded", // OpenAI
    "billing_hard_limit",                // OpenAI
    "api usage limits",                  // Anthropic, for a cap that its customer set
    "openrouter_key_limit",
    "openrouter_workspace_budget",
    "openrouter_guardrail_budget",
];

/// How Ollama says that a model and its window do not fit in memory.
const NO_MEMORY: [&str; 4] =
    ["requires more system memory", "memory layout cannot be allocated", "cudamalloc failed", "unable to allocate"];

/// The HTTP status for each error name. An error inside a stream has a name but no status.
const NAMED: [(&str, u16); 13] = [
    ("rate_limit", 429),
    ("too_many_requests", 429),
    ("resource_exhausted", 429),
    ("overloaded", 529),
    ("authentication", 401),
    ("invalid_api_key", 401),
    ("permission", 403),
    ("not_found", 404),
    ("request_too_large", 413),
    ("invalid_", 400),
    ("_policy", 400),
    ("content_filter", 400),
    ("data_residency", 400),
];

#[derive(Clone, Debug)]
pub struct Refusal {
    pub status: Option<u16>,
    /// The server's own words.
    pub message: String,
    /// The server's codes for the error, in lower case.
    codes: String,
    /// A filter, a guardrail or the model objected to the content. OpenRouter reports that as 403, like a bad key.
    flagged: bool,
    pub retry_after: Option<Duration>,
    /// The header `x-should-retry`, which overrules the status.
    pub should_retry: Option<bool>,
    /// It came inside a reply that had begun.
    pub mid_reply: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    Overflow,
    EmptyAccount,
    SpendingCap,
    /// Ollama cannot load the model with the window that it was asked for.
    OutOfMemory,
    BadKey,
    NotFound,
    Redirect,
    SlowDown,
    ServerTrouble,
    BadRequest,
}

impl Refusal {
    pub fn of_response(status: StatusCode, headers: &HeaderMap, body: &str) -> Self {
        let refusal = Self::of_event(body);
        let retry_after = retry_after(headers).or(refusal.retry_after);
        let should_retry = headers.get("x-should-retry").and_then(|value| value.to_str().ok()?.parse().ok());
        Self { status: Some(status.as_u16()), retry_after, should_retry, mid_reply: false, ..refusal }
    }

    pub fn of_event(body: &str) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let error = ["/error", "/response/error", "/0/error"].iter().find_map(|at| json.pointer(at)).unwrap_or(&json);
        let mut message = [&error["message"], error, &json["message"], &json["detail"]]
            .into_iter()
            .find_map(Value::as_str)
            .unwrap_or(body.trim())
            .to_owned();
        let metadata = &error["metadata"];
        let flagged = matches!(metadata["error_type"].as_str(), Some("content_policy_violation" | "refusal"))
            || ["flagged_input", "patterns"].iter().any(|field| metadata.get(field).is_some());
        // OpenRouter's own message only says that the provider behind it failed.
        if let Some(upstream) = metadata["raw"].as_str() {
            message = format!("{message}: {upstream}");
        }

        let details = error["details"].as_array().map_or(&[][..], Vec::as_slice);
        let finer = [&error["details"]["error_code"], &metadata["error_type"], &metadata["limit_source"]];
        let codes = [&error["code"], &error["type"], &error["status"]].into_iter().chain(finer);
        let quotas = details.iter().filter_map(|detail| detail["violations"].as_array()).flatten();
        let codes = codes.chain(details.iter().map(|detail| &detail["reason"]));
        let codes = codes.chain(quotas.map(|quota| &quota["quotaId"])).filter_map(Value::as_str);
        let codes = codes.collect::<Vec<_>>().join(" ").to_lowercase();
        let number = error["code"].as_u64().filter(|code| (400..600).contains(code)).map(|code| code as u16);
        let named = || NAMED.iter().find(|(name, _)| codes.contains(name)).map(|(_, status)| *status);
        // Gemini puts the delay in the body, and an error inside a stream has no headers.
        let retry_after = details.iter().find_map(|detail| parse_duration(detail["retryDelay"].as_str()?).ok());
        let retry_after = retry_after.or_else(|| delay_in_words(&message));
        Self {
            status: number.or_else(named),
            message,
            codes,
            flagged,
            retry_after,
            should_retry: None,
            mid_reply: true,
        }
    }

    pub fn meaning(&self) -> Meaning {
        let words = format!("{} {}", self.codes, self.message.to_lowercase());
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
        match self.status {
            Some(300..=399) => Meaning::Redirect,
            // OpenRouter holds credit for each open request, and gives it back as they end.
            Some(402) if says(&["openrouter_in_flight_budget"]) && self.retry_after.is_some() => Meaning::SlowDown,
            Some(403) if self.flagged => Meaning::BadRequest,
            _ if says(&SPENDING_CAP) => Meaning::SpendingCap,
            _ if says(&EMPTY_ACCOUNT) => Meaning::EmptyAccount,
            _ if says(&OVERFLOW) => Meaning::Overflow,
            _ if says(&NO_MEMORY) || says(&["runner"]) && says(&["out of memory"]) => Meaning::OutOfMemory,
            _ if says(&["api_key_invalid"]) => Meaning::BadKey,
            _ if says(&["model_not_found", "not a valid model id"]) => Meaning::NotFound,
            Some(401 | 403) => Meaning::BadKey,
            Some(402) => Meaning::EmptyAccount,
            Some(404) => Meaning::NotFound,
            Some(413) => Meaning::Overflow,
            Some(429 | 529) => Meaning::SlowDown,
            Some(408 | 409 | 425 | 500..) | None => Meaning::ServerTrouble,
            Some(_) => Meaning::BadRequest,
        }
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let precise = header("retry-after-ms").and_then(seconds).map(|millis| millis / 1000);
    let until =
        |date| Some(httpdate::parse_http_date(date).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
    precise.or_else(|| header("retry-after").and_then(|after| seconds(after).or_else(|| until(after))))
}

/// "Please try again in 1.898s.", "Please retry after 35 seconds."
fn delay_in_words(message: &str) -> Option<Duration> {
    let message = message.to_lowercase();
    let (_, rest) = ["try again in ", "retry in ", "retry after "].iter().find_map(|lead| message.split_once(lead))?;
    let words: Vec<&str> = rest.split_whitespace().take(2).map(|word| word.trim_end_matches(['.', ','])).collect();
    parse_duration(words.first()?).or_else(|_| parse_duration(&words.concat())).ok()
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.trim().parse().ok()?).ok()
}
