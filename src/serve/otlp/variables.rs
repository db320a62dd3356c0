//! Reads OpenTelemetry's environment variables.

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn is_one_of(name: &str, values: &[&str]) -> bool {
    variable(name).is_some_and(|value| values.contains(&value.trim().to_lowercase().as_str()))
}

/// An exporter's setting. The one for traces wins over the general one.
pub fn setting(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}")).or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

/// Reads `key=value,key=value`, with percent-encoding.
pub fn pairs(list: Option<String>) -> Vec<(String, String)> {
    // This reuses the form decoder, so `+` and `&`, which are special in forms, must be escaped first.
    let form = list.unwrap_or_default().replace('+', "%2B").replace('&', "%26").replace(',', "&");
    let pairs = url::form_urlencoded::parse(form.as_bytes());
    pairs.map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned())).collect()
}
