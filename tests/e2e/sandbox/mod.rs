//! `execute`, in the sandbox and on the host, and the processes that omni starts.

#[cfg(target_os = "linux")]
mod caches;
#[cfg(target_os = "linux")]
mod folders;
mod host;
#[cfg(target_os = "linux")]
mod killed;
#[cfg(target_os = "linux")]
mod limits;
#[cfg(target_os = "linux")]
mod modes;
pub mod processes;
#[cfg(target_os = "linux")]
mod recording;
#[cfg(target_os = "linux")]
mod work;

use crate::files::caller::Caller;
use crate::support::*;

const COMMANDS: &str = "tools: [files, execute]";
const HOST_COMMANDS: &str = "tools: [execute], governance_config: {policy: {allow: [{capability: process.exec.host}]}}";

/// Puts a `bwrap` that cannot start ahead of any real one, as on a system that forbids user namespaces.
pub fn without_sandbox(project: &Project, omni: Command) -> Command {
    project.script("../broken/bwrap", "#!/bin/sh\necho 'bwrap: No permissions to create a namespace' >&2; exit 1");
    omni.env("PATH", format!("{}/broken:{}", project.root.display(), std::env::var("PATH").unwrap()))
}

/// Hands the project to a user who is not root, if the tests run as root.
#[cfg(target_os = "linux")]
fn unprivileged(caller: &Caller, omni: Command) -> Command {
    use std::os::unix::process::CommandExt;
    const NOBODY: u32 = 65534;
    if !rustix::process::geteuid().is_root() {
        return omni;
    }
    // The build folder may be in root's home.
    let copy = caller.root.join("omni");
    caller.program("cp").args([omni.inner.get_program(), copy.as_os_str()]).run().exits(0);
    caller.program("chown").args(["-R", &format!("{NOBODY}:{NOBODY}")]).args([&caller.root]).run().exits(0);
    let mut omni = caller.program(copy).args(omni.inner.get_args());
    omni.inner.uid(NOBODY).gid(NOBODY);
    omni
}

/// Runs a command line as the person would.
#[cfg(target_os = "linux")]
#[track_caller]
fn shell(project: &Project, line: &str) -> String {
    project.program("sh").args(["-ec", line]).run().exits(0).stdout
}
