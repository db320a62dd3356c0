//! A real model behind a real server.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use super::*;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/local-model");

struct Llama(Child);

impl Drop for Llama {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

fn is_healthy(port: u16) -> bool {
    let mut answer = String::new();
    let asked = TcpStream::connect(("127.0.0.1", port)).and_then(|mut stream| {
        stream.write_all(b"GET /health HTTP/1.0\r\n\r\n")?;
        stream.read_to_string(&mut answer)
    });
    asked.is_ok() && answer.contains(" 200 ")
}

#[test]
#[ignore = "needs llama.cpp"]
fn a_delegation_completes_on_all_three_endpoints() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut serve = std::process::Command::new(format!("{FOLDER}/serve.sh"));
    let _llama =
        Llama(serve.env("PORT", port.to_string()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    wait_until("llama.cpp is ready", || is_healthy(port));

    let team = std::fs::read_to_string(format!("{FOLDER}/agents.yaml")).unwrap();
    for provider in ["openai-compatible", "openai", "anthropic"] {
        let project = Project::bare();
        let mut team = team.replace("openai-compatible", provider);
        if provider == "anthropic" {
            // That endpoint has no way to ask for one call at a time, and a model this small never stops by itself.
            team = team.replace("parallel_tool_calls: false", r#"stop_sequences: [",\n", "</tool_call>"]"#);
        }
        project.write("team.yaml", team);
        let run = ["run", "--team", "team.yaml", "--approvals", "approve", "--json", "What is the capital of France?"];
        let report = project.command(&run).env("PORT", port.to_string()).deadline(DEADLINE * 3).run().exits(0).json();
        assert!(report["children"]["total"] != 0 && report["children"]["failed"] == 0, "{provider}: {report:#}");
        assert!(!report["response"].text().is_empty() && tokens(&report)[2] > 0, "{provider}: {report:#}");
    }
}
