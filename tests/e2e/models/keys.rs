//! The variables that each provider's own clients read.

use super::*;

#[test]
fn anthropics_variables_name_a_gateway_and_its_token() {
    let server = Server::start(plain_answer);
    let project = Project::bare();
    for (key, token) in [(Some("the-key"), None), (None, Some("the-token")), (Some("the-key"), Some("the-token"))] {
        let run = project.command(&["run", "Go"]).env("ANTHROPIC_BASE_URL", &server.origin);
        let run = run.env("ANTHROPIC_API_KEY", key.unwrap_or("")).env("ANTHROPIC_AUTH_TOKEN", token.unwrap_or(""));
        run.run().exits(0);
        let request = server.last();
        assert_eq!(request.path, "/v1/messages");
        assert_eq!(request.header("x-api-key"), key);
        assert_eq!(request.header("authorization"), token.map(|token| format!("Bearer {token}")).as_deref());
    }
}

#[test]
fn a_server_that_the_team_file_names_gets_only_the_key_named_beside_it() {
    let gateway = Server::start(plain_answer);
    for (named, key) in [("", None), (", api_key_env: ANTHROPIC_API_KEY", Some("the-key"))] {
        let server = Server::start(plain_answer);
        let project = solo(&server, &format!("{CLAUDE}{named}"), "");
        let run = project.command(&["run", "Go"]).env("ANTHROPIC_BASE_URL", &gateway.origin);
        run.env("ANTHROPIC_API_KEY", "the-key").env("ANTHROPIC_AUTH_TOKEN", "the-token").run().exits(0);
        assert_eq!([server.last().header("x-api-key"), server.last().header("authorization")], [key, None]);
    }
    assert_eq!(gateway.count(), 0);
}

#[test]
fn googles_key_comes_before_geminis() {
    let project = Project::bare();
    for (google, gemini, used) in
        [("a", "", "GOOGLE_API_KEY"), ("", "b", "GEMINI_API_KEY"), ("a", "b", "GOOGLE_API_KEY")]
    {
        let check = project.command(&["check", "--json"]).env("GOOGLE_API_KEY", google).env("GEMINI_API_KEY", gemini);
        let agent = check.run().exits(0).json()["agents"][0].take();
        assert_eq!([&agent["provider"], &agent["api_key_env"]], ["gemini", used]);
    }
}
