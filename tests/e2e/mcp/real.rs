use std::net::{TcpListener, TcpStream};

use super::*;

fn use_everything(server: &str) {
    let caller = Caller::new(&team(server, ""));
    caller.expect([
        (("s__echo", json!({"message": "héllo"})), "Echo: héllo"),
        (("s__get-sum", json!({"a": 2, "b": 40})), "42"),
        (("s__get-sum", json!({"a": "two"})), "nvalid"),
        (("s__get-tiny-image", json!({})), "[an image (image/png), not shown]"),
    ]);
    assert_eq!(caller.outcomes(), ["success", "success", "error", "success"]);
}

#[test]
#[ignore = "needs mcp-server-everything"]
fn server_everything_works_over_stdio() {
    use_everything("{command: mcp-server-everything, args: [stdio]}");
}

#[test]
#[ignore = "needs mcp-server-everything"]
fn server_everything_works_over_streamable_http() {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let host = Project::bare();
    let server = host.program("mcp-server-everything").args(["streamableHttp"]);
    let _running = server.env("PORT", address.port().to_string()).spawn();
    wait_until("the server listens", || TcpStream::connect(address).is_ok());
    use_everything(&format!("{{url: 'http://{address}/mcp'}}"));
}

#[test]
#[ignore = "needs mcp-server-time"]
fn server_time_converts_a_time() {
    let caller = Caller::new(&team("{command: mcp-server-time, args: [--local-timezone, UTC]}", ""));
    let convert =
        |zone| ("s__convert_time", json!({"source_timezone": "UTC", "time": "12:00", "target_timezone": zone}));
    caller.expect([(convert("Asia/Tokyo"), "T21:00:00+09:00"), (convert("Nowhere/Land"), "Invalid timezone")]);
    assert_eq!(caller.outcomes(), ["success", "error"]);
}
