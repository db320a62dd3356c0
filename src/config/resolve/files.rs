//! The files that a team names. Agents cannot write them, and those outside its folder need trust.

use std::path::{Path, PathBuf};

use super::resolver::Resolver;
use crate::config::text::{self, shown};
use crate::config::written;
use crate::config::yaml::{Either, Location};
use crate::policy::is_secret;
use crate::types::problem::Problem;

impl Resolver<'_> {
    pub fn path(&self, written: &str) -> PathBuf {
        match (Path::new(written).strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.folder.join(written),
        }
    }

    /// Forbids agents to write the path and, if it is a symlink, its target.
    pub fn protect(&mut self, path: &Path) {
        let itself =
            path.parent().zip(path.file_name()).and_then(|(up, name)| Some(up.canonicalize().ok()?.join(name)));
        self.protected.extend(itself.into_iter().chain(path.canonicalize()));
    }

    /// Registers a file or folder whose text a model will see, and returns its real path. It becomes protected, and
    /// needs trust if it is outside the team file's folder, in `.git`, or named like a secret.
    pub fn register_model_input(&mut self, path: &Path) -> PathBuf {
        self.protect(path);
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let harmless = real.strip_prefix(self.folder).is_ok_and(|inside| {
            !inside.iter().any(|part| part.eq_ignore_ascii_case(".git")) && !is_secret(&inside.to_string_lossy())
        });
        if !harmless {
            self.concerns.add(format!("sends {} to a model", real.display()), &());
        }
        real
    }

    pub fn named_text(&mut self, path: &Path, location: &Location) -> Result<String, Problem> {
        // Reading a pipe or a device could wait for ever.
        if !path.is_file() {
            let fix = "give its path from the folder of the file that names it";
            return Err(location.problem(format!("there is no file {}", shown(path))).fix(fix));
        }
        let real = self.register_model_input(path);
        if let Some(text) = self.texts.get(&real) {
            return Ok(text.clone());
        }
        let text = text::read_file(path).map_err(|problem| location.locate(problem))?;
        self.texts.insert(real, text.clone());
        Ok(text)
    }

    pub fn instruction(
        &mut self,
        written: &Option<Either<String, written::File>>,
        folder: &Path,
        location: &Location,
    ) -> Result<String, Problem> {
        Ok(match written {
            None => String::new(),
            Some(Either::Short(text)) => text.trim().to_owned(),
            Some(Either::Full(named)) => self.named_text(&folder.join(&named.file), location)?.trim().to_owned(),
        })
    }
}
