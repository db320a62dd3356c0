//! The part of a request that never changes: the instruction and the tools. It is recorded once and read back after.

use std::sync::Arc;

use anyhow::Result;

use crate::model::Model;
use crate::runtime::execution::RunContext;
use crate::runtime::tools::{ToolContext, Toolset};
use crate::tools::files::page::{Window, page};
use crate::types::change::Blobs;
use crate::types::event::{Event, Setup};
use crate::types::id::Digest;
use crate::types::job::Assignment;
use crate::types::message::ToolSpec;
use crate::workspace::{Link, Masker, Occasion, Workspace, skills};

const IN_WORKTREE: &str = "You work in a separate git worktree. Do not commit: omni commits what you leave there.";
const GUIDANCE_FILE: &str = "AGENTS.md";

pub struct Prefix {
    pub instruction: String,
    pub tools: Arc<[ToolSpec]>,
}

impl Prefix {
    /// Reads the run's recorded prefix, or builds and records one if there is none yet.
    pub async fn load_or_record(tools: &Toolset<'_>, model: &Model, assignment: Option<&Assignment>) -> Result<Self> {
        let ToolContext { caller: RunContext { family, run, .. }, agent, .. } = &tools.context;
        let log = family.log();
        let recorded = run.state().setup.clone();
        if let Some(setup) = recorded {
            let instruction = String::from_utf8(log.get(setup.instruction)?)?;
            let read = || Ok(serde_json::from_slice(&log.get(setup.tools)?)?);
            return Ok(Self { instruction, tools: family.shared_tools(setup.tools, read)? });
        }

        let instruction = run.unless_stopped(instruction(tools, assignment)).await?;
        let specs = tools.specs();
        let encoded = serde_json::to_vec(&specs)?;
        let digest = Digest::of(&encoded);
        let specs = family.shared_tools(digest, || {
            log.put(encoded);
            Ok(specs)
        })?;
        run.record(Event::Prepared(Setup {
            instruction: log.put(instruction.clone().into_bytes()),
            tools: digest,
            provider: agent.model.provider,
            model: model.name().to_owned(),
            effort: model.effort(),
            max_steps: agent.max_steps,
        }));
        Ok(Self { instruction, tools: specs })
    }
}

async fn instruction(tools: &Toolset<'_>, assignment: Option<&Assignment>) -> String {
    let ToolContext { caller, agent, skills, .. } = &tools.context;
    let parts = [
        assignment.map(|assignment| briefing(assignment, &caller.run.start.request.message)),
        Some(agent.instruction.clone()),
        caller.workdir.tree.map(|_| IN_WORKTREE.to_owned()),
        guidance(&caller.workdir.workspace).await.map(|text| format!("From {GUIDANCE_FILE}:\n\n{}", text.trim())),
        skills::listing(skills),
    ];
    let parts = parts.iter().flatten().chain(&tools.failures).map(|part| part.trim());
    Vec::from_iter(parts.filter(|part| !part.is_empty())).join("\n\n")
}

/// The first page of the workspace's `AGENTS.md`.
async fn guidance(workspace: &Workspace) -> Option<&str> {
    if workspace.guidance.get().is_none() && workspace.root().join(GUIDANCE_FILE).exists() {
        workspace.secrets.refresh(Occasion::BeforeCall).await;
    }
    let read = || {
        let file = workspace.locate(GUIDANCE_FILE, Link::Follow, &[]).ok().filter(|file| !file.secret)?;
        file.host().metadata().ok().filter(|found| found.len() > 0)?;
        let text = page(&file, Window::default(), Some(&Masker::for_everyone(&workspace.secrets))).ok()?;
        Some(text).filter(|text| !text.trim().is_empty())
    };
    workspace.guidance.get_or_init(read).as_deref()
}

fn briefing(Assignment { role, output_path, .. }: &Assignment, task: &str) -> String {
    format!(
        "You are a worker in a team. Your role: {role}\n\nYour task: {task}\n\n\
         Write your result to {output_path} with write_file; that file is what your lead reads. \
         Then answer with a summary of one or two sentences."
    )
}
