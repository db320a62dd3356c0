//! Choosing a team, and the commands that write, check and trust a team file.

mod report;

use std::fs::{self, OpenOptions};
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::json;

use super::find::workspace;
use crate::config::{self, Loaded, Source, Team, Untrusted, shown};
use crate::types::job::Role;
use crate::types::problem::Problem;
use crate::{runtime, ui};

const SCHEMA_FILE: &str = "agents.schema.json";

#[derive(Clone, Debug, Default, clap::Args)]
pub struct TeamArgs {
    /// The team file [default: the nearest agents.yaml, else the built-in team]
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    pub team: Option<PathBuf>,
    /// The agent or profile to run [default: the lead]
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// The team's default model [default: $OMNI_MODEL]
    #[arg(long, value_name = "PROVIDER/MODEL")]
    pub model: Option<String>,
    /// The workspace [default: the current folder]
    #[arg(short = 'C', value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    pub dir: Option<PathBuf>,
}

pub struct Chosen {
    pub team: Team,
    /// The workspace's path, with symlinks resolved.
    pub workspace: PathBuf,
}

impl TeamArgs {
    /// Loads the team. Fails unless its file is trusted (a person at a terminal is asked) and every API key that the
    /// agent needs is set.
    pub fn choose(&self) -> anyhow::Result<Chosen> {
        let source = self.source()?;
        let loaded = config::load(&source)?;
        let role = loaded.team.role(self.agent.as_deref())?;
        if let Some(untrusted) = &loaded.untrusted {
            if !(ui::at_terminal() && confirm(untrusted)) {
                return Err(untrusted.problem().into());
            }
            loaded.trust_as(&untrusted.file)?;
        }
        check(&loaded, &role)?;
        Ok(Chosen { team: loaded.team, workspace: source.workspace })
    }

    /// Reuses the `--team` and `--model` of an earlier run. A new `--team` discards both, and a new `--model` wins.
    pub fn default_to(&mut self, earlier: Team) {
        if self.team.is_none() {
            self.team = earlier.file.filter(|_| earlier.named);
            let variable = config::chosen_model(None).filter(|_| earlier.model_from_variable);
            self.model = self.model.take().or(variable).or(earlier.chosen_model);
        }
    }

    pub fn source(&self) -> Result<Source, Problem> {
        let workspace = workspace(self.dir.as_deref())?;
        Ok(runtime::team_source(workspace, self.team.clone(), config::chosen_model(self.model.clone())))
    }
}

fn confirm(untrusted: &Untrusted) -> bool {
    ui::confirm(&format!("Trust {}? It does the following.", shown(&untrusted.file)), &untrusted.parts)
}

fn check(loaded: &Loaded, role: &Role) -> Result<(), Problem> {
    loaded.team.check_reachable(role)?;
    loaded.team.picked_model(role).iter().for_each(|notice| ui::note(notice));
    Ok(())
}

/// Validate the team file, and show each agent's model, tools and rules
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  omni check --team review.yaml")]
pub struct Check {
    #[command(flatten)]
    team: TeamArgs,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl Check {
    pub fn run(self) -> anyhow::Result<()> {
        let loaded = config::load(&self.team.source()?)?;
        let role = loaded.team.role(self.team.agent.as_deref())?;
        loaded.team.check_settings(&role)?;

        runtime::check_prices(&loaded.team, &role, &loaded.team.budget)?;
        let report = report::Report::of(&loaded, self.team.agent.is_some().then_some(&role));
        let ready = loaded.team.check_programs(&role).and_then(|()| check(&loaded, &role));
        if !self.json {
            report.lines().iter().for_each(|line| ui::out(&ui::inert(line)));
        } else if ready.is_ok() {
            ui::json(&report);
        }
        Ok(ready.inspect_err(|_| ui::note("The team is valid. Only a model, a key or a program is missing:"))?)
    }
}

/// Accept the programs, endpoints and permissions in this workspace's team file
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  omni trust -C ../project")]
pub struct Trust {
    /// The team file [default: the nearest agents.yaml]
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    team: Option<PathBuf>,
    /// The workspace [default: the current folder]
    #[arg(short = 'C', value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    dir: Option<PathBuf>,
    /// Take the trust back
    #[arg(long)]
    revoke: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl Trust {
    pub fn run(self) -> anyhow::Result<()> {
        let loaded = config::load(&TeamArgs { team: self.team, dir: self.dir, ..TeamArgs::default() }.source()?)?;
        let none = || Problem::new("there is no team file here to trust").fix("write one with `omni init`");
        let file = loaded.team.file.clone().ok_or_else(none)?;
        let headline = if self.revoke {
            config::revoke_trust(&file)?;
            "is no longer trusted"
        } else {
            loaded.trust_as(&file)?;
            if loaded.needs_trust_for().is_empty() { "holds nothing that needs trust" } else { "is trusted for:" }
        };
        let parts = if self.revoke { Vec::new() } else { loaded.needs_trust_for() };
        if self.json {
            ui::json(&json!({"file": file.to_string_lossy(), "trusted": !self.revoke, "covers": parts}));
        } else {
            ui::out(&ui::inert(&format!("{} {headline}", shown(&file))));
            parts.iter().for_each(|part| ui::out(&format!("  - {}", ui::inert(part))));
        }
        Ok(())
    }
}

/// Write a team file to start from
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  omni init --model openai/gpt-5.4-mini")]
pub struct Init {
    /// The model to write into it
    #[arg(long, value_name = "PROVIDER/MODEL")]
    model: Option<String>,
    /// Where to write it [default: the current folder]
    #[arg(short = 'C', value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    dir: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl Init {
    pub fn run(self) -> anyhow::Result<()> {
        let source = runtime::team_source(workspace(self.dir.as_deref())?, None, self.model);
        let [file, other_file] = config::FILE_NAMES.map(|name| source.workspace.join(name));
        let exists = |file| Problem::new(format!("{} already exists", shown(file))).fix("edit it, or remove it first");
        if other_file.exists() {
            return Err(exists(&other_file).into());
        }
        // Trust covers only the built-in team that is written here, not any profiles already in the folder.
        let built_in = config::load_built_in(&source)?;
        let text = starter(&source);
        match OpenOptions::new().write(true).create_new(true).open(&file) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => return Err(exists(&file).into()),
            opened => opened.and_then(|mut new| new.write_all(text.as_bytes())),
        }
        .with_context(|| format!("cannot write {}", shown(&file)))?;

        let schema = source.workspace.join(SCHEMA_FILE);
        // Remove the file first, so that if it is a symlink the write does not follow it.
        fs::remove_file(&schema).ok();
        fs::write(&schema, format!("{:#}\n", config::team_schema()))
            .with_context(|| format!("cannot write {}", shown(&schema)))?;

        built_in.trust_as(&file)?;
        if self.json {
            ui::json(&json!({"file": file.to_string_lossy(), "schema": schema.to_string_lossy()}));
        } else {
            ui::out(&ui::inert(&format!("Wrote {}, and {SCHEMA_FILE} for your editor.", shown(&file))));
            ui::note("Edit it, see it with `omni check`, and start it with `omni run \"your task\"`.");
        }
        Ok(())
    }
}

/// The built-in team, with a few settings to start from.
fn starter(source: &Source) -> String {
    let model = match source.model.as_ref().and_then(|model| model.split_once('/')) {
        Some((provider, model)) => format!("model_config:\n  provider: {provider}\n  model: {}", json!(model)),
        None => "# With no model named, omni picks one for the first provider whose key is set.\n\
                 # model_config: {provider: openai, model: gpt-5.4-mini}"
            .to_owned(),
    };
    format!(
        "# yaml-language-server: $schema={SCHEMA_FILE}\n\n{model}\n\n# budget: {{model_cost_usd: 5}}\n\n{}",
        config::BUILT_IN_TEAM
    )
}
