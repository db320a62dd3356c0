//! `omni serve`.

mod guards;
mod runs;

use reqwest::Method;
use tokio::runtime::Runtime;

use crate::support::*;

const TOKEN: &str = "open-sesame";

/// A server on a free port of loopback. Dropping it kills it.
struct Served {
    process: Running,
    url: String,
    client: reqwest::Client,
    runtime: Runtime,
}

struct Answer {
    status: u16,
    text: String,
}

impl Served {
    fn start(project: &Project) -> Self {
        Self::from(project.command(&["serve", "--port", "0", "--json"]).env("OMNI_TOKEN", TOKEN))
    }

    fn from(command: Command) -> Self {
        let mut process = command.spawn();
        wait_until("the server listens", || process.stdout().ends_with('\n') || process.has_exited());
        let said: Value = process.stdout().parse().unwrap_or_else(|_| panic!("{}", process.stderr()));
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(DEADLINE).build().unwrap();
        Self { process, url: said["url"].text().to_owned(), client, runtime: Runtime::new().unwrap() }
    }

    fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }

    fn send(&self, request: reqwest::RequestBuilder) -> Answer {
        self.runtime.block_on(async {
            let response = request.send().await.unwrap();
            Answer { status: response.status().as_u16(), text: response.text().await.unwrap() }
        })
    }

    fn get(&self, path: &str) -> Answer {
        self.send(self.request(Method::GET, path).bearer_auth(TOKEN))
    }

    fn post(&self, path: &str, body: Value) -> Answer {
        self.send(self.request(Method::POST, path).bearer_auth(TOKEN).json(&body))
    }

    /// Gives the new run's path.
    #[track_caller]
    fn run(&self, body: Value) -> String {
        format!("/runs/{}", self.post("/runs", body).is(202)["run_id"].text())
    }

    #[track_caller]
    fn until(&self, run: &str, status: &str) -> Value {
        wait_until(&format!("the run is {status}"), || self.get(run).is(200)["status"] == status);
        self.get(run).is(200)
    }
}

impl Answer {
    #[track_caller]
    fn is(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        self.text.parse().unwrap_or_else(|_| panic!("not JSON: {}", self.text))
    }

    #[track_caller]
    fn refuses(self, status: u16, cause: &str) {
        assert_has(self.is(status)["error"].text(), cause);
    }
}

/// A manager whose coder must ask before it deletes `a.txt`. Each names its model, so no request can choose another.
fn deleting_team() -> (Server, Project) {
    let server = Server::start(|request| match request.is("You code.") {
        true => Reply::call("delete_file", json!({"path": "a.txt"})).then_echo(request),
        false => Reply::call("delegate_coder", json!({"query": "Delete a.txt"})).then_echo(request),
    });
    let team = "
        policy: {ask: [{capability: workspace.files.delete}]}
        agents:
          manager:
            system_instruction: You manage.
            sub_agents: [coder]
            model_config: &model {provider: openai-compatible, model: scripted, base_url: '$URL'}
          coder: {system_instruction: You code., model_config: *model}";
    let project = Project::new(&server, team);
    project.write("a.txt", "a");
    (server, project)
}
