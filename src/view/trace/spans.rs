//! The trace as OpenTelemetry spans, under the conventions for generative AI.

use opentelemetry_proto::tonic::common::v1::any_value::Value::{DoubleValue, IntValue, StringValue};
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue, any_value};
use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use opentelemetry_proto::tonic::trace::v1::{Span, Status as SpanStatus};
use serde_json::{Value, json};

use super::calls::{CallOutcome, CallView};
use crate::state::{FamilyState, Member, Status, Step};
use crate::types::event::{Entry, Event, Millis};
use crate::types::id::{CallId, Digest};
use crate::types::job::Job;
use crate::types::message::Outcome;
use crate::types::provider::Provider;
use crate::types::usage::Usage;
use crate::view::naming::Naming;

/// Builds the spans for everything since the last resume from a pause or an end, as earlier ones were already sent.
/// Tasks, replies, arguments and results are left out unless `with_text` is set.
pub fn spans(entries: &[Entry], with_text: bool) -> Vec<Span> {
    let Some(family) = FamilyState::fold(entries, None) else { return Vec::new() };
    let export = Export { family: &family, since: unsent_since(entries), with_text };
    let mut spans = Vec::new();
    for member in family.members().filter(|member| member.totals.last_at >= export.since) {
        spans.push(export.run(member));
        for step in member.state.all_steps() {
            spans.extend((step.replied_at >= export.since).then(|| export.chat(member, step)));
            spans.extend(CallView::all_of(&family, member, step).filter_map(|call| export.tool(member, &call)));
        }
    }
    spans
}

/// The time from which spans have not been sent. Only a pause or an end advances it, as a killed process sends nothing.
fn unsent_since(entries: &[Entry]) -> Millis {
    let mut since = 0;
    let mut at_rest = false;
    for entry in entries.iter().filter(|entry| entries.first().is_some_and(|root| root.run == entry.run)) {
        match entry.event {
            Event::Paused(_) | Event::Finished(_) => at_rest = true,
            Event::Driven { .. } if std::mem::take(&mut at_rest) => since = entry.at,
            _ => {}
        }
    }
    since
}

struct Export<'a> {
    family: &'a FamilyState,
    since: Millis,
    with_text: bool,
}

impl Export<'_> {
    /// A span's id. It includes `since`, so that a resumed run gets a new span in the family's one trace.
    fn id(&self, member: &Member, part: &str) -> Vec<u8> {
        Digest::of(format!("{} {} {part}", member.state.id, self.since).as_bytes()).to_bytes()[..8].to_vec()
    }

    fn span(&self, member: &Member, part: &str, (operation, subject): (&str, &str), time: (Millis, Millis)) -> Span {
        let start = time.0.max(self.since);
        Span {
            trace_id: self.family.root().state.id.bits().to_be_bytes().repeat(2),
            span_id: self.id(member, part),
            parent_span_id: self.id(member, "run"),
            name: format!("{operation} {subject}"),
            kind: SpanKind::Internal.into(),
            start_time_unix_nano: start * 1_000_000,
            end_time_unix_nano: time.1.max(start) * 1_000_000,
            attributes: vec![
                attribute("gen_ai.operation.name", operation),
                attribute("gen_ai.conversation.id", member.state.start.chat),
                attribute("omni.run.id", member.state.id),
            ],
            ..Span::default()
        }
    }

    fn run(&self, member: &Member) -> Span {
        let state = &member.state;
        let start = &member.state.start;
        let is_agent = matches!(start.request.job, Job::Agent { .. });
        let operation = if is_agent { "invoke_agent" } else { "invoke_workflow" };
        let mut span = self.span(member, "run", (operation, &start.name), (state.started_at, member.totals.last_at));
        span.parent_span_id = self.family.parent(member).map_or_else(Vec::new, |parent| {
            let ended = |call: &CallId| parent.state.call(*call).is_some_and(|call| call.finished_at.is_some());
            self.id(parent, &start.call.filter(ended).map_or("run".to_owned(), |call| call.to_string()))
        });
        span.attributes.extend(model(member));
        span.attributes.extend([
            attribute(if is_agent { "gen_ai.agent.name" } else { "gen_ai.workflow.name" }, &start.name),
            attribute("omni.run.status", member.status.name()),
        ]);
        span.attributes
            .extend(Naming::in_family(self.family, member).profile.map(|profile| attribute("omni.profile", profile)));
        if self.with_text {
            span.attributes.push(messages("input", "user", vec![text_part(&start.request.message)]));
            span.attributes
                .extend(member.state.response().map(|text| messages("output", "assistant", vec![text_part(text)])));
        }
        if member.status == Status::Failed {
            let reason = json!(member.state.failure().and_then(|failure| failure.reason));
            fail(&mut span, reason.as_str().unwrap_or("_OTHER"));
        }
        span
    }

    fn chat(&self, member: &Member, step: &Step) -> Span {
        let name = ("chat", member.state.model().unwrap_or_default());
        let mut span = self.span(member, &format!("step {}", step.number), name, (step.requested_at, step.replied_at));
        span.kind = SpanKind::Client.into();
        span.attributes.extend(model(member).into_iter().chain(usage(step.usage)));
        if self.with_text {
            let calls = step.reply.calls();
            let calls = calls.map(|call| json!({"type": "tool_call", "name": call.name, "arguments": call.arguments}));
            let text = Some(step.reply.text()).filter(|text| !text.is_empty()).map(|text| text_part(&text));
            span.attributes.push(messages("output", "assistant", text.into_iter().chain(calls).collect()));
        }
        span
    }

    fn tool(&self, member: &Member, call: &CallView<'_>) -> Option<Span> {
        let end = call.record.finished_at.filter(|end| *end >= self.since)?;
        let id = call.id.to_string();
        let name = &call.request.name;
        let mut span = self.span(member, &id, ("execute_tool", name), (call.record.started_at.unwrap_or(end), end));
        span.attributes.extend([attribute("gen_ai.tool.name", name), attribute("gen_ai.tool.call.id", id)]);
        if self.with_text {
            span.attributes.push(attribute("gen_ai.tool.call.arguments", call.arguments()));
            span.attributes.push(attribute("gen_ai.tool.call.result", &call.record.result.as_ref()?.text));
        }
        if call.outcome != CallOutcome::Ended(Outcome::Success) {
            fail(&mut span, call.outcome.name());
        }
        Some(span)
    }
}

pub fn attribute(key: &str, value: impl ToString) -> KeyValue {
    typed(key, StringValue(value.to_string()))
}

fn typed(key: &str, value: any_value::Value) -> KeyValue {
    KeyValue { key: key.to_owned(), value: Some(AnyValue { value: Some(value) }), ..KeyValue::default() }
}

fn model(member: &Member) -> Vec<KeyValue> {
    let Some(setup) = &member.state.setup else { return Vec::new() };
    let provider = match setup.provider {
        Provider::Openai => "openai",
        Provider::Anthropic => "anthropic",
        Provider::Gemini => "gcp.gemini",
        Provider::Azure => "azure.ai.openai",
        Provider::Openrouter => "openrouter",
        Provider::Ollama => "ollama",
        Provider::OpenaiCompatible => "openai_compatible",
    };
    vec![attribute("gen_ai.provider.name", provider), attribute("gen_ai.request.model", &setup.model)]
}

fn usage(usage: Usage) -> impl Iterator<Item = KeyValue> {
    let counts = [
        ("gen_ai.usage.input_tokens", usage.input_tokens),
        ("gen_ai.usage.output_tokens", usage.output_tokens),
        ("gen_ai.usage.cache_read.input_tokens", usage.cached_tokens),
    ];
    let counts = counts.map(|(key, count)| typed(key, IntValue(count.try_into().unwrap_or(i64::MAX))));
    counts.into_iter().chain(usage.cost_usd.map(|usd| typed("omni.cost_usd", DoubleValue(usd))))
}

fn text_part(text: &str) -> Value {
    json!({"type": "text", "content": text})
}

fn messages(direction: &str, role: &str, parts: Vec<Value>) -> KeyValue {
    let calls_tools = parts.iter().any(|part| part["type"] == "tool_call");
    let mut message = json!({"role": role, "parts": parts});
    if direction == "output" {
        message["finish_reason"] = if calls_tools { "tool_call" } else { "stop" }.into();
    }
    attribute(&format!("gen_ai.{direction}.messages"), json!([message]))
}

/// An error's own message may quote a model or a file, so only its kind is sent.
fn fail(span: &mut Span, kind: &str) {
    span.attributes.push(attribute("error.type", kind));
    span.status = Some(SpanStatus { code: StatusCode::Error.into(), message: kind.to_owned() });
}
