//! A family that is stopped again and again, and what must hold when it ends.
//!
//! In every step, each child calls `mark`, which cannot be repeated, and appends to its own file. A builder works in a
//! worktree and runs a command instead of `mark`; the lead then merges each builder, and runs a command of its own.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::time::Duration;

use rusqlite::OptionalExtension;

use super::{ASK_TO_DELETE, append, journal};
use crate::results::snapshot;
use crate::support::*;

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub declared: usize,
    pub workers: usize,
    pub builders: usize,
    /// How many steps each child works for.
    pub steps: usize,
    /// Whether all children start from one step of the lead's, or from two.
    pub together: bool,
    pub jobs: usize,
    /// The first limit on model calls, which must be too low.
    pub budget: usize,
}

impl Layout {
    pub fn random(random: &mut fastrand::Rng) -> Self {
        Self {
            declared: random.usize(1..4),
            workers: random.usize(1..5),
            builders: random.usize(..3),
            steps: random.usize(1..4),
            together: random.bool(),
            jobs: random.usize(1..7),
            budget: random.usize(1..6),
        }
    }

    /// `d0` is the one that must ask.
    fn children(self) -> impl Iterator<Item = String> {
        let named = |letter: char, count| (0..count).map(move |n| format!("{letter}{n}"));
        named('d', self.declared).chain(named('w', self.workers)).chain(named('b', self.builders))
    }

    fn spawn(self) -> Reply {
        Reply::spawn(
            (0..self.workers)
                .map(|n| worker_as(&format!("w{n}"), "plain"))
                .chain((0..self.builders).map(|n| worker_as(&format!("b{n}"), "isolated"))),
        )
    }

    fn merge_builders(self, request: &Request) -> Reply {
        let spawned: Value = serde_json::from_str(&request.results()[0]).unwrap();
        let builders = spawned["results"].items()[self.workers..].iter();
        let merges = builders.map(|row| ("merge_subagent", json!({"run_id": row["run_id"]})));
        Reply::calls(merges.chain([command("lead", 0)]))
    }

    fn reply(self, request: &Request) -> Reply {
        let name = who(request);
        let step = request.step();
        if name == "lead" {
            let delegate = |reply: Reply, n| reply.and_call("delegate_helper", json!({"query": format!("d{n}")}));
            return match (step, self.together) {
                (0, true) => (0..self.declared).fold(self.spawn(), delegate),
                (0, false) => (0..self.declared).fold(Reply::text(""), delegate),
                (1, false) => self.spawn(),
                (1, true) | (2, false) if self.builders > 0 => self.merge_builders(request),
                _ => Reply::text(request.said_by("tool").join("\n")),
            };
        }
        if step == self.steps {
            return Reply::text(format!("{name} is done"));
        }
        let mark = match name.starts_with('b') {
            true => command(&name, step),
            false => ("mark", json!({"key": format!("{name}-{step}")})),
        };
        let reply = Reply::calls([mark, append(&format!("{name}.md"), &step.to_string())]);
        let asks = name == "d0" && step + 1 == self.steps;
        if asks { reply.and_call("delete_file", json!({"path": "junk.txt"})) } else { reply }
    }
}

fn command(name: &str, step: usize) -> (&'static str, Value) {
    ("execute", json!({"command": format!("echo {name}-{step} >> {name}.txt")}))
}

fn who(request: &Request) -> String {
    request.worker().unwrap_or_else(|| request.task())
}

const TEAM: &str = r#"
model_config: {provider: openai-compatible, model: scripted, base_url: '$URL', headers: {x-process: '${PROCESS}'}}
tools:
  mark: {description: Marks., parameters: {key: string}, command: [sh, -c, 'echo "$(cat)" >> ../marks.log']}
agents:
  lead:
    system_instruction: You lead.
    tools: [files, mark, execute]
    enable_subagents: true
    sub_agents: [helper]
    worker_profiles: [{name: plain, description: Works.}, {name: isolated, description: Builds., worktree: true}]
    governance_config: {policy: {allow: [{capability: "process.exec*"}]}}
  helper: {system_instruction: You help., tools: [files, mark]}
"#;

pub struct Family {
    pub server: Server,
    pub project: Project,
    /// The statuses that it has been found in, between processes.
    pub stops: Vec<String>,
    layout: Layout,
    /// For each process, how many replies of each agent were recorded before it started.
    recorded: Vec<HashMap<String, usize>>,
    at_start: BTreeMap<PathBuf, (u32, String)>,
}

impl Family {
    pub fn new(layout: Layout, latency: Duration) -> Self {
        let server = Server::start(move |request| layout.reply(request).delayed(latency));
        let project = Project::new(&server, &format!("{ASK_TO_DELETE}{TEAM}"));
        project.write("junk.txt", "junk");
        project.write("../marks.log", "");
        if layout.builders > 0 {
            ["lead", "b0", "b1"].iter().for_each(|name| project.write(format!("{name}.txt"), ""));
            project.git_init();
        }
        let at_start = snapshot(&project.workspace);
        // This makes the journal.
        project.omni(&["runs"]).exits(0);
        Self { server, project, stops: Vec::new(), layout, recorded: Vec::new(), at_start }
    }

    /// What a person would type next, or `None` once the family has succeeded.
    pub fn next_command(&mut self) -> Option<Command> {
        let jobs = self.layout.jobs.to_string();
        let budget = format!("model_calls={}", self.layout.budget);
        let id = self.root().unwrap_or_default();
        let args = match (!id.is_empty()).then(|| self.settled_status(&id)).as_deref() {
            None => vec!["run", "-j", &jobs, "--budget", &budget, "lead"],
            Some("succeeded") => return None,
            Some("interrupted") => vec!["resume", &id],
            Some("awaiting_approval") => vec!["approve", &id, "--resume"],
            Some("awaiting_budget") => vec!["resume", &id, "--budget", "model_calls=1000"],
            Some(_) => panic!("{:?}: {:#}", self.layout, self.project.status(&id)),
        };
        assert!(self.recorded.len() < 40, "{:?} makes no progress: {:?}", self.layout, self.stops);
        self.recorded.push(self.recorded_replies());
        Some(self.project.command(&args).env("PROCESS", (self.recorded.len() - 1).to_string()))
    }

    fn root(&self) -> Option<String> {
        let sql = "SELECT printf('%016x', family) FROM events LIMIT 1";
        journal(&self.project).query_row(sql, [], |row| row.get(0)).optional().unwrap()
    }

    /// A killed process's lock lives on for a moment if it was just starting a command.
    fn settled_status(&mut self, id: &str) -> String {
        let mut status = Value::Null;
        wait_until("nothing drives the family", || {
            status = self.project.status(id)["status"].take();
            status != "working"
        });
        self.stops.push(status.text().to_owned());
        status.text().to_owned()
    }

    fn recorded_replies(&self) -> HashMap<String, usize> {
        let sql = "SELECT s.body ->> '$.started.request.message', count(*) FROM events s JOIN events r USING (run)
                   WHERE s.kind = 'started' AND r.kind = 'model_replied' GROUP BY run";
        let name = |task: String| task.trim_start_matches("Be worker ").trim_end_matches('.').to_owned();
        let journal = journal(&self.project);
        let mut query = journal.prepare(sql).unwrap();
        let rows = query.query_map([], |row| Ok((name(row.get(0)?), row.get::<_, u32>(1)? as usize))).unwrap();
        rows.map(Result::unwrap).collect()
    }

    /// Gives how many calls ended as `unknown_outcome`.
    #[track_caller]
    pub fn assert_whole(&self) -> usize {
        let project = &self.project;
        let layout = self.layout;
        let requests = self.server.requests();
        let integrity: String = journal(project).query_row("PRAGMA integrity_check", [], |row| row.get(0)).unwrap();
        assert_eq!(integrity, "ok");

        for request in &requests {
            let process: usize = request.header("x-process").unwrap().parse().unwrap();
            let recorded = self.recorded[process].get(&who(request)).copied().unwrap_or(0);
            assert!(request.step() >= recorded, "{}'s reply {} was requested again", who(request), request.step());
        }

        let report = project.status(&self.root().unwrap());
        let replies = self.recorded_replies();
        assert_eq!(report["children"], json!({"total": layout.children().count(), "failed": 0}));
        assert!(!project.exists("junk.txt"));
        assert!(self.stops.iter().any(|stop| stop == "awaiting_budget"), "the budget was lost: {:?}", self.stops);
        let mut unknown = 0;
        for name in layout.children() {
            assert_eq!(replies[&name], layout.steps + 1, "{name}");
            assert_has(report["response"].text(), &format!("{name} is done"));
            assert_eq!(
                project.read(format!("{name}.md")),
                (0..layout.steps).map(|step| step.to_string()).collect::<String>()
            );
            let results = requests.iter().rfind(|request| who(request) == name).unwrap().said_by("tool");
            let marks = project.read(if name.starts_with('b') { format!("{name}.txt") } else { "../marks.log".into() });
            for step in 0..layout.steps {
                unknown += ran_once(&marks, &format!("{name}-{step}"), &results[2 * step]);
            }
        }
        if layout.builders > 0 {
            let told = requests.iter().rfind(|request| who(request) == "lead").unwrap().said_by("tool").pop().unwrap();
            unknown += ran_once(&project.read("lead.txt"), "lead-0", &told);
            assert_eq!(project.git(&["worktree", "list"]).lines().count(), 1);
        }

        let sql = "SELECT count(*) FROM events WHERE body ->> '$.call_finished.result.outcome' != 'success'";
        let unsuccessful: u32 = journal(project).query_row(sql, [], |row| row.get(0)).unwrap();
        assert_eq!(unsuccessful as usize, unknown, "{}", project.omni(&["trace", "--steps"]).stdout);
        self.assert_undoable();
        unknown
    }

    fn assert_undoable(&self) {
        let project = &self.project;
        project.omni(&["undo", "last"]).exits(0);
        // Without a sandbox, nothing can record a command that was killed with omni.
        let has_sandbox = project.program("sh").args(["-c", "bwrap --unshare-all --ro-bind / / true"]).run().code == 0;
        if !has_sandbox && self.layout.builders > 0 {
            project.write("lead.txt", "");
        }
        assert_eq!(snapshot(&project.workspace), self.at_start);
    }
}

/// Gives 1 if the call was in flight when omni stopped, so that it may not have run.
#[track_caller]
fn ran_once(marks: &str, mark: &str, told: &str) -> usize {
    let times = marks.matches(mark).count();
    let was_in_flight = told.contains("unknown_outcome");
    assert!(times == 1 || times == 0 && was_in_flight, "{mark} ran {times} times: {told}");
    usize::from(was_in_flight)
}
