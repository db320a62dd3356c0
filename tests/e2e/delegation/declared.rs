//! Children that the team file names in `sub_agents`.

use crate::support::*;

const FIXED_TEAM: &str = r#"
    tools:
      country_facts:
        description: Look up facts about a country.
        parameters: {country: string}
        command: [sh, -c, 'cat; echo " has the capital Lisbon"']
    agents:
      manager: {system_instruction: You are the manager., sub_agents: [researcher, coder]}
      researcher:
        description: Ask one factual question.
        system_instruction: You are the researcher.
        tools: [country_facts]
      coder:
        system_instruction: You are the coder.
        model_config: {model: coding-model}
"#;

fn fixed_team(request: &Request) -> Reply {
    if request.is("You are the researcher") {
        return Reply::call("country_facts", json!({"country": "Portugal"})).then_echo(request);
    }
    if request.is("You are the coder") {
        return Reply::text("print('Lisbon')");
    }
    let question = json!({"query": "Which capital?", "tags": ["geography"], "provenance": {"asked": "by a user"}});
    match request.step() {
        0 => Reply::call("delegate_researcher", question),
        1 => Reply::call("delegate_coder", json!({"query": format!("Print: {}", request.result())})),
        _ => Reply::text(request.result()),
    }
}

/// A desk that delegates to a translator, each with more keys of its own.
fn desk(desk: &str, translator: &str) -> String {
    format!(
        "agents:
           desk: {{system_instruction: You are the desk., sub_agents: [translator], {desk}}}
           translator: {{system_instruction: You are the translator., {translator}}}"
    )
}

fn translating(translator: Reply) -> Server {
    Server::start(move |request| match request.is("You are the desk") {
        true => Reply::call("delegate_translator", json!({"query": "the train leaves at noon"})).then_echo(request),
        false => translator.clone(),
    })
}

const INTERACTIVE: &str = "governance_config: {enabled: true, profile: interactive-dev}";

#[test]
fn each_child_is_a_whole_run_whose_answer_is_the_tool_result() {
    let server = Server::start(fixed_team);
    let report = Project::new(&server, FIXED_TEAM).run("A secret plan").exits(0).json();

    assert_eq!(report["response"], "print('Lisbon')");
    assert_eq!(report["children"], json!({"total": 2, "failed": 0}));
    assert_eq!((&report["usage"]["model_calls"], &report["usage"]["tool_calls"]), (&json!(6), &json!(3)));

    let [manager, researcher, coder] =
        ["manager", "researcher", "coder"].map(|name| server.requests_of(&format!("You are the {name}")).remove(0));
    let tool = manager.tool("delegate_researcher").unwrap();
    assert_has(tool["description"].text(), "Ask one factual question.");
    assert_eq!(tool["parameters"]["required"], json!(["query"]));
    assert!(manager.tool("delegate_coder").is_some() && manager.tool("country_facts").is_none());

    assert_eq!(researcher.tools(), ["country_facts", "cannot_answer"]);
    assert_eq!(researcher.said_by("user"), ["Which capital?"]);
    assert_lacks(researcher.body.to_string(), "A secret plan");
    assert_has(coder.task(), "Portugal");
    assert_has(coder.task(), "Lisbon");
    assert_eq!((researcher.model(), coder.model()), ("scripted", "coding-model"));
}

#[test]
fn every_child_is_found_from_the_trace_of_any_run() {
    let server = Server::start(fixed_team);
    let project = Project::new(&server, FIXED_TEAM);
    let report = project.run("Find it").exits(0).json();
    let trace = project.trace(report["trace_id"].text());

    assert_eq!(trace.family.column("agent_id"), ["manager", "researcher", "coder"]);
    let lead = &report["run_id"];
    assert_eq!(trace.family.column("parent_trace_id"), [Value::Null, lead.clone(), lead.clone()]);
    assert_eq!(trace.family.column("session_id"), [&report["session_id"]; 3].map(Value::clone));
    assert_eq!(trace.family.column("trace_id"), trace.family.column("run_id"));

    let researcher = trace.agent("researcher");
    assert_eq!(researcher["tags"], json!(["geography"]));
    assert_eq!(researcher["provenance"], json!({"asked": "by a user"}));
    assert_eq!(project.trace(researcher["run_id"].text()).family, trace.family);

    let call = trace.calls()[0];
    assert_eq!([&call["tool_name"], &call["outcome"]], ["delegate_researcher", "success"]);
    assert_eq!(call["subagents"][0]["child_trajectory"]["steps"][0]["tool_calls"][0]["tool_name"], "country_facts");
    let events = trace.agent("manager")["events"].to_string();
    assert_eq!(["\"subagent_spawn\"", "\"subagent_result\""].map(|kind| events.matches(kind).count()), [2, 2]);
}

#[test]
fn calls_in_one_step_run_together_and_return_in_order() {
    let (first, held) = Gate::pair();
    let server = Server::start(move |request| match request.task().as_str() {
        "slow" => Reply::text("one").after(&held),
        "quick" => Reply::text("two"),
        _ => Reply::calls(["slow", "quick"].map(|query| ("delegate_translator", json!({"query": query}))))
            .then_echo(request),
    });
    let project = Project::new(&server, &desk("", ""));
    let mut run = project.command(&["run", "Both"]).spawn();

    first.wait_for(1);
    wait_until("the second child ends", || project.trace("last").family.column("status").contains(&json!("succeeded")));
    first.open();
    assert_eq!(run.wait().exits(0).stdout, "one\ntwo\n");
}

#[test]
fn an_ask_on_the_delegation_pauses_before_any_child_runs() {
    let server = translating(Reply::text("le train part à midi"));
    let project = Project::new(&server, &desk(INTERACTIVE, INTERACTIVE));

    let paused = project.run("Translate").exits(3).json();
    let approval = &paused["approvals"][0];
    assert_eq!(paused["status"], "awaiting_approval");
    assert_eq!([&approval["capability"], &approval["tool_name"]], ["subagent.spawn", "delegate_translator"]);
    assert_eq!(approval["arguments"], json!({"query": "the train leaves at noon"}));
    assert_eq!((server.count(), &paused["children"]["total"]), (1, &json!(0)));

    project.omni(&["approve", approval["approval_id"].text(), "--approver", "alice"]).exits(0);
    assert_eq!(project.omni(&["resume", paused["run_id"].text()]).exits(0).stdout, "le train part à midi\n");
    assert_eq!(server.count(), 3);
    assert_has(project.omni(&["trace", "--steps"]).exits(0).stdout, "alice");
}

#[test]
fn a_person_at_a_terminal_approves_the_delegation_inline() {
    let server = translating(Reply::text("le train part à midi"));
    let project = Project::new(&server, &desk(INTERACTIVE, ""));
    let mut terminal = project.command(&["run", "Translate"]).terminal(30, 100);

    assert_has(terminal.wait_for("[y]"), "the train leaves at noon");
    assert_eq!(server.count(), 1);
    terminal.press("y");
    terminal.wait().exits(0).says("le train part à midi");
}

#[test]
fn an_allow_rule_lets_the_delegation_through() {
    let server = translating(Reply::text("oui"));
    let allowed = "governance_config: {profile: interactive-dev, policy: {allow: [{capability: subagent.spawn}]}}";
    assert_eq!(Project::new(&server, &desk(allowed, "")).run("Translate").exits(0).json()["response"], "oui");
}

#[test]
fn a_governed_lead_refuses_an_ungoverned_child_and_goes_on() {
    let server = translating(Reply::text("oui"));
    let ungoverned = "governance_config: {enabled: false}";

    let report = Project::new(&server, &desk("", ungoverned)).run("Translate").exits(0).json();
    assert_has(report["response"].text(), "Delegation refused: agent 'translator' is not governed. ");
    assert!(server.requests_of("You are the translator").is_empty());

    let report = Project::new(&server, &desk(ungoverned, ungoverned)).run("Translate").exits(0).json();
    assert_eq!(report["response"], "oui");
}

#[test]
fn a_child_runs_under_its_own_policy() {
    let server = Server::start(|request| match request.is("You are the desk") {
        true => Reply::calls([
            ("delegate_translator", json!({"query": "Write"})),
            ("write_file", json!({"path": "desk.txt", "content": ""})),
        ])
        .then_echo(request),
        false => Reply::write("translator.txt", "").then_echo(request),
    });
    let no_writes = "governance_config: {policy: {deny: [{capability: workspace.files.write}]}}";
    let project = Project::new(&server, &desk(no_writes, ""));
    project.run("Write").exits(0);
    assert_eq!([project.exists("desk.txt"), project.exists("translator.txt")], [false, true]);
}

#[test]
fn a_failed_child_is_an_error_result_and_the_lead_goes_on() {
    let server = translating(Reply::error(404, "no such model"));
    let project = Project::new(&server, &desk("", ""));
    let report = project.run("Translate").exits(1).says("1 failed").json();

    assert_has(server.last().result(), "no such model");
    assert_eq!(report["children"], json!({"total": 1, "failed": 1}));
    let trace = project.trace("last");
    assert_eq!(trace.calls()[0]["outcome"], "error");
    assert_has(trace.agent("desk")["events"].to_string(), "subagent_error");
}

#[test]
fn tool_call_timeout_bounds_a_delegation_and_is_named() {
    let server = translating(Reply::hang());
    let project = Project::new(&server, &desk("tool_call_timeout: 2", ""));

    project.run("Translate").exits(1);
    assert_has(server.last().result(), "tool_call_timeout");
    let trace = project.trace("last");
    assert_eq!(trace.calls()[0]["outcome"], "timeout");
    assert_eq!(project.status(trace.agent("translator")["run_id"].text())["termination_reason"], "timeout");
}

#[test]
fn a_child_with_an_awkward_name_gets_a_tool_name_that_providers_accept() {
    let server = Server::start(|request| match request.task().as_str() {
        "Go" => Reply::calls(request.working_tools().into_iter().map(|name| (name, json!({"query": "Who?"}))))
            .then_echo(request),
        _ => Reply::text(request.system().split_whitespace().next().unwrap()),
    });
    let long = "n".repeat(60);
    let team = format!(
        "agents:
           lead: {{system_instruction: Lead, tools: [], sub_agents: [fact checker, fact_checker, {long}]}}
           fact checker: {{system_instruction: A}}
           fact_checker: {{system_instruction: B}}
           {long}: {{system_instruction: C}}"
    );
    assert_eq!(Project::new(&server, &team).omni(&["run", "Go"]).exits(0).stdout, "A\nB\nC\n");
    for name in server.last().tools() {
        assert!(name.len() <= 64 && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)), "{name}");
    }
}
