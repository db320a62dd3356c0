//! Compaction, offloading and loops.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::*;

const TASK: &str = "Carry the lantern to the end.";

/// Whether omni asks for notes, rather than for a step.
fn wants_notes(request: &Request) -> bool {
    request.system().contains("Write the notes")
}

/// Counts an agent's steps, which a compacted conversation no longer tells. Notes are numbered too.
fn counting(step: impl Fn(usize, &Request) -> Reply + Send + Sync + 'static) -> Server {
    let steps = AtomicUsize::new(0);
    let notes = AtomicUsize::new(0);
    Server::start(move |request| {
        if request.is("You are a child") {
            Reply::text("The child's answer")
        } else if wants_notes(request) {
            Reply::text(format!("Notes number {}.", notes.fetch_add(1, SeqCst)))
        } else {
            step(steps.fetch_add(1, SeqCst), request)
        }
    })
}

/// Reads a file that `pages` wrote.
fn page(number: usize) -> (&'static str, Value) {
    ("read_file", json!({"path": format!("{number}.txt")}))
}

fn pages(project: &Project, count: usize, bytes: usize) {
    for number in 0..count {
        project.write(
            format!("{number}.txt"),
            format!("page {number} begins\n{}page {number} ends", "lorem ipsum\n".repeat(bytes / 12)),
        );
    }
}

#[test]
fn a_thousand_steps_with_huge_results_stay_inside_the_window() {
    let server = counting(|step, request| {
        assert!(request.task().starts_with(TASK));
        let reply = match step {
            999 => Reply::text("Arrived"),
            _ if step % 100 == 50 => Reply::call("flood", json!({"step": step})),
            _ => Reply::calls([page(step % 7)]),
        };
        reply.usage(request.bytes.len() as u64 / 3, 20)
    });
    let team = "
        model_config: {provider: openai-compatible, model: m, base_url: '$URL', context_window: 32000}
        tools: {flood: {description: Floods., parameters: {step: integer}, command: [sh, -c, 'cat; yes | head -c 1000000']}}
        agents: {solo: {system_instruction: You walk., tools: [read_file, flood], max_steps: 1000}}";
    let project = Project::new(&server, team);
    pages(&project, 7, 2000);
    let report = project.command(&["run", "-q", "--json", TASK]).deadline(DEADLINE * 4).run().exits(0).json();

    assert_eq!((report["response"].text(), &report["usage"]["tool_calls"]), ("Arrived", &json!(999)));
    let requests = server.requests();
    assert!(requests.iter().all(|request| request.bytes.len() / 3 <= 32_000));
    let compactions = requests.iter().filter(|request| wants_notes(request)).count();
    assert!((20..80).contains(&compactions), "{compactions} compactions");
    assert_eq!(report["usage"]["model_calls"], 1000 + compactions);
}

#[test]
fn a_lead_compacted_twice_still_knows_its_task_and_its_children() {
    let server = counting(|step, _| match step {
        0 => Reply::call("delegate_scout", json!({"query": "Scout the ridge"})),
        1..9 => Reply::calls((0..3).map(|call| page(step * 3 + call))),
        _ => Reply::text("Arrived"),
    });
    let team = "
        agents:
          lead: {system_instruction: You lead., sub_agents: [scout], context_management: {value: 6000, preserve_recent: 2}}
          scout: {system_instruction: You are a child.}";
    let project = Project::new(&server, team);
    pages(&project, 27, 1200);
    assert_eq!(project.omni(&["run", TASK]).exits(0).stdout, "Arrived\n");

    let notes = Vec::from_iter(server.requests().into_iter().filter(wants_notes));
    let last = server.last();
    assert!(notes.len() >= 2, "{} compactions", notes.len());
    assert_has(notes[0].task(), "page 3 begins");
    assert_has(notes[1].task(), "Notes number 0.");
    assert!(last.system().contains("You lead.") && last.task().starts_with(TASK) && last.results().len() == 3);
    let scout = project.trace("last").agent("scout")["run_id"].text().to_owned();
    for known in [&*scout, "Scout the ridge", &format!("Notes number {}.", notes.len() - 1)] {
        assert_eq!(sent(&last).matches(known).count(), 1, "{known} in {}", sent(&last));
    }
    assert_lacks(sent(&last), "page 3 begins");
    assert_has(project.omni(&["messages", "last"]).exits(0).stdout, "page 3 begins");
}

#[test]
fn what_the_server_counts_decides_and_truncation_makes_no_call() {
    let server = counting(|step, _| match step {
        ..5 => Reply::calls([page(step)]),
        5 => Reply::calls([page(step)]).usage(100_000, 10),
        _ => Reply::text("Arrived"),
    });
    let project = solo(&server, "", "context_management: {strategy: truncate}");
    pages(&project, 6, 100);
    project.run(TASK).exits(0);
    assert_eq!((server.count(), server.requests()[5].step(), server.last().step()), (7, 5, 4));
}

#[test]
fn a_step_too_large_to_keep_is_shown_in_part() {
    let server = counting(|step, _| if step == 0 { Reply::calls((0..6).map(page)) } else { Reply::text("Arrived") });
    let project = solo(&server, "context_window: 8000", "");
    pages(&project, 6, 12_000);
    project.run(TASK).exits(0);
    assert!(server.requests().iter().all(|request| request.bytes.len() / 4 <= 8000));
    for part in ["page 0 begins", "page 5 begins", "page 5 ends"] {
        assert_has(sent(&server.last()), part);
    }
}

#[test]
fn a_window_smaller_than_omni_thought_is_found_by_halving() {
    let steps = AtomicUsize::new(0);
    let server = Server::start(move |request| match request.bytes.len() {
        12_000.. => Reply::error(400, "This model's maximum context length is 3000 tokens."),
        _ if wants_notes(request) => Reply::error(400, "No notes today"),
        _ => match steps.fetch_add(1, SeqCst) {
            step @ ..3 => Reply::calls([page(step), page(step + 3)]),
            _ => Reply::text("Arrived"),
        },
    });
    let project = solo(&server, "", "");
    pages(&project, 6, 20_000);
    assert_eq!(project.omni(&["run", TASK]).exits(0).stdout, "Arrived\n");
}

#[test]
fn without_context_management_an_overflow_ends_the_run() {
    for words in [
        "prompt is too long: 200251 tokens > 200000 maximum",
        "prompt too long; exceeded max context length by 1475 tokens",
        "The model is loaded with context length of only 4096 tokens",
        "Cannot truncate prompt with n_keep (9000) >= n_ctx (4096)",
        "The input (9100 tokens) is longer than the model's context length (8192 tokens).",
        "Input length (9100 tokens) exceeds the maximum allowed length (8186 tokens).",
        "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 8192. Given: 9100 `inputs` tokens",
        "Input validation error: `inputs` must have less than 4096 tokens. Given: 9100",
        "Please reduce the length of the messages or completion. Current length is 9100 while limit is 8192",
        "the request exceeds the available context size, try increasing it",
        "litellm.ContextWindowExceededError: the request failed",
        "Range of input length should be [1, 129024]",
        "prompt token count of 9000 exceeds the limit of 8000",
        "Input tokens exceed the configured limit of 272000 tokens.",
    ] {
        let server = Server::steps([Reply::call("ls", json!({})), Reply::error(400, words)]);
        let report = solo(&server, "", "context_management: false").run(TASK).exits(1).json();
        assert_eq!((report["termination_reason"].text(), server.count()), ("length", 2));
        assert_has(report["error"].text(), "context_management");
    }
}

#[test]
fn a_compaction_is_recorded_and_what_a_person_said_survives_it() {
    let server = counting(|step, _| match step {
        0 | 7 => Reply::calls([page(step), ("delete_file", json!({"path": format!("{}.txt", step + 10)}))]),
        1..7 => Reply::calls([page(step)]),
        _ => Reply::text("Arrived"),
    });
    let project = solo(&server, "context_window: 6000", "governance_config: {profile: interactive-dev}");
    pages(&project, 18, 3000);
    let id = project.run(TASK).exits(3).run_id();
    project.omni(&["steer", &id, "Keep off the ice."]).exits(0);
    project.omni(&["approve", &id, "--resume"]).exits(3);
    let before = server.last();
    assert!(sent(&before).contains("Notes number") && !sent(&before).contains("page 1 begins"));
    assert_has(sent(&before), "Keep off the ice.");

    project.omni(&["approve", &id, "--resume"]).exits(0);
    project.omni(&["run", "--continue", "Now go home."]).exits(0);
    assert_has(sent(&server.last()), "Notes number");
    assert_lacks(sent(&server.last()), "page 1 begins");
    assert_has(server.last().last(), "Now go home.");
}

#[test]
fn a_long_chat_is_compacted_around_its_newest_task() {
    let server = counting(|step, _| Reply::text(format!("Answer {step}. {}", "word ".repeat(1200))));
    let project = solo(&server, "context_window: 6000", "");
    project.run("Question 0").exits(0);
    (1..4).for_each(|number| _ = project.omni(&["run", "--continue", &format!("Question {number}")]).exits(0));
    let last = server.last();
    assert_eq!((sent(&last).matches("Question 3").count(), last.last().as_str()), (1, "Question 3"));
    assert!(sent(&last).contains("Notes number") && !sent(&last).contains("Answer 0"));
}

fn flooding(server: &Server, agent: &str) -> Project {
    let tool = "tools: {flood: {description: Floods., command: [sh, -c, 'echo début; seq 20000; echo fin']}}";
    Project::new(server, &format!("{tool}\nagents: {{solo: {{system_instruction: Go., tools: [flood], {agent}}}}}"))
}

#[test]
fn a_large_result_is_stored_and_can_be_read_without_file_tools() {
    let server = Server::start(|request| match request.step() {
        0 => Reply::call("flood", json!({})),
        1 => {
            let result = request.result();
            let path = result.split_whitespace().find(|word| word.starts_with("/omni/results/")).unwrap();
            let reads = [json!({"path": path, "offset": 12_340, "limit": 9}), json!({"path": "agents.yaml"})];
            Reply::calls(reads.map(|arguments| ("read_file", arguments)))
        }
        _ => Reply::text("Done"),
    });
    flooding(&server, "").run("Go").exits(0);
    let requests = server.requests();
    let excerpt = requests[1].result();
    assert!(excerpt.len() < 5000 && excerpt.contains("début") && excerpt.trim_end().ends_with("fin"), "{excerpt}");
    assert_eq!((requests[0].working_tools(), requests[1].working_tools()), (vec!["flood"], vec!["flood", "read_file"]));
    assert_has(&requests[2].results()[0], "12345");
    assert_lacks(&requests[2].results()[1], "system_instruction");
}

#[test]
fn offloading_can_be_turned_off_and_spares_read_file() {
    let server = Server::start(|request| Reply::call("flood", json!({})).then_echo(request));
    flooding(&server, "tool_offload: false").run("Go").exits(0);
    assert_has(server.last().result(), "\n12345\n");

    let server = Server::start(|request| Reply::calls([page(0)]).then_echo(request));
    let project = solo(&server, "", "tool_offload: {threshold_bytes: 1000}");
    pages(&project, 1, 6000);
    project.run("Go").exits(0);
    assert_eq!(server.last().result().matches("lorem").count(), 500);
}

#[test]
fn an_agent_that_goes_round_is_told_once_and_then_stopped() {
    for period in [1, 2, 4] {
        let server = Server::start(move |request| Reply::calls([page(request.step() % period)]));
        let report = solo(&server, "", "").run("Go").exits(1).json();
        assert_eq!((report["termination_reason"].text(), server.count()), ("tool_loop", 3 * period + 1));
        assert_eq!(sent(&server.last()).matches("the same results").count(), 1);
    }
    let server = in_turn([Reply::call("flood", json!({}))]);
    assert_eq!(flooding(&server, "").run("Go").exits(1).json()["termination_reason"], "tool_loop");
}

#[test]
fn a_warned_agent_may_recover_and_changing_results_are_no_loop() {
    let server = Server::start(|request| match request.step() {
        ..3 => Reply::calls([page(0)]),
        3..9 => Reply::call("tick", json!({})),
        _ => Reply::text("Done"),
    });
    let team = "
        tools: {tick: {description: Ticks., command: [sh, -c, 'echo >> ticks; wc -l ticks']}}
        agents: {solo: {system_instruction: Go., tools: [read_file, tick]}}";
    Project::new(&server, team).run("Go").exits(0);
}

#[test]
fn a_later_run_of_the_chat_can_read_a_stored_result() {
    let server = Server::start(|request| match request.step() {
        0 => Reply::call("flood", json!({})),
        2 => {
            let result = request.said_by("tool").remove(0);
            let path = result.split_whitespace().find(|word| word.starts_with("/omni/results/")).unwrap();
            Reply::call("read_file", json!({"path": path, "offset": 12_340, "limit": 9}))
        }
        _ => Reply::text(request.result()),
    });
    let project = flooding(&server, "");
    project.run("Go").exits(0);
    assert_has(project.omni(&["run", "--continue", "Look again"]).exits(0).stdout, "12345");
}

#[test]
fn a_compaction_leaves_room_for_several_steps() {
    let server = counting(|step, _| if step < 18 { Reply::calls([page(step)]) } else { Reply::text("Arrived") });
    let project = solo(&server, "", "context_management: {value: 6000}");
    pages(&project, 18, 3500);
    project.run(TASK).exits(0);
    let notes = server.requests().iter().filter(|request| wants_notes(request)).count();
    assert!((1..=6).contains(&notes), "{notes} compactions");
}
