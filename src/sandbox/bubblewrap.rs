//! Finds bubblewrap, and tries whether it works here.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::mounts::Mounts;
use super::recorder::Recorder;
use super::system;
use crate::fs::tree::retry_if_out_of_files;
use crate::workspace::Workspace;

/// Without `--cap-drop`, a command run as root could unmount what protects a path. `--new-session` and
/// `--die-with-parent` are left out: `process` gives bubblewrap a session, and ends the sandbox through its group.
pub const ISOLATION: [&str; 3] = ["--unshare-all", "--cap-drop", "ALL"];

const UBUNTU_FIX: &str = "On Ubuntu 24.04 it needs an AppArmor profile: `sudo apt install apparmor-profiles`, then \
    `sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/` and \
    `sudo systemctl reload apparmor`";

/// A `bwrap` that has been seen to work here.
pub struct Bubblewrap {
    pub program: PathBuf,
    /// What every command sees: the system and the toolchains.
    pub system: Mounts,
    /// Why this system does not let omni record a command's changes as they are made, if it does not.
    pub cannot_record: Option<String>,
}

impl Bubblewrap {
    /// The error says why there is no sandbox.
    pub fn probe(workspace: &Workspace) -> Result<Self, String> {
        if !cfg!(target_os = "linux") {
            return Err("the sandbox needs Linux".to_owned());
        }
        // An active virtual environment puts a folder on PATH in which an agent could plant a `bwrap` of its own.
        let repository = workspace.scanner.repository(workspace.root());
        let checkout =
            repository.and_then(|repository| repository.common_dir.parent()).filter(|_| workspace.in_worktree);
        let is_exposed =
            |folder: &Path| folder.starts_with(workspace.root()) || checkout.is_some_and(|at| folder.starts_with(at));
        let mut programs =
            system::path_folders().into_iter().filter(|folder| !is_exposed(folder)).map(|at| at.join("bwrap"));
        let program = programs.find(|program| program.is_file()).ok_or("bubblewrap (bwrap) is not installed")?;
        let mut found = Self { program, system: system::mounts(), cannot_record: None };
        if let Err(why) = Recorder::try_out(&mut found.trial(), run) {
            run(&mut found.trial()).map_err(|why| cannot_start(&why.to_string()))?;
            found.cannot_record = Some(why.to_string());
        }
        Ok(found)
    }

    /// A command that opens a file for writing, and so has a call for the recorder to read.
    fn trial(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.env_clear().args(ISOLATION).args(self.system.arguments()).args(["/bin/sh", "-c", ": > /dev/null"]);
        command
    }
}

fn cannot_start(complaint: &str) -> String {
    // What bubblewrap says when AppArmor strips it of its rights in a user namespace.
    if ["setting up uid map: Permission denied", "Failed RTM_NEWADDR"].iter().any(|sign| complaint.contains(sign)) {
        return format!("bubblewrap cannot start: {complaint}. {UBUNTU_FIX}");
    }
    format!("bubblewrap cannot start: {complaint}")
}

fn run(trial: &mut Command) -> io::Result<()> {
    let output = retry_if_out_of_files(|| trial.stdin(Stdio::null()).output())?;
    let complaint = || io::Error::other(String::from_utf8_lossy(&output.stderr).trim().to_owned());
    if output.status.success() { Ok(()) } else { Err(complaint()) }
}
