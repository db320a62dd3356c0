//! No process outlives its call, or omni.

use std::fs::File;

use super::*;
use crate::files::caller::*;

/// Python that starts two sleepers, one in a session of its own, which hold a lock on `alive` for as long as either
/// lives. A lock can be seen from outside a sandbox, where process ids mean nothing.
const SLEEPERS: &str = "
import fcntl, subprocess, sys
alive = open('alive', 'w')
fcntl.flock(alive, fcntl.LOCK_SH)
for apart in (False, sys.platform == 'linux'):
    subprocess.Popen(['sh', '-c', 'trap \"\" TERM INT HUP; sleep 300'], pass_fds=[alive.fileno()], start_new_session=apart)
open('started', 'w')
";

pub fn add_sleepers(project: &Project) {
    project.write("sleepers.py", SLEEPERS);
}

#[track_caller]
pub fn wait_until_sleepers_are_gone(project: &Project) {
    assert!(project.exists("started"));
    wait_until("no process is left", || File::open(project.path("alive")).unwrap().try_lock().is_ok());
}

fn begin(confined: bool, calls: impl IntoIterator<Item = Call>) -> (Caller, Command) {
    let caller = Caller::with(if confined { COMMANDS } else { HOST_COMMANDS });
    add_sleepers(&caller);
    let omni = if confined { caller.prepare(calls) } else { without_sandbox(&caller, caller.prepare(calls)) };
    (caller, omni)
}

/// Waits inside the run, so that it is the end of the call that counts, and not that of omni.
fn wait_for_the_lock() -> Call {
    sh("python3 -c \"import fcntl; fcntl.flock(open('alive'), fcntl.LOCK_EX); print('free')\"")
}

fn a_finish_or_a_timeout_leaves_nothing(confined: bool) {
    let (caller, omni) = begin(confined, [sh("python3 sleepers.py; sleep 300 & echo hi"), wait_for_the_lock()]);
    omni.run().exits(0);
    assert_eq!(caller.results(), ["hi\n[exit code 0]", "free\n[exit code 0]"]);

    let slow = "python3 -c \"import fcntl, os; fcntl.flock(0, fcntl.LOCK_SH)\" 0>&3; sleep 300 & wait";
    let slow = ("execute", json!({"command": format!("exec 3> alive; {slow}"), "timeout": 1}));
    let (caller, omni) = begin(confined, [slow, sh("touch alive"), wait_for_the_lock()]);
    omni.run().exits(0);
    assert_has(&caller.results::<3>()[0], "timed out after 1 s");
    assert_eq!(caller.outcomes(), ["timeout", "success", "success"]);
}

fn stopping_omni_leaves_nothing(confined: bool) {
    for stop in [None, Some(Signal::INT), Some(Signal::KILL)] {
        let (caller, omni) = begin(confined, [sh("python3 sleepers.py; sleep 300")]);
        let mut running = omni.spawn();
        wait_until("the command runs", || caller.exists("started"));
        assert!(File::open(caller.path("alive")).unwrap().try_lock().is_err());
        match stop {
            Some(signal) => running.signal(signal),
            None => _ = caller.omni(&["cancel", "last"]).exits(0),
        }
        running.wait();
        wait_until_sleepers_are_gone(&caller);
    }
}

#[test]
fn on_the_host_a_finish_or_a_timeout_leaves_nothing() {
    a_finish_or_a_timeout_leaves_nothing(false);
}

#[test]
fn on_the_host_a_cancellation_or_a_kill_leaves_nothing() {
    stopping_omni_leaves_nothing(false);
}

#[test]
#[ignore = "needs bwrap"]
fn in_the_sandbox_a_finish_or_a_timeout_leaves_nothing() {
    a_finish_or_a_timeout_leaves_nothing(true);
}

#[test]
#[ignore = "needs bwrap"]
fn in_the_sandbox_a_cancellation_or_a_kill_leaves_nothing() {
    stopping_omni_leaves_nothing(true);
}

#[test]
fn a_declared_tool_that_hangs_is_timed_out_by_name() {
    let tool = "tools: {slow: {description: Slow., command: [sleep, '300']}}";
    let caller = Caller::new(&format!("{tool}\n{}", solo("tools: [slow], tool_call_timeout: 1")));
    caller.expect([(("slow", json!({})), "tool_call_timeout")]);
    assert_eq!(caller.outcomes(), ["timeout"]);
}
