//! Agent Skills: folders with a `SKILL.md`, named in the prompt and read on demand.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};
use serde::Deserialize;

use super::path::SKILLS;
use crate::config::read_text;
use crate::fs::tree::{Tree, is_link, retry_if_out_of_files};
use crate::types::problem::Warn;

pub struct Skill {
    /// `/omni/skills/<name>`.
    pub path: String,
    pub tree: Tree,
    name: String,
    description: String,
}

#[derive(Deserialize)]
struct FrontMatter {
    name: String,
    description: String,
}

/// Loads `folder` as one skill if it has a `SKILL.md`, or else the skills in it. A faulty one is reported and skipped.
pub fn load(folder: &Path, warn: &Warn) -> Vec<Arc<Skill>> {
    let is_skill = |folder: &Path| folder.join("SKILL.md").is_file();
    let mut folders = vec![folder.to_owned()];
    if !is_skill(folder) {
        let entries = retry_if_out_of_files(|| fs::read_dir(folder)).into_iter().flatten().flatten();
        folders = entries.map(|entry| entry.path()).filter(|folder| is_skill(folder)).collect();
        folders.sort();
    }
    if folders.is_empty() {
        warn(&format!("{} holds no skill: each is a folder with a SKILL.md", folder.display()));
    }
    let mut skills = Vec::new();
    for skill in folders {
        match read(&skill, folder) {
            Ok(skill) => skills.push(Arc::new(skill)),
            Err(why) => warn(&format!("the skill in {} is left out: {why:#}", skill.display())),
        }
    }
    skills
}

fn read(folder: &Path, listed: &Path) -> anyhow::Result<Skill> {
    // Skills in a cloned repository load without being trusted, so a symlink must not expose some other folder.
    let tree = Tree::open(folder)?;
    ensure!(tree.root().starts_with(listed.canonicalize()?), "it is a link; list its target under `skills`");
    let (bytes, _) = tree.read("SKILL.md")?.filter(|(_, mode)| !is_link(*mode)).context("SKILL.md is a link")?;
    let text = read_text(&bytes).context("SKILL.md is not text")?;
    let header = text.strip_prefix("---").and_then(|rest| rest.split_once("\n---"));
    let (header, _) = header.context("SKILL.md must start with `name` and `description` between two `---` lines")?;
    let FrontMatter { name, description } = serde_yaml::from_str(header).context("the header of SKILL.md")?;
    let plain = name.chars().all(|c| c.is_alphanumeric() || c == '-' || c == '_');
    ensure!(plain && (1..=64).contains(&name.chars().count()), "its name must be 1 to 64 letters, digits, `-` and `_`");
    let description = description.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(1024).collect();
    Ok(Skill { path: format!("{SKILLS}/{name}"), tree, name, description })
}

pub fn listing(skills: &[Arc<Skill>]) -> Option<String> {
    let lines: String = skills.iter().map(|skill| format!("\n- {}: {}", skill.name, skill.description)).collect();
    (!skills.is_empty())
        .then(|| format!("Skills. When one fits the task, first read {SKILLS}/<name>/SKILL.md with read_file.{lines}"))
}
