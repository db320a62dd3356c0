//! Every mistake exits 2 with the file, the line, the cause and the fix.

use super::{check, found};
use crate::support::*;

/// In each team, `#!` marks the line that must be named. The texts after it must be in the message.
fn refused(cases: &[(&str, &[&str])]) {
    let project = Project::bare();
    for (team, texts) in cases {
        project.write("agents.yaml", team);
        let line = team.lines().position(|line| line.ends_with("#!")).unwrap() + 1;
        let output = check(&project, &[]).run().exits(2).says(&format!("agents.yaml:{line}: "));
        texts.iter().for_each(|text| assert_has(&output.stderr, text));
        assert_eq!(output.stdout, "");
    }
}

#[test]
fn unknown_names_point_to_the_nearest() {
    refused(&[
        ("agents:\n  a:\n    max_step: 3 #!", &["unknown key `max_step`", "did you mean `max_steps`?"]),
        ("agents:\n  a:\n    tools:\n    - ls\n    - read_fil #!", &["unknown tool", "`read_file`"]),
        ("mcp_servers: {docs: {command: x}}\nagents:\n  a: {mcp_servers: [doc]} #!", &["MCP server", "`docs`"]),
        ("agents:\n  a: {sub_agents: [codr]} #!\n  coder:", &["unknown agent `codr`", "`coder`"]),
        ("agents: {manager: }\nlead: manger #!", &["`manager`"]),
        ("agents:\n  a:\n    enable_subagents: true\n    worker_profiles: [bilder] #!", &["profile", "`builder`"]),
        ("agents: {a: }\npolicy:\n  deny:\n  - capability: subagent.spwan #!", &["capability", "`subagent.spawn`"]),
        ("agents: {a: }\nmodel_config:\n  provider: antropic #!", &["`anthropic`"]),
        ("agents: {a: }\nbudget:\n  model_cost: 5 #!", &["`model_cost_usd`"]),
        ("agents:\n  a:\n    reasoning_effort: hihg #!", &["`high`"]),
        ("agents:\n  a:\n    output_schema: {n: integr} #!", &["/n", "`integer`"]),
    ]);
}

#[test]
fn values_of_the_wrong_kind_or_size() {
    refused(&[
        ("agents:\n  a:\n    sub_agents: b #!\n  b:", &["sub_agents must be a list", "even a single one"]),
        ("agents:\n  a:\n    subagent_timeout: 1 #!", &["subagent_timeout must be between 2 and 86400, got 1"]),
        ("agents:\n  a:\n    tools: [\n  ls,\n]\n    max_steps: 1001 #!", &["between 1 and 1000"]),
        ("agents:\n  a:\n    max_steps: 2.5 #!", &["a whole number"]),
        ("agents:\n  a:\n    tool_call_timeout: soon #!", &["`10m`"]),
        ("agents:\n  a:\n    worktree: yes #!", &["`true` or `false`"]),
        ("agents:\n  a:\n    tool_offload: off #!", &["`true`, `false` or a mapping"]),
        ("agents: {a: }\nmodel_config: [openai, gpt] #!", &["model_config must be a mapping"]),
        ("agents: {a: }\nbudget: {model_calls: -1} #!", &["at least 0"]),
        ("agents: {a: }\nbudget: {model_calls: .nan} #!", &["not finite"]),
        ("agents: {a: }\ntools:\n  t: #!\n    command: [x]", &["t has no `description`"]),
        ("agents: {a: }\ntools:\n  grep: {description: d, command: [x]} #!", &["rename the tool"]),
        ("agents: {a: }\nhooks:\n  run_end: [echo hi] #!", &["each argument separately"]),
        ("agents: {a: }\nhooks:\n  run_end: [./gone.sh] #!", &["there is no program ./gone.sh"]),
        ("agents: {a: }\nmcp_servers:\n  s: {command: x, url: y} #!", &["either a command or a url"]),
        ("agents:\n  a:\n    system_instruction: {file: gone.md} #!", &["there is no file gone.md"]),
        ("agents:\n  a:\n    skills: [gone] #!", &["there is no folder"]),
        ("agents: {a: }\nmodel_config: {base_url: 'localhost:80', model: m} #!", &["http://"]),
        ("agents: {a: }\nmodel_config:\n  provider: ollama #!", &["needs a model"]),
        ("agents: {a: }\nmodel_config: {provider: openai-compatible, model: m} #!", &["needs a base_url"]),
        ("agents: {a: }\nmodel_config:\n  model: m\n  provider: azure #!", &["export AZURE_OPENAI_ENDPOINT"]),
        (
            "budget: {model_cost_usd: 1}\nagents:\n  a:\n    model_config: {model: unheard-of} #!",
            &["unheard-of", "`price:"],
        ),
        ("agents: {a: }\nmodel_config:\n  max_tokens: ${MOST} #!", &["MOST is not set", "export it"]),
        ("agents: {a: }\nmodel_config:\n  temperature: ${HEAT:-9} #!", &["between 0 and 2"]),
        ("agents: {a: {tools: [t]}}\ntools:\n  t: {description: d, command: [no-such-program]} #!", &["not on PATH"]),
        ("agents: {a: {mcp_servers: [s]}}\nmcp_servers:\n  s: {command: no-such-program} #!", &["not on PATH"]),
        ("agents: {a: }\nhooks:\n  run_end: [./agents.yaml] #!", &["is not executable"]),
        ("agents: #!", &["no agents"]),
    ]);
}

#[test]
fn bad_yaml_and_duplicates() {
    refused(&[
        ("agents:\n  a:\n  b:\n  a: #!", &["duplicate key `a`"]),
        ("agents:\n  a:\n    max_steps: 1\n    max_steps: 2 #!", &["duplicate key `max_steps`"]),
        ("agents:\n  a:\n    tools:\n    - ls\n    - ls #!", &["duplicate tool `ls`"]),
        ("agents:\n\ta: #!", &["spaces, not tabs"]),
        ("agents: {a: }\nmodel_config: {model: ${M}} #!", &["put quotes"]),
        ("x-a: &a\n  max_step: 1 #!\nagents:\n  a:\n    <<: [{}, *a]", &["`max_steps`"]),
        ("x-a: &a {max_steps: 1}\nagents:\n  a:\n    <<: *a\n    max_steps: 0 #!", &["got 0"]),
    ]);
}

#[test]
fn teams_that_are_not_shallow_trees() {
    refused(&[
        ("agents:\n  a:\n    sub_agents: [a] #!", &["`a` lists itself"]),
        ("max_depth: 9\nagents:\n  a: {sub_agents: [b]}\n  b: {sub_agents: [a]} #!", &["cycle: a → b → a"]),
        ("agents:\n  a: {sub_agents: [b]}\n  b: {sub_agents: [c]} #!\n  c:", &["a → b → c", "`max_depth: 2`"]),
        ("agents:\n  a: {sub_agents: [b]}\n  b:\n    enable_subagents: true #!", &["a → b → its workers"]),
    ]);
}

#[test]
fn profiles_that_would_widen_their_lead() {
    let lead =
        |rest: &str| format!("mcp_servers: {{s: {{command: x}}}}\nagents:\n  a:\n    enable_subagents: true\n{rest}");
    let profile =
        |keys: &str| lead(&format!("    worker_profiles:\n    - name: p\n      description: d\n      {keys}"));
    let ungoverned = profile("policy: {ask: [{capability: '*'}]} #!\n    governance_config: {enabled: false}");
    refused(&[
        (&profile("tools: [execute] #!"), &["`execute`, which its lead `a` lacks", "only narrows"]),
        (&profile("mcp_servers: [s] #!"), &["`s`, which its lead `a` lacks"]),
        (&profile("policy: {allow: [{capability: '*'}]} #!"), &["`allow` is refused"]),
        (&profile("max_steps: 51 #!"), &["between 1 and 50"]),
        (&ungoverned, &["governance off"]),
        (&lead("    tools: []\n    worker_profiles: [explorer] #!"), &["add `ls` to the tools of `a`"]),
        (&lead("    worker_profiles: [builder, builder] #!"), &["duplicate profile"]),
        (&lead("    worker_profiles: [../up] #!"), &["lowercase letters"]),
        ("agents:\n  a:\n    worker_profiles: [builder] #!", &["add `enable_subagents: true`"]),
    ]);
    let project = found(&lead("    worker_profiles: [own]"));
    project.write("profiles/own.yaml", "name: own\ndescription: d\ntool: [ls]");
    check(&project, &[]).run().exits(2).says("profiles/own.yaml:3: unknown key `tool`");
}

#[test]
fn rules_that_could_never_match() {
    let deny = |rule: &str| format!("agents: {{coder: }}\npolicy:\n  deny:\n  - {rule} #!");
    refused(&[
        (&deny("{capability: process.exec, target: {path: src}}"), &["can never match", "remove `path`"]),
        (&deny("{capability: process.exec, command: {prefix: [git push]}}"), &["each word by itself"]),
        (&deny("{capability: '*', target: {path: }}"), &["path is blank"]),
        (&deny("{capability: subagent.spawn, target: {resource: codr}}"), &["`coder`"]),
        (&deny("{capability: 'workspace.*', target: {tool_name: edit}}"), &["`edit_file`"]),
        (&deny("{capability: 'workspace.*', target: {path: 'a[b'}}"), &["not a valid glob"]),
        ("agents: {a: }\npolicy:\n  allow: [{capability: '*'}] #!", &["`allow` is refused in the team's policy"]),
    ]);
}

#[test]
fn a_mistake_stops_the_run_before_any_model_call() {
    let server = Server::start(|_| Reply::text("done"));
    let team = "
        mcp_servers: {s: {url: '$URL', headers: {Authorization: 'Bearer ${TOKEN}'}}}
        agents:
          lead: {sub_agents: [child]}
          child:
            model_config: {api_key_env: CHILD_KEY}
          planner:
            enable_subagents: true
            worker_profiles: [{name: p, description: d, model_config: {provider: anthropic, model: m}}]
          user: {mcp_servers: [s]}
          alone: {}
    ";
    let project = Project::new(&server, team);
    for (agent, cause) in [
        ("lead", "agents.yaml:5: CHILD_KEY is not set"),
        ("planner", "agents.yaml:8: ANTHROPIC_API_KEY is not set"),
        ("user", "agents.yaml:1: the variable TOKEN is not set"),
    ] {
        project.omni(&["run", "--agent", agent, "Go"]).exits(2).says(cause).says("export ");
    }
    assert_eq!(server.count(), 0);
    project.omni(&["run", "--agent", "alone", "Go"]).exits(0);
}

#[test]
fn huge_and_hostile_files_are_refused() {
    let laughs: String = (1..30).map(|n| format!("x-{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))).collect();
    let chain: String = (0..5000).map(|n| format!("  a{n}: {{sub_agents: [a{}]}}\n", n + 1)).collect();
    let cases: [(Vec<u8>, &str); 6] = [
        (vec![b'#'; (1 << 20) + 1], "the limit of 1 MiB"),
        (b"agents: {caf\xe9: }".to_vec(), "save it as UTF-8"),
        ("{a: ".repeat(200_000).into(), "nested too deeply"),
        (format!("x-0: &a0 [1]\n{laughs}").into(), "fewer aliases"),
        (format!("a: &a {}\nb: [{}]", "x".repeat(500_000), "*a,".repeat(1000)).into(), "fewer aliases"),
        (format!("agents:\n{chain}  a5000:").into(), "deeper than max_depth"),
    ];
    let project = Project::bare();
    for (team, cause) in cases {
        project.write("agents.yaml", team);
        check(&project, &[]).run().exits(2).says("agents.yaml").says(cause);
    }
}
