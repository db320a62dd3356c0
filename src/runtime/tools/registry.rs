//! The list of omni's own tools.

use super::tool::Tool;

/// Tools that an agent has without listing them are offered in this order.
pub static BUILT_IN: &[&dyn Tool] = &[
    &super::ls::Ls,
    &super::read_file::ReadFile,
    &super::glob::Glob,
    &super::grep::Grep,
    &super::write_file::WriteFile,
    &super::edit_file::EditFile,
    &super::move_file::MoveFile,
    &super::delete_file::DeleteFile,
    &super::execute::Execute,
    &super::spawn_subagents::SpawnSubagents,
    &super::merge_subagent::MergeSubagent,
    &super::final_answer::FinalAnswer,
    &super::cannot_answer::CannotAnswer,
];

pub fn built_in(name: &str) -> Option<&'static dyn Tool> {
    BUILT_IN.iter().copied().find(|tool| tool.name() == name)
}

/// The names that a team file can use under `tools`.
pub fn listable_tools() -> Vec<&'static str> {
    BUILT_IN.iter().filter(|tool| tool.can_be_listed()).map(|tool| tool.name()).collect()
}
