//! The kinds of worker that a lead can start.

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;

use super::resolver::{Resolver, duplicate};
use crate::config::team::{Agent, Workers};
use crate::config::text::shown;
use crate::config::written::{self, WORKER_STEPS};
use crate::config::yaml::{self, Either, Location};
use crate::types::problem::Problem;

pub const SHIPPED: [(&str, &str); 4] = [
    ("explorer", include_str!("../../../profiles/explorer.yaml")),
    ("builder", include_str!("../../../profiles/builder.yaml")),
    ("reviewer", include_str!("../../../profiles/reviewer.yaml")),
    ("isolated-builder", include_str!("../../../profiles/isolated-builder.yaml")),
];

/// What every profile of one lead starts from.
struct Lead<'a> {
    worker: &'a Agent,
    model: &'a written::Model,
}

impl Resolver<'_> {
    pub fn workers(
        &mut self,
        lead: &Agent,
        model: &written::Model,
        listed: &[Either<String, written::Profile>],
        location: &Location,
    ) -> Result<Workers, Problem> {
        let plain = Agent {
            description: String::new(),
            instruction: String::new(),
            sub_agents: Vec::new(),
            max_steps: lead.max_steps.min(WORKER_STEPS),
            subagent_timeout: None,
            output_schema: None,
            verify: None,
            attempts: 1,
            worktree: false,
            ..lead.clone()
        };
        let lead = Lead { worker: &plain, model };
        let mut profiles = IndexMap::new();
        for (index, entry) in listed.iter().enumerate() {
            let location = location.at(index);
            let profile = match entry {
                Either::Full(profile) => self.profile(&lead, profile, self.folder, &location)?,
                Either::Short(name) => self.named_profile(&lead, name, &location)?,
            };
            if let Some(twin) = profiles.insert(profile.name.clone(), Arc::new(profile)) {
                return Err(duplicate("profile", &twin.name, &location));
            }
        }
        // `isolated-builder` needs a git repository. Keep it if it is the only profile, though, because a lead with no
        // profiles would start unrestricted workers instead.
        if !self.in_repository && profiles.len() > 1 {
            profiles.shift_remove("isolated-builder");
        }
        Ok(Workers { plain: Arc::new(plain), profiles })
    }

    fn named_profile(&mut self, lead: &Lead<'_>, name: &str, listed_at: &Location) -> Result<Agent, Problem> {
        check_profile_name(name, listed_at)?;
        let folder = self.folder.join("profiles");
        let mut files = ["yaml", "yml"].into_iter().map(|extension| folder.join(format!("{name}.{extension}")));
        if let Some(file) = files.find(|file| !self.built_in && file.exists()) {
            let (value, top) = yaml::parse(shown(&file), self.named_text(&file, listed_at)?)?;
            let profile: written::Profile = yaml::read(&value, &top)?;
            if profile.name != name {
                let cause = format!("the profile is listed as `{name}`, but named `{}`", profile.name);
                return Err(top.at("name").problem(cause).fix(format!("write `name: {name}`, or rename the file")));
            }
            return self.profile(lead, &profile, &folder, &top);
        }
        let Some((_, text)) = SHIPPED.into_iter().find(|(shipped, _)| *shipped == name) else {
            let files = folder.read_dir().into_iter().flatten().flatten();
            let own: Vec<String> = files.filter_map(|file| Some(file.path().file_stem()?.to_str()?.into())).collect();
            let known = own.iter().map(String::as_str).chain(SHIPPED.map(|(name, _)| name));
            return Err(listed_at.unknown("profile", name, known));
        };
        let (value, top) = yaml::parse(name.to_owned(), text.to_owned())?;
        // Report problems at the line of the team file that lists the profile, since users cannot edit a shipped one.
        self.profile(lead, &yaml::read(&value, &top)?, &folder, listed_at)
    }

    /// Paths in the profile are relative to `folder`.
    fn profile(
        &mut self,
        &Lead { worker, model }: &Lead<'_>,
        written: &written::Profile,
        folder: &Path,
        location: &Location,
    ) -> Result<Agent, Problem> {
        let name = &written.name;
        let lead = &worker.name;
        check_profile_name(name, &location.at("name"))?;
        if written.description.trim().is_empty() {
            let fix = "say what the profile is for; the lead chooses by it";
            return Err(location.at("description").problem("description is empty").fix(fix));
        }
        let narrow = |key: &str, wanted: Option<Vec<String>>, had: &[String]| {
            if let Some(extra) = wanted.iter().flatten().find(|wanted| !had.contains(wanted)) {
                let cause = format!("profile `{name}` has `{extra}`, which its lead `{lead}` lacks");
                let fix = format!("a profile only narrows: add `{extra}` to the {key} of `{lead}`");
                return Err(location.at(key).problem(cause).fix(fix));
            }
            Ok(wanted.unwrap_or_else(|| had.to_vec()))
        };
        let tools = written.tools.as_ref().map(|names| self.tools(names, &location.at("tools"))).transpose()?;
        let servers = written.mcp_servers.as_deref().unwrap_or_default();
        self.server_names.check_list(servers, &location.at("mcp_servers"))?;

        let mut governance = worker.governance.clone();
        governance.added = self.restrictions(&written.policy, "a profile's policy", &location.at("policy"))?;
        if !governance.enabled && !governance.added.is_empty() {
            let cause = format!("profile `{name}` has a policy, but its lead `{lead}` has governance off");
            return Err(location.at("policy").problem(cause).fix("remove `enabled: false` from the lead"));
        }
        let laid = self.check_and_merge(model, &written.model_config, &location.at("model_config"))?;
        Ok(Agent {
            name: name.clone(),
            description: written.description.trim().to_owned(),
            instruction: self.instruction(&written.instructions, folder, &location.at("instructions"))?,
            model: self.model(&laid, &location.at("model_config"))?,
            reasoning_effort: written.reasoning_effort.or(worker.reasoning_effort),
            tools: narrow("tools", tools.map(Vec::from_iter), &worker.tools)?,
            mcp_servers: narrow("mcp_servers", written.mcp_servers.clone(), &worker.mcp_servers)?,
            governance,
            max_steps: written.max_steps.map_or(worker.max_steps, |steps| steps.0.min(worker.max_steps)),
            verify: self.verify(name, &written.verify, &location.at("verify"))?,
            worktree: written.worktree,
            ..worker.clone()
        })
    }
}

fn check_profile_name(name: &str, location: &Location) -> Result<(), Problem> {
    if !name.is_empty() && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '_' | '-')) {
        return Ok(());
    }
    let fix = "use lowercase letters, digits, `_` and `-`";
    Err(location.problem(format!("`{name:.80}` cannot be the name of a profile")).fix(fix))
}
