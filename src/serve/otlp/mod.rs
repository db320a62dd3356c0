//! Sends a family's spans to an OpenTelemetry collector, as protobuf over HTTP.

mod sampling;
mod variables;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span};
use prost::Message;

use self::sampling::Parent;
use self::variables::{is_one_of, pairs, setting, variable};
use crate::model::Clients;
use crate::types::event::Entry;
use crate::ui::note;
use crate::view::trace::{attribute, spans};

/// Far below the standard's ten seconds, because a person is waiting for the process to exit.
const TIMEOUT: Duration = Duration::from_millis(1500);
const SPANS_PER_REQUEST: usize = 512;

/// Exports a family's spans if an endpoint is set; otherwise `entries` is not called. A failure is only a warning.
pub async fn export_spans(entries: impl FnOnce() -> Result<Vec<Entry>>) {
    let general = || Some(format!("{}/v1/traces", variable("OTEL_EXPORTER_OTLP_ENDPOINT")?.trim_end_matches('/')));
    let Some(url) = variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").or_else(general) else { return };
    let is_chosen = |exporters: String| exporters.split(',').any(|it| it.trim().eq_ignore_ascii_case("otlp"));
    if is_one_of("OTEL_SDK_DISABLED", &["true"]) || !variable("OTEL_TRACES_EXPORTER").is_none_or(is_chosen) {
        return;
    }
    let with_text =
        is_one_of("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", &["true", "span_only", "span_and_event"]);
    let export = async {
        let mut spans = spans(&entries()?, with_text);
        let parent = Parent::from_environment();
        if let Some(parent) = &parent {
            spans.iter_mut().for_each(|span| parent.adopt(span));
        }
        match spans.first() {
            Some(span) if sampling::keeps(&span.trace_id, parent.as_ref()) => send(&url, &spans).await,
            _ => Ok(()),
        }
    };
    if let Err(error) = export.await {
        note(&format!("warning: the trace was not sent to the OpenTelemetry collector: {error:#}"));
    }
}

async fn send(url: &str, spans: &[Span]) -> Result<()> {
    ensure!(
        setting("PROTOCOL").is_none_or(|it| it != "grpc"),
        "omni speaks http/protobuf (usually port 4318), not grpc"
    );
    let timeout = setting("TIMEOUT").and_then(|millis| millis.parse().ok()).map_or(TIMEOUT, Duration::from_millis);
    let client = Clients::default().for_url(&url.parse().context("the endpoint is no URL")?)?;
    for batch in spans.chunks(SPANS_PER_REQUEST) {
        let mut request = client.post(url).timeout(timeout).header("content-type", "application/x-protobuf");
        for (name, value) in pairs(setting("HEADERS")) {
            request = request.header(name, value);
        }
        let sent = request.body(envelope(batch).encode_to_vec()).send().await;
        let status = sent.map_err(reqwest::Error::without_url).context("check OTEL_EXPORTER_OTLP_ENDPOINT")?.status();
        ensure!(status.is_success(), "it answered {status}");
    }
    Ok(())
}

fn envelope(spans: &[Span]) -> ExportTraceServiceRequest {
    let mut attributes = indexmap::IndexMap::from([("service.name".to_owned(), "omni".to_owned())]);
    attributes.extend(pairs(variable("OTEL_RESOURCE_ATTRIBUTES")));
    attributes.extend(variable("OTEL_SERVICE_NAME").map(|name| ("service.name".to_owned(), name)));
    let attributes = attributes.iter().map(|(key, value)| attribute(key, value)).collect();
    let scope =
        InstrumentationScope { name: "omni".into(), version: env!("CARGO_PKG_VERSION").into(), ..Default::default() };
    let resource_spans = ResourceSpans {
        resource: Some(Resource { attributes, ..Default::default() }),
        scope_spans: vec![ScopeSpans { scope: Some(scope), spans: spans.to_vec(), ..Default::default() }],
        ..Default::default()
    };
    ExportTraceServiceRequest { resource_spans: vec![resource_spans] }
}
