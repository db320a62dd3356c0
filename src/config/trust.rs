//! Which parts of a team file can do harm, and which of those a person has accepted.

use std::collections::HashSet;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use serde::Serialize;

use super::team::Team;
use super::text::shown;
use crate::fs::home;
use crate::types::problem::Problem;

/// A team file that omni found by itself, and that has parts which nobody has trusted yet.
#[derive(Clone, Debug)]
pub struct Untrusted {
    pub file: PathBuf,
    /// A description of each untrusted part.
    pub parts: Vec<String>,
}

impl Untrusted {
    pub fn problem(&self) -> Problem {
        let file = shown(&self.file);
        let parts = self.parts.iter().map(|part| format!("\n  - {part}"));
        Problem::new(format!("{file} is not trusted, or has changed since it was:{}", parts.collect::<String>()))
            .fix(format!("if you accept all of that, run `omni trust`, or name the file with `--team {file}`"))
    }
}

/// Everything in a team file that needs trust, such as the programs it runs and the endpoints it calls.
#[derive(Default)]
pub struct Concerns(IndexSet<Concern>);

#[derive(PartialEq, Eq, Hash)]
struct Concern {
    what: String,
    /// Details that trust covers but that `what` does not show, such as a header's value.
    unshown: String,
    scripts: Vec<PathBuf>,
}

impl Concerns {
    pub fn add(&mut self, what: String, unshown: &impl Serialize) {
        self.add_program(what, unshown, Vec::new());
    }

    pub fn add_program(&mut self, what: String, unshown: &impl Serialize, scripts: Vec<PathBuf>) {
        let unshown = serde_json::to_string(unshown).unwrap_or_default();
        // Control characters are escaped rather than removed, so that no text can hide inside an escape sequence.
        let spell = |c: char| if "'\"\\".contains(c) { c.to_string() } else { c.escape_debug().to_string() };
        self.0.insert(Concern { what: what.chars().map(spell).collect(), unshown, scripts });
    }

    pub fn untrusted(&self, file: &Path) -> Result<Option<Untrusted>, Problem> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let accepted = fs::read_to_string(record_of(file)?).unwrap_or_default();
        let accepted: HashSet<&str> = accepted.lines().collect();
        let new = self.0.iter().filter(|concern| !accepted.contains(concern.digest().as_str()));
        let parts: Vec<String> = new.map(|concern| concern.what.clone()).collect();
        Ok((!parts.is_empty()).then(|| Untrusted { file: file.to_owned(), parts }))
    }
}

impl Concern {
    fn digest(&self) -> String {
        let contents = self.scripts.iter().map(|script| {
            let hash = File::open(script).and_then(|file| Ok(blake3::Hasher::new().update_reader(file)?.finalize()));
            hash.map(|hash| hash.to_string()).ok()
        });
        let whole = serde_json::json!([self.what, self.unshown, contents.collect::<Vec<_>>()]);
        blake3::hash(whole.to_string().as_bytes()).to_string()
    }
}

impl Loaded {
    /// Describes everything in this team that needs trust.
    pub fn needs_trust_for(&self) -> Vec<&str> {
        self.concerns.0.iter().map(|concern| concern.what.as_str()).collect()
    }

    /// Records that a person trusts `file` for everything in [`Self::needs_trust_for`].
    pub fn trust_as(&self, file: &Path) -> Result<(), Problem> {
        record(file, self.concerns.0.iter().map(|concern| concern.digest() + "\n").collect())
    }
}

pub fn revoke_trust(file: &Path) -> Result<(), Problem> {
    record(file, String::new())
}

fn record(file: &Path, digests: String) -> Result<(), Problem> {
    let record = record_of(file)?;
    let folder = record.parent().unwrap_or(&record);
    let write = || -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut new = tempfile::NamedTempFile::new_in(folder)?;
        new.write_all(digests.as_bytes())?;
        Ok(new.persist(&record).map(drop)?)
    };
    write().map_err(|error| {
        Problem::new(format!("cannot record trust in {}: {error}", folder.display()))
            .fix("make that folder writable, or set OMNI_STATE_DIR")
    })
}

/// The path of the trust record for `file`. It is in omni's state folder, which no agent can touch.
fn record_of(file: &Path) -> Result<PathBuf, Problem> {
    Ok(home::state_dir()?.join("trusted").join(blake3::hash(file.as_os_str().as_bytes()).to_string()))
}

pub struct Loaded {
    pub team: Team,
    /// While this is set, the team must not run.
    pub untrusted: Option<Untrusted>,
    pub(super) concerns: Concerns,
}
