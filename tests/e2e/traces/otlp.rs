use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value::Value as Any;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;

use super::audit;
use crate::support::*;

fn collector() -> Server {
    Server::start(|_| Reply::status(200, ""))
}

fn exporting(project: &Project, collector: &Server, args: &[&str]) -> Command {
    project.command(args).env("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url.trim_end_matches("/v1"))
}

fn received(collector: &Server) -> Vec<Span> {
    let decode = |request: Request| ExportTraceServiceRequest::decode(&request.bytes[..]).unwrap().resource_spans;
    collector.requests().into_iter().flat_map(decode).flat_map(|it| it.scope_spans).flat_map(|it| it.spans).collect()
}

fn attribute(span: &Span, key: &str) -> Option<Any> {
    span.attributes.iter().find(|attribute| attribute.key == key)?.value.clone()?.value
}

#[test]
fn spans_form_one_tree_without_text_and_a_resume_repeats_none() {
    let ((project, _server), collector) = (audit(), collector());
    let run = exporting(&project, &collector, &["run", "Audit the private things"]);
    run.env("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Basic%20a+b==, x-team=red").run().exits(3);
    let request = collector.last();
    assert_eq!((request.path.as_str(), request.header("content-type")), ("/v1/traces", Some("application/x-protobuf")));
    assert_eq!((request.header("authorization"), request.header("x-team")), (Some("Basic a+b=="), Some("red")));
    assert_lacks(String::from_utf8_lossy(&request.bytes), "private");
    exporting(&project, &collector, &["approve", "last", "--resume"]).run().exits(0);

    let spans = received(&collector);
    let named = |name: &str| spans.iter().filter(|span| span.name == name).collect::<Vec<_>>();
    let parent = |span: &Span| spans.iter().find(|it| it.span_id == span.parent_span_id).map(|it| it.name.as_str());
    let names = ["invoke_agent lead", "chat big", "execute_tool spawn_subagents", "execute_tool delete_file"];
    assert_eq!(names.map(|name| named(name).len()), [2, 3, 1, 1]);
    assert!(spans.iter().all(|span| span.trace_id == spans[0].trace_id && span.trace_id.len() == 16));
    assert!(spans.iter().all(|span| parent(span).is_some() != (span.name == "invoke_agent lead")));
    let lazy = named("invoke_agent subagent_lazy")[0];
    assert_eq!(parent(lazy), Some("execute_tool spawn_subagents"));
    assert_eq!(attribute(lazy, "error.type"), Some(Any::StringValue("missing_output".into())));
    assert_eq!(attribute(lazy, "gen_ai.provider.name"), Some(Any::StringValue("openai_compatible".into())));
    assert_eq!(attribute(named("chat big")[0], "gen_ai.usage.input_tokens"), Some(Any::IntValue(100)));
}

#[test]
fn text_is_sent_when_asked_for() {
    let ((project, _server), collector) = (audit(), collector());
    let run = exporting(&project, &collector, &["run", "Audit it"]);
    run.env("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true").run().exits(3);
    let spans = received(&collector);
    let write = spans.iter().find(|span| span.name == "execute_tool write_file").unwrap();
    assert_has(format!("{:?}", attribute(write, "gen_ai.tool.call.arguments")), "a private finding");
}

#[test]
fn a_collector_that_refuses_or_hangs_does_not_fail_the_run() {
    for reply in [Reply::status(503, ""), Reply::hang()] {
        let ((project, _server), collector) = (audit(), Server::start(move |_| reply.clone()));
        let output = exporting(&project, &collector, &["run", "--approvals", "approve", "Audit it"]).run();
        assert_eq!(output.exits(0).says("was not sent").stdout, "Audited.\n");
    }
}
