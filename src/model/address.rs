//! Where a model's requests go, and with which credentials.

use std::net::Ipv6Addr;

use http::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use serde_json::{Map, Value};
use url::Url;

use crate::config::{ModelConfig, Template};
use crate::types::problem::Problem;
use crate::types::provider::Provider;

/// Shorter values are too likely to be ordinary words to be hidden in messages.
const SHORTEST_SECRET: usize = 4;

/// A `model_config` with the environment read into it.
pub struct Address {
    pub model: String,
    /// The URL that requests are posted to.
    pub url: Url,
    pub headers: HeaderMap,
    pub extra: Map<String, Value>,
    pub key_variable: Option<String>,
    /// Longest first, so that hiding one never leaves part of another.
    secrets: Vec<String>,
}

impl Address {
    pub fn of(config: &ModelConfig) -> Result<Self, Problem> {
        let url = request_url(config)?;
        let mut secrets: Vec<String> = url.query_pairs().map(|(_, value)| value.into_owned()).collect();
        secrets.extend(url.password().map(str::to_owned));

        let mut headers = HeaderMap::new();
        for (name, variable) in key_headers(config) {
            let key = Template(format!("${{{variable}}}")).expand()?.trim().to_owned();
            let value = if name == AUTHORIZATION { format!("Bearer {key}") } else { key.clone() };
            headers.insert(name, secret_header(&value, variable)?);
            secrets.push(key);
        }
        for (name, value) in &config.headers {
            let invalid = |_| Problem::new(format!("{name:?} is not a header's name")).fix("correct it in `headers`");
            let value = value.expand()?;
            let header = secret_header(value.trim(), &format!("the header {name}"))?;
            headers.insert(HeaderName::try_from(name).map_err(invalid)?, header);
            secrets.extend(value.split_whitespace().last().map(str::to_owned));
        }

        let mut extra = config.extra.clone();
        extra.values_mut().try_for_each(|value| expand_strings(value, &mut secrets))?;

        secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Ok(Self { model: config.model.clone(), url, headers, extra, key_variable: config.api_key_env.clone(), secrets })
    }

    /// How messages name the endpoint. The rest of a URL may hold a secret.
    pub fn host(&self) -> &str {
        &self.url[url::Position::BeforeHost..url::Position::AfterPort]
    }

    /// Servers echo what they were sent, so their words pass through this before anyone sees them.
    pub fn hide_secrets(&self, text: &str) -> String {
        self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[hidden]"))
    }
}

/// The headers that carry keys, each with the variable that holds its key.
fn key_headers(config: &ModelConfig) -> Vec<(HeaderName, &str)> {
    let Some(variable) = config.api_key_env.as_deref() else { return Vec::new() };
    match config.provider {
        Provider::Anthropic => anthropic_key_headers(config, variable),
        Provider::Gemini => vec![(HeaderName::from_static("x-goog-api-key"), variable)],
        Provider::Azure => vec![(HeaderName::from_static("api-key"), variable)],
        _ => vec![(AUTHORIZATION, variable)],
    }
}

fn anthropic_key_headers<'a>(config: &ModelConfig, variable: &'a str) -> Vec<(HeaderName, &'a str)> {
    let key = (HeaderName::from_static("x-api-key"), variable);
    let token = (AUTHORIZATION, Provider::ANTHROPIC_TOKEN);
    let is_usual_endpoint = config.base_url.as_ref().is_none_or(|url| url.0 == Provider::ANTHROPIC_GATEWAY);
    let has_token = std::env::var(Provider::ANTHROPIC_TOKEN).is_ok_and(|token| !token.trim().is_empty());
    match variable {
        Provider::ANTHROPIC_TOKEN if is_usual_endpoint => vec![token],
        // A server that the team file names may read either header.
        Provider::ANTHROPIC_TOKEN => vec![key, token],
        // Anthropic's clients send both, for a gateway that has a login of its own.
        "ANTHROPIC_API_KEY" if is_usual_endpoint && has_token => vec![key, token],
        _ => vec![key],
    }
}

fn secret_header(value: &str, source: &str) -> Result<HeaderValue, Problem> {
    let mut value = HeaderValue::from_str(value).map_err(|_| {
        Problem::new(format!("{source} holds a character that HTTP cannot send")).fix("look for a stray line break")
    })?;
    value.set_sensitive(true);
    Ok(value)
}

fn expand_strings(value: &mut Value, secrets: &mut Vec<String>) -> Result<(), Problem> {
    match value {
        Value::String(text) if text.contains("${") => {
            *text = Template(std::mem::take(text)).expand()?;
            secrets.push(text.clone());
            Ok(())
        }
        Value::Array(items) => items.iter_mut().try_for_each(|item| expand_strings(item, secrets)),
        Value::Object(fields) => fields.values_mut().try_for_each(|field| expand_strings(field, secrets)),
        _ => Ok(()),
    }
}

fn base_url(config: &ModelConfig) -> Result<Url, Problem> {
    let base = match (&config.base_url, config.provider) {
        (Some(template), _) => template.expand()?,
        (None, Provider::Openai) => "https://api.openai.com".into(),
        (None, Provider::Anthropic) => "https://api.anthropic.com".into(),
        (None, Provider::Gemini) => "https://generativelanguage.googleapis.com".into(),
        (None, Provider::Openrouter) => "https://openrouter.ai/api/v1".into(),
        (None, Provider::Ollama) => ollama_base(&std::env::var("OLLAMA_HOST").unwrap_or_default())?,
        (None, Provider::Azure | Provider::OpenaiCompatible) => String::new(),
    };
    Url::parse(base.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
        Problem::new(format!("the model {} has no http or https `base_url`", config.model))
            .fix("set `base_url` in its `model_config`, as in http://localhost:8080/v1")
    })
}

/// Reads `OLLAMA_HOST` as Ollama's own clients do. Its server reads it too, so it may be an address to listen on.
fn ollama_base(written: &str) -> Result<String, Problem> {
    let written = written.trim().trim_matches(['"', '\'']);
    let (scheme, rest) = written.split_once("://").map_or((None, written), |(scheme, rest)| (Some(scheme), rest));
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let (host, port) = match authority.rsplit_once(':') {
        _ if authority.parse::<Ipv6Addr>().is_ok() => (&*format!("[{authority}]"), None),
        Some((host, port)) if !port.ends_with(']') => (host, Some(port)),
        _ => (authority, None),
    };
    let host = if matches!(host, "" | "0.0.0.0" | "[::]") { "localhost" } else { host };
    let port = port.or(scheme.is_none().then_some("11434")).map(|port| format!(":{port}")).unwrap_or_default();
    let path = path.trim_end_matches('/').trim_end_matches("/v1");
    let base = format!("{}://{host}{port}{path}/v1", scheme.unwrap_or("http"));
    let invalid = || Problem::new("OLLAMA_HOST is not an address").fix("write it as HOST:PORT, or as a URL");
    Url::parse(&base).map(String::from).map_err(|_| invalid())
}

/// The URL to post to. The base may or may not include the API version, since providers' own clients differ on that.
fn request_url(config: &ModelConfig) -> Result<Url, Problem> {
    let mut url = base_url(config)?;
    let base = url.path().trim_end_matches('/');
    let path = match config.provider {
        Provider::Openai if base.is_empty() => "/v1/responses".to_owned(),
        Provider::Azure if matches!(base, "" | "/openai") => "/openai/v1/responses".to_owned(),
        Provider::Openai | Provider::Azure => format!("{base}/responses"),
        Provider::Anthropic => format!("{}/v1/messages", base.trim_end_matches("/v1")),
        Provider::Gemini => {
            let versioned = ["/v1", "/v1beta", "/v1alpha"].iter().any(|version| base.ends_with(version));
            let version = if versioned { "" } else { "/v1beta" };
            format!("{base}{version}/models/{}:streamGenerateContent", config.model.trim_start_matches("models/"))
        }
        Provider::Ollama if base.is_empty() => "/v1/chat/completions".to_owned(),
        Provider::Ollama | Provider::Openrouter | Provider::OpenaiCompatible => {
            format!("{}/chat/completions", base.trim_end_matches("/chat/completions"))
        }
    };
    url.set_path(&path);
    if config.provider == Provider::Gemini {
        url.query_pairs_mut().append_pair("alt", "sse");
    }
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::ollama_base;

    #[test]
    fn ollama_host_is_read_as_ollama_reads_it() {
        for (written, base) in [
            ("", "http://localhost:11434/v1"),
            (" \"0.0.0.0\" ", "http://localhost:11434/v1"),
            (":8000", "http://localhost:8000/v1"),
            ("gpu.example", "http://gpu.example:11434/v1"),
            ("http://gpu.example", "http://gpu.example/v1"),
            ("https://gpu.example:8443/ollama/", "https://gpu.example:8443/ollama/v1"),
            ("::1", "http://[::1]:11434/v1"),
            ("[::1]", "http://[::1]:11434/v1"),
            ("[::1]:80", "http://[::1]/v1"),
        ] {
            assert_eq!(ollama_base(written).unwrap(), base);
        }
        assert!(ollama_base("host:port").is_err());
    }
}
