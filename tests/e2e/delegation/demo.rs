//! `scripts/local-demo.sh`.

use std::process::{Command, Stdio};
use std::time::Duration;

use crate::support::*;

const DEMO: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/local-demo.sh");

#[test]
#[ignore = "needs llama.cpp"]
fn the_demo_delegates_on_a_real_model_and_stops_its_server() {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut demo = Command::new(DEMO);
    demo.env("OMNI", env!("CARGO_BIN_EXE_omni")).env("PORT", port.to_string()).stdin(Stdio::null());
    let output = demo.output().unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout);
    let stderr = String::from_utf8_lossy(&output.stderr);

    assert!(output.status.success(), "{stdout}\n{stderr}");
    assert_has(&stdout, "Lisbon");
    assert_has(&stdout, "delegate_researcher");
    assert!(std::net::TcpStream::connect_timeout(&([127, 0, 0, 1], port).into(), Duration::from_secs(1)).is_err());
}

#[test]
fn the_demo_says_what_to_install() {
    let project = Project::bare();
    let only_basics = "mkdir bin; for name in bash dirname mkdir; do ln -s \"$(command -v $name)\" bin; done";
    project.program("sh").args(["-c", only_basics]).run().exits(0);

    project.program(DEMO).env("PATH", project.path("bin")).run().exits(2).says("llama-server").says("micromamba");
}
