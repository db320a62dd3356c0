//! Decides which of omni's environment variables are withheld from the programs that it starts.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::Path;

use tokio::process::Command;

use super::team::Team;
use super::template::Template;
use crate::types::provider::Provider;

/// Variables that are withheld in addition to each provider's key variables.
const ALWAYS_WITHHELD: [&str; 4] = ["AZURE_API_KEY", "OLLAMA_API_KEY", "OMNI_TOKEN", "OMNI_SOCKET"];

/// The variables that no child program inherits: providers' keys, and those that would let it control omni.
pub struct WithheldVariables(HashSet<String>);

impl WithheldVariables {
    pub fn of(team: &Team) -> Self {
        let usual = Provider::ALL.into_iter().flat_map(Provider::key_variables).copied();
        let mut names: HashSet<String> = usual.chain(ALWAYS_WITHHELD).map(String::from).collect();
        let workers = team.agents.values().filter_map(|agent| agent.workers.as_ref());
        for agent in team.agents.values().chain(workers.flat_map(|workers| workers.profiles.values())) {
            names.extend(agent.model.api_key_env.clone());
            for (header, value) in &agent.model.headers {
                if ["auth", "key", "token", "secret"].iter().any(|word| header.to_lowercase().contains(word)) {
                    names.extend(variables(value).map(String::from));
                }
            }
        }
        Self(names)
    }

    pub fn contains(&self, name: &str) -> bool {
        self.0.contains(name)
    }

    /// Builds a command that runs outside the sandbox, in `folder`, without the withheld variables.
    pub fn command(&self, program: impl AsRef<OsStr>, folder: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(folder).env("PWD", folder);
        for name in &self.0 {
            command.env_remove(name);
        }
        command
    }
}

/// The names of the variables that a template reads.
pub fn variables(template: &Template) -> impl Iterator<Item = &str> {
    template.0.split("${").skip(1).filter_map(|rest| rest.split([':', '}']).next())
}
