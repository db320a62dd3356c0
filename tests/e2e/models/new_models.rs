//! Models that are newer than the built-in catalog.

use super::*;

/// The request for a model, under a budget so that it carries a bound, and the run's trace.
fn asked(provider: &str, model: &str, effort: &str) -> (Request, Value) {
    let server = Server::start(plain_answer);
    let project =
        solo(&server, &format!("provider: {provider}, model: '{model}'"), &format!("reasoning_effort: {effort}"));
    project.omni(&["run", "--budget", "model_tokens=9000000", "Go"]).exits(0);
    (server.last(), project.trace("last").family[0].take())
}

#[test]
fn a_new_model_is_asked_like_the_newest_of_its_family_and_has_no_price() {
    for (provider, new, relative, effort) in [
        ("anthropic", "claude-sonnet-9", "claude-sonnet-5-5", "none"),
        ("anthropic", "claude-opus-6-1-20280101", "claude-opus-5-5", "none"),
        ("anthropic", "claude-haiku-6", "claude-sonnet-5-5", "high"),
        ("openai", "gpt-7", "gpt-6.1-sol", "minimal"),
        ("openai", "gpt-5.9-mini", "gpt-5.4-mini", "max"),
        ("openai", "o5-mini", "o4-mini", "max"),
        ("gemini", "gemini-4-flash", "gemini-3.8-flash", "minimal"),
        ("gemini", "gemini-4-pro-preview", "gemini-3.1-pro-preview", "none"),
        ("openrouter", "openai/gpt-7-sol:nitro", "openai/gpt-6.1-sol", "minimal"),
    ] {
        let (request, run) = asked(provider, new, effort);
        let (known_request, known_run) = asked(provider, relative, effort);
        let renamed = |text: &str| text.replace(relative, new);
        assert_eq!(request.path, renamed(&known_request.path));
        assert_eq!(request.body.to_string(), renamed(&known_request.body.to_string()));
        assert_eq!(run["reasoning_effort"], known_run["reasoning_effort"], "{new}");
        assert_eq!(run["usage"]["cost_usd"], Value::Null, "{new}");
    }
}

#[test]
fn an_old_or_unrelated_model_keeps_a_cautious_bound() {
    for model in ["gpt-35-turbo", "gpt-4o-search-preview", "gpt-oss-20b", "gpt-7-chat-latest", "ours"] {
        assert_eq!(asked("azure", model, "low").0.body["max_output_tokens"], 8192, "{model}");
    }
}
