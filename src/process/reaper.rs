//! Ends a program's descendants when omni is done with it, and when omni dies without warning.
//!
//! Each program leads a process group and has a marker variable in its environment. On Linux, the marker identifies
//! descendants that left the group. Each omni process also starts one shell that reads from a pipe. If omni dies, the
//! pipe closes and the shell kills whatever is left. The kernel's parent-death signal is not enough: it does not reach
//! grandchildren, and it fires when the spawning thread ends, even if the process lives on.

use std::collections::HashSet;
use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process, kill_process_group, setsid, test_kill_process_group};

use crate::fs::tree::retry_if_out_of_files;
use crate::types::id::RunId;

const MARK: &str = "OMNI_PROCESS";

/// The shell's script. It reads "ID GROUP" when a program starts, and "ID" once omni has cleaned that program up. At
/// the end of its input, it kills the remaining groups and every process that has the marker.
const SCRIPT: &str = r#"
while read -r id group; do
  if [ "$group" ]; then eval "group_$id=$group"; else unset "group_$id"; fi
done
groups=$(set | sed -n 's/^group_[0-9]*=[^0-9]*\([0-9]*\).*/-\1/p')
for signal in TERM KILL; do
  found=
  for target in $groups; do kill -s $signal -- "$target" && found=1; done
  for file in $(grep -lsF "$1" /proc/[0-9]*/environ); do
    file=${file#/proc/}; kill -s $signal "${file%/*}" && found=1
  done
  if [ "$found" ] && [ $signal = TERM ]; then sleep 1; else break; fi
done
"#;

struct Reaper {
    token: RunId,
    pipe: PipeWriter,
    /// Keeps the read end open, so that a child's write cannot raise SIGPIPE if someone kills the shell.
    _reader: PipeReader,
    next_id: AtomicU64,
    /// The Unix session ids of the programs that are running.
    sessions: Mutex<HashSet<i32>>,
}

impl Reaper {
    fn get() -> io::Result<Arc<Self>> {
        static REAPER: Mutex<Option<Arc<Reaper>>> = Mutex::new(None);
        retry_if_out_of_files(|| match &mut *REAPER.lock() {
            Some(reaper) => Ok(reaper.clone()),
            none => Ok(none.insert(Arc::new(with_spawn_lock(Self::start)?)).clone()),
        })
    }

    fn start() -> io::Result<Self> {
        let (reader, pipe) = io::pipe()?;
        rustix::io::ioctl_fionbio(&pipe, true)?;
        let token = RunId::random();
        let mut shell = std::process::Command::new("/bin/sh");
        shell.args(["-c", SCRIPT, "omni-reaper", &format!("{MARK}={token}.")]);
        shell.env_clear().env("PATH", "/usr/bin:/bin").current_dir("/").process_group(0);
        shell.stdin(reader.try_clone()?).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        Ok(Self { token, pipe, _reader: reader, next_id: AtomicU64::new(0), sessions: Mutex::default() })
    }
}

/// Kills one program's descendants when dropped.
pub struct Watch {
    reaper: Arc<Reaper>,
    id: u64,
    mark: String,
    leader: Option<Pid>,
    /// Whether any descendant may still be alive. When false, dropping skips its scan of `/proc`.
    may_have_descendants: bool,
}

impl Watch {
    pub fn over(command: &mut tokio::process::Command) -> io::Result<Self> {
        let reaper = Reaper::get()?;
        let id = reaper.next_id.fetch_add(1, Ordering::Relaxed);
        let mark = format!("{}.{id}", reaper.token);
        command.env(MARK, &mark);
        let shared = reaper.clone();
        // The child registers itself before exec, so it never runs without the reaper knowing about it.
        let report = move || {
            let mut line = io::Cursor::new([0; 48]);
            writeln!(line, "{id} {}", setsid()?.as_raw_pid())?;
            _ = (&shared.pipe).write(&line.get_ref()[..line.position() as usize]);
            Ok(())
        };
        // SAFETY: between fork and exec, `report` makes two system calls, and neither allocates nor locks.
        unsafe { command.pre_exec(report) };
        Ok(Self { reaper, id, mark, leader: None, may_have_descendants: true })
    }

    pub fn started(&mut self, pid: Option<u32>) {
        self.leader = pid.and_then(|pid| Pid::from_raw(pid.try_into().ok()?));
        self.reaper.sessions.lock().extend(self.leader.map(Pid::as_raw_pid));
    }

    /// Sends SIGTERM to the program and its descendants, and says whether there were any.
    pub fn terminate(&mut self) -> bool {
        let Some(leader) = self.leader else { return false };
        if !cfg!(target_os = "linux") {
            return kill_process_group(leader, Signal::TERM).is_ok();
        }
        let alive = self.alive(leader);
        alive.iter().for_each(|pid| _ = kill_process(*pid, Signal::TERM));
        self.may_have_descendants = !alive.is_empty();
        self.may_have_descendants
    }

    pub fn any_alive(&self) -> bool {
        self.leader.is_some_and(|leader| match cfg!(target_os = "linux") {
            true => !self.alive(leader).is_empty(),
            false => test_kill_process_group(leader).is_ok(),
        })
    }

    /// Lists the live processes in the leader's session, and those with this program's marker and a higher pid. If pids
    /// wrap around, some are missed here, and the shell kills them when omni exits.
    fn alive(&self, leader: Pid) -> Vec<Pid> {
        let leader = leader.as_raw_pid();
        let wanted = format!("{MARK}={}", self.mark);
        let is_descendant = |pid: &i32| {
            // SAFETY: `getsid` only takes and returns an integer. rustix's wrapper is not used because it cannot
            // represent session 0, which kernel threads have.
            let session = unsafe { libc::getsid(*pid) };
            let is_marked = || {
                let environment = std::fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
                environment.split(|&byte| byte == 0).any(|variable| variable == wanted.as_bytes())
            };
            // Check the marker last: reading an environment is slow, and a thousand other commands may be running.
            session == leader || *pid > leader && !self.reaper.sessions.lock().contains(&session) && is_marked()
        };
        let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        let ids = entries.filter_map(|entry| entry.file_name().to_str()?.parse::<i32>().ok());
        ids.filter(is_descendant).filter(|pid| is_at_work(*pid)).filter_map(Pid::from_raw).collect()
    }
}

/// Whether the process is neither a zombie nor a sandbox's init process, which only waits for the others.
fn is_at_work(pid: i32) -> bool {
    let is_idle = |line: &str| line.starts_with("State:\tZ") || line.starts_with("NSpid:") && line.ends_with("\t1");
    std::fs::read_to_string(format!("/proc/{pid}/status")).is_ok_and(|status| !status.lines().any(is_idle))
}

impl Drop for Watch {
    fn drop(&mut self) {
        if let Some(leader) = self.leader {
            _ = kill_process_group(leader, Signal::KILL);
            for stray in self.may_have_descendants.then(|| self.alive(leader)).into_iter().flatten() {
                _ = kill_process_group(stray, Signal::KILL);
                _ = kill_process(stray, Signal::KILL);
            }
            self.reaper.sessions.lock().remove(&leader.as_raw_pid());
        }
        _ = (&self.reaper.pipe).write(format!("{}\n", self.id).as_bytes());
    }
}

/// Runs `start`, which makes pipes or starts a program, under a global lock on macOS. There a pipe is marked
/// close-on-exec only after it is made, so a program that another thread started in between would hold it open
/// (rust-lang/rust#95584).
pub fn with_spawn_lock<T>(start: impl FnOnce() -> T) -> T {
    static TURN: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
    let _turn = cfg!(target_os = "macos").then(|| TURN.lock());
    start()
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::process::Command;

    use super::*;

    /// bash is tested too, because it is `/bin/sh` on macOS, Fedora and Arch.
    #[test]
    fn each_shell_ends_the_groups_that_are_still_watched() {
        for shell in ["sh", "bash"] {
            let [mut watched, mut released] =
                ["20", "1"].map(|seconds| Command::new("sleep").arg(seconds).process_group(0).spawn().unwrap());
            let mut reaper = Command::new(shell);
            reaper.arg0("sh").args(["-c", SCRIPT, "reaper", &format!("{MARK}={}.", RunId::random())]);
            let mut reaper = reaper.env_clear().env("PATH", "/usr/bin:/bin").stdin(Stdio::piped()).spawn().unwrap();
            write!(reaper.stdin.take().unwrap(), "0 {}\n1 {}\n0\n", released.id(), watched.id()).unwrap();
            reaper.wait().unwrap();
            let signals = [&mut watched, &mut released].map(|child| child.wait().unwrap().signal());
            assert_eq!(signals, [Some(libc::SIGTERM), None], "{shell}");
        }
    }
}
