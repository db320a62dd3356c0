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
    let (project, _server) = audit();
    let collector = collector();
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
    for (setting, is_sent) in [("true", true), ("SPAN_ONLY", true), ("span_and_event", true), ("EVENT_ONLY", false)] {
        let spans = exported(&[("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", setting)]);
        let write = spans.iter().find(|span| span.name == "execute_tool write_file").unwrap();
        let arguments = format!("{:?}", attribute(write, "gen_ai.tool.call.arguments"));
        assert_eq!(arguments.contains("a private finding"), is_sent, "{setting}");
    }
}

/// The spans of a short run with these variables.
fn exported(variables: &[(&str, &str)]) -> Vec<Span> {
    let server = Server::steps([Reply::write("notes", "a private finding"), Reply::text("Done")]);
    let project = Project::new(&server, SOLO);
    let collector = collector();
    let run = exporting(&project, &collector, &["run", "Go"]);
    variables.iter().fold(run, |run, (name, value)| run.env(name, value)).run().exits(0);
    received(&collector)
}

const SAMPLED: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
const UNSAMPLED: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-00";

#[test]
fn a_family_joins_the_trace_of_whatever_started_it() {
    let parent = 0xb7ad_6b71_6920_3331_u64.to_be_bytes();
    let trace = 0x0af7_6519_16cd_43dd_8448_eb21_1c80_319c_u128.to_be_bytes();
    let spans = exported(&[("TRACEPARENT", SAMPLED), ("TRACESTATE", "ci=7")]);
    assert!(spans.iter().all(|span| span.trace_id == trace && span.trace_state == "ci=7"));
    let below: Vec<_> = spans.iter().filter(|span| span.parent_span_id == parent).collect();
    assert!(below.len() == 1 && below[0].name.starts_with("invoke_agent"), "{below:?}");

    for malformed in [&SAMPLED[..50], &SAMPLED.replace("b7ad6b7169203331", "0000000000000000")] {
        let spans = exported(&[("TRACEPARENT", malformed)]);
        assert!(spans[0].trace_id != trace && spans[0].parent_span_id.is_empty());
    }
}

#[test]
fn the_sampler_decides_whether_anything_is_sent() {
    // The low half of that trace's id is at 0.517 of its range.
    for (sampler, ratio, parent, is_sent) in [
        ("", "", UNSAMPLED, false),
        ("always_on", "", UNSAMPLED, true),
        ("always_off", "", SAMPLED, false),
        ("parentbased_always_off", "", "", false),
        ("parentbased_always_off", "", SAMPLED, true),
        ("traceidratio", "0.5", SAMPLED, false),
        ("traceidratio", "0.6", UNSAMPLED, true),
        ("parentbased_traceidratio", "0", "", false),
        ("parentbased_traceidratio", "0", SAMPLED, true),
    ] {
        let spans =
            exported(&[("OTEL_TRACES_SAMPLER", sampler), ("OTEL_TRACES_SAMPLER_ARG", ratio), ("TRACEPARENT", parent)]);
        assert_eq!(!spans.is_empty(), is_sent, "{sampler} {ratio} {parent}");
    }
    assert!(exported(&[("OTEL_TRACES_EXPORTER", "console")]).is_empty());
}

#[test]
fn a_collector_that_refuses_or_hangs_does_not_fail_the_run() {
    for reply in [Reply::status(503, ""), Reply::hang()] {
        let (project, _server) = audit();
        let collector = Server::start(move |_| reply.clone());
        let output = exporting(&project, &collector, &["run", "--approvals", "approve", "Audit it"]).run();
        assert_eq!(output.exits(0).says("was not sent").stdout, "Audited.\n");
    }
}
