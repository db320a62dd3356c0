//! What an agent's model is sent: the prefix, the chat so far, and the run's own conversation.

use std::borrow::Cow;

use anyhow::Result;

use super::prefix::Prefix;
use crate::runtime::execution::RunContext;
use crate::runtime::family::Run;
use crate::runtime::tools::{ReadFile, Tool, Toolset, is_offloaded};
use crate::state::Conversation;
use crate::types::builtin::READ_FILE;
use crate::types::message::{ToolSpec, Turn};

pub struct ModelInput<'a> {
    run: &'a Run,
    pub prefix: Prefix,
    /// The conversation that this run continues.
    history: Vec<Turn>,
    /// `read_file`, if the prefix lacks it. It is offered once there is an offloaded result to read.
    reader: Option<ToolSpec>,
}

impl<'a> ModelInput<'a> {
    pub fn new(tools: &Toolset<'a>, prefix: Prefix) -> Result<Self> {
        let RunContext { family, run, .. } = tools.context.caller;
        let history = Conversation::of_chat(&family.journal.chat(run.start.request.options.continues)?);
        let lacks_reader = prefix.tools.iter().all(|tool| tool.name != READ_FILE);
        Ok(Self { run, prefix, history, reader: lacks_reader.then(|| ReadFile.spec(&tools.context)) })
    }

    /// What has been said, without the messages that wait for the next request.
    pub fn conversation(&self) -> Conversation {
        Conversation::of(self.history.clone(), &self.run.state())
    }

    pub fn waiting_messages(&self) -> Vec<Turn> {
        self.run.state().inbox.iter().map(|(text, _)| Turn::User(text.clone())).collect()
    }

    /// The tools on offer now.
    pub fn tools(&self) -> Cow<'_, [ToolSpec]> {
        let mut tools = Cow::Borrowed(&*self.prefix.tools);
        if let Some(reader) = self.reader.as_ref().filter(|_| self.has_offloaded()) {
            tools.to_mut().push(reader.clone());
        }
        tools
    }

    fn has_offloaded(&self) -> bool {
        let state = self.run.state();
        let own = state.all_steps().flat_map(|step| &step.calls).flat_map(|call| &call.result);
        let earlier = self.history.iter().flat_map(|turn| match turn {
            Turn::Step { results, .. } => results.as_slice(),
            Turn::User(_) => &[],
        });
        own.chain(earlier).any(is_offloaded)
    }

    /// An upper bound on the tokens of the next request: the provider's last count, plus one for each byte added since.
    pub fn max_tokens(&self) -> u64 {
        // `read_file` may be new since the provider counted.
        let added_tools: u64 = self.tools().iter().skip(self.prefix.tools.len()).map(max_tokens_in_json).sum();
        let counted = self.run.state().open_step().map(|step| {
            let results =
                step.calls.iter().flat_map(|call| &call.result).map(|result| max_tokens_in_text(&result.text));
            step.usage.tokens().saturating_add(results.sum::<u64>() + MESSAGE_FRAMING)
        });
        let whole = || {
            max_tokens_in_request(&self.prefix.instruction, &self.conversation().turns)
                + max_tokens_in_json(&self.prefix.tools)
        };
        counted.unwrap_or_else(whole).saturating_add(added_tools + max_tokens_in_turns(&self.waiting_messages()))
    }
}

/// What a provider may add to each message, and to a whole request, in tokens.
const MESSAGE_FRAMING: u64 = 16;
const REQUEST_FRAMING: u64 = 400;

/// A bound on the tokens of a request, without its tools.
pub fn max_tokens_in_request(instruction: &str, turns: &[Turn]) -> u64 {
    REQUEST_FRAMING + max_tokens_in_text(instruction) + max_tokens_in_turns(turns)
}

fn max_tokens_in_text(text: &str) -> u64 {
    text.len() as u64 + MESSAGE_FRAMING
}

fn max_tokens_in_json(value: &impl serde::Serialize) -> u64 {
    serde_json::to_vec(value).map_or(0, |json| json.len() as u64)
}

fn max_tokens_in_turns(turns: &[Turn]) -> u64 {
    let most = |turn: &Turn| match turn {
        Turn::User(text) => max_tokens_in_text(text),
        Turn::Step { reply, results } => {
            max_tokens_in_json(&reply.parts)
                + results.iter().map(|result| max_tokens_in_text(&result.text)).sum::<u64>()
        }
    };
    turns.iter().map(most).sum()
}
