//! Keys, proxies, certificates and sockets.

use std::time::Duration;

use super::*;

#[test]
fn nothing_follows_a_redirect() {
    let elsewhere = Server::start(plain_answer);
    let server = in_turn([Reply::status(307, "").header("location", &format!("{}/messages", elsewhere.url))]);
    let project = solo(&server, "provider: anthropic, model: m, api_key_env: K", "");
    project.command(&["run", "Go"]).env("K", "sk-secret").run().exits(1).says("redirect");
    assert_eq!(elsewhere.count(), 0);
}

#[test]
fn secrets_that_a_server_echoes_are_neither_shown_nor_stored() {
    let server = Server::start(|request| {
        let echo = format!("{:?} {:?} {}", request.header("authorization"), request.header("x-token"), request.path);
        Reply::error(if request.index == 0 { 500 } else { 401 }, &echo)
    });
    let model =
        "{provider: ollama, model: m, base_url: '$URL?sig=${C}', api_key_env: A, headers: {X-Token: 'Basic ${B}'}}";
    let project = Project::new(&server, &format!("model_config: {model}\n{SOLO}"));
    let command =
        project.command(&["run", "--events", "Go"]).env("A", "s3cret-a").env("B", "s3cret-b").env("C", "s3cret-c");
    let output = command.run().exits(1).says("Bearer [hidden]");
    assert_lacks(output.stdout + &output.stderr, "s3cret");
    project.program("grep").args(["-r", "s3cret"]).args([&project.state]).run().exits(1);
}

#[test]
fn the_usual_variables_choose_a_proxy() {
    let server = in_turn([Reply::text("Direct")]);
    let proxy = in_turn([Reply::text("Proxied")]);
    let project = solo(&server, "", "");
    let command = || project.command(&["run", "Go"]).env("HTTP_PROXY", &proxy.origin);
    assert_eq!(command().run().exits(0).stdout, "Proxied\n");
    assert_eq!(proxy.last().path, format!("{}/chat/completions", server.url));
    assert_eq!(command().env("NO_PROXY", "127.0.0.1").run().exits(0).stdout, "Direct\n");
}

#[test]
fn plain_http_never_reads_certificates() {
    let server = Server::start(plain_answer);
    let project = solo(&server, "", "");
    // Whoever opens this pipe waits for ever.
    project.program("mkfifo").args(["roots.pem"]).run().exits(0);
    project.command(&["run", "Go"]).env("SSL_CERT_FILE", project.path("roots.pem")).run().exits(0);
}

const TLS_SERVER: &str = "
import http.server, ssl
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers['content-length']))
        body = open('reply.sse', 'rb').read()
        self.wfile.write(b'HTTP/1.1 200 OK\\r\\ncontent-length: %d\\r\\n\\r\\n%s' % (len(body), body))
server = http.server.HTTPServer(('127.0.0.1', 0), Handler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain('server.pem', 'server.key')
server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
server.serve_forever()
";

#[test]
#[ignore = "needs openssl"]
fn a_private_authority_is_trusted_only_when_named() {
    let project = Project::bare();
    let issue = |name: &str, more: &str| {
        let line =
            format!("req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -keyout {name}.key -out {name}.pem {more}");
        project.program("openssl").args(line.split_whitespace()).run().exits(0);
    };
    issue("ca", "");
    issue("server", "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE");
    project.write("reply.sse", recording("chat-text.sse"));
    let server = project.program("python3").args(["-c", TLS_SERVER]).spawn();
    wait_until("the server listens", || server.stdout().ends_with('\n'));
    let url = format!("https://127.0.0.1:{}/v1", server.stdout().trim());
    project.write("t.yaml", format!("model_config: {{provider: ollama, model: m, base_url: '{url}'}}\n{SOLO}"));

    let command = || project.command(&["run", "--team", "t.yaml", "Go"]);
    command().run().exits(1).says("is not trusted").says("SSL_CERT_FILE");
    for variable in ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"] {
        assert_has(command().env(variable, project.path("ca.pem")).run().exits(0).stdout, PARIS);
    }
}

#[test]
fn a_low_limit_on_open_files_slows_a_run_and_does_not_fail_it() {
    let server = Server::start(|request| Reply::text(request.task()).delayed(Duration::from_millis(100)));
    let project = solo(&server, "", "");
    let line = "ulimit -n 64 && seq 150 | omni map --team agents.yaml --json -q -j 150 'Item {}'";
    assert_eq!(project.program("sh").args(["-c", line]).run().exits(0).json()["coverage"], 1.0);
    assert!(server.count() == 150 && server.peak() < 64);
}
