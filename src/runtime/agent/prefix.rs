//! The part of a request that never changes: the instruction and the tools. It is recorded once and read back after.

use std::sync::Arc;

use anyhow::Result;

use super::AgentRun;
use crate::runtime::tools::merge_subagent;
use crate::types::change::Blobs;
use crate::types::event::{Event, Setup};
use crate::types::id::Digest;
use crate::types::job::Assignment;
use crate::types::message::ToolSpec;

const IN_WORKTREE: &str = "You work in a separate git worktree. Do not commit: omni commits what you leave there.";

#[derive(Default)]
pub struct Prefix {
    pub instruction: String,
    pub tools: Arc<[ToolSpec]>,
}

impl AgentRun<'_> {
    pub fn settle_prefix(&self) -> Result<Prefix> {
        let run = &self.context.run;
        let log = self.context.family.log();
        let recorded = run.state().setup.clone();
        if let Some(setup) = recorded {
            let instruction = String::from_utf8(log.get(setup.instruction)?)?;
            let read = || Ok(serde_json::from_slice(&log.get(setup.tools)?)?);
            return Ok(Prefix { instruction, tools: self.context.family.shared_tools(setup.tools, read)? });
        }

        let briefing = self.assignment.map(|assignment| briefing(assignment, &run.start.request.message));
        let isolation = self.context.workdir.tree.map_or("", |_| IN_WORKTREE);
        let parts = [&briefing.unwrap_or_default(), &self.agent.instruction, isolation, &self.toolbox.instructions()];
        let parts: Vec<&str> = parts.iter().map(|part| part.trim()).filter(|part| !part.is_empty()).collect();
        let instruction = parts.join("\n\n");

        let mut tools = self.toolbox.specs();
        tools.extend(self.delegation_specs());
        tools.extend(merge_subagent::merge_spec(self));
        tools.extend(self.contract.specs());

        let encoded = serde_json::to_vec(&tools)?;
        let digest = Digest::of(&encoded);
        let tools = self.context.family.shared_tools(digest, || {
            log.put(encoded);
            Ok(tools)
        })?;

        run.record(Event::Prepared(Setup {
            instruction: log.put(instruction.clone().into_bytes()),
            tools: digest,
            provider: self.agent.model.provider,
            model: self.model.name().to_owned(),
            effort: self.model.effort(),
            max_steps: self.agent.max_steps,
        }));
        Ok(Prefix { instruction, tools })
    }
}

fn briefing(Assignment { role, output_path, .. }: &Assignment, task: &str) -> String {
    format!(
        "You are a worker in a team. Your role: {role}\n\nYour task: {task}\n\n\
         Write your result to {output_path} with write_file; that file is what your lead reads. \
         Then answer with a summary of one or two sentences."
    )
}
