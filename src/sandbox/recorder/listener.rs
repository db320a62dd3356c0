//! Installs the seccomp filter on a program as it starts, and answers the system calls that the kernel then suspends.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    recvmsg, sendmsg,
};

use super::filter;
use crate::fs::tree::retry_if_out_of_files;

/// From Linux 6.6, this lets omni and the command take turns on one core, which is several times quicker than waking
/// another core.
const SYNC_WAKE_UP: libc::c_ulong = 1;

/// A system call that waits for an answer.
#[derive(Clone, Copy)]
pub struct Call {
    id: u64,
    pub thread: libc::pid_t,
    pub number: libc::c_long,
    pub arguments: [u64; 6],
}

/// The socket over which a starting program sends its listener.
pub struct Connection(UnixStream);

/// Dropping it ends the wait for a listener, and for calls.
pub struct Stop(Arc<UnixStream>);

pub struct Listener {
    calls: OwnedFd,
    socket: UnixStream,
}

impl Connection {
    pub fn to(command: &mut Command) -> io::Result<(Self, Stop)> {
        let program = filter::program().ok_or_else(|| io::Error::other("omni does not know this processor's calls"))?;
        let (ours, theirs) = retry_if_out_of_files(UnixStream::pair)?;
        let theirs = Arc::new(theirs);
        let stop = Stop(theirs.clone());
        // SAFETY: between fork and exec, the closure makes system calls, and neither allocates nor locks.
        unsafe { command.pre_exec(move || send(&theirs, &install(&program)?)) };
        Ok((Self(ours), stop))
    }

    /// `None` if the program never started.
    pub fn accept(self) -> Option<Listener> {
        // Peek first: if omni has too many files open, a plain receive would lose the descriptor.
        let calls = retry_if_out_of_files(|| receive(&self.0, RecvFlags::PEEK)).ok()??;
        _ = receive(&self.0, RecvFlags::empty());
        // SAFETY: this request takes a plain number.
        unsafe { libc::ioctl(calls.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP) };
        Some(Listener { calls, socket: self.0 })
    }
}

impl Drop for Stop {
    fn drop(&mut self) {
        _ = self.0.shutdown(Shutdown::Write);
    }
}

impl Listener {
    /// `None` once the recording is stopped, or no process is left.
    pub fn next(&self) -> Option<Call> {
        loop {
            let mut ready =
                [self.socket.as_fd(), self.calls.as_fd()].map(|it| PollFd::from_borrowed_fd(it, PollFlags::IN));
            retry_on_intr(|| poll(&mut ready, None)).ok()?;
            if !ready[0].revents().is_empty() || ready[1].revents().contains(PollFlags::HUP) {
                return None;
            }
            // SAFETY: it is plain data, and the kernel wants it zeroed.
            let mut notice: libc::seccomp_notif = unsafe { std::mem::zeroed() };
            // SAFETY: the request fills in one `seccomp_notif`. It fails if the caller has just died.
            if unsafe { libc::ioctl(self.calls.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut notice) } == 0 {
                let libc::seccomp_notif { id, pid, data, .. } = notice;
                return Some(Call { id, thread: pid.cast_signed(), number: data.nr.into(), arguments: data.args });
            }
        }
    }

    pub fn allow(&self, call: &Call) -> io::Result<()> {
        self.answer(call, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32)
    }

    pub fn refuse(&self, call: &Call) -> io::Result<()> {
        self.answer(call, -libc::EPERM, 0)
    }

    fn answer(&self, call: &Call, error: i32, flags: u32) -> io::Result<()> {
        let mut answer = libc::seccomp_notif_resp { id: call.id, val: 0, error, flags };
        Ok(retry_on_intr(|| {
            // SAFETY: the request reads one `seccomp_notif_resp`.
            match unsafe { libc::ioctl(self.calls.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut answer) } {
                0 => Ok(()),
                _ => Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)),
            }
        })?)
    }
}

fn install(program: &[libc::sock_filter]) -> io::Result<OwnedFd> {
    let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut() };
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: this request takes plain numbers.
    unsafe { libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_u64, 0_u64, 0_u64, 0_u64) };
    // From Linux 5.19, a signal can be kept from interrupting a call that omni is working on.
    for flags in [flags | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, flags] {
        // SAFETY: the kernel copies the program, and gives a new descriptor or -1.
        let listener =
            unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) };
        if listener >= 0 {
            // SAFETY: nothing else owns it.
            return Ok(unsafe { OwnedFd::from_raw_fd(listener as _) });
        }
    }
    Err(io::Error::last_os_error())
}

fn send(socket: &UnixStream, listener: &OwnedFd) -> io::Result<()> {
    let descriptors = [listener.as_fd()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut extra = SendAncillaryBuffer::new(&mut space);
    extra.push(SendAncillaryMessage::ScmRights(&descriptors));
    Ok(sendmsg(socket, &[IoSlice::new(&[0])], &mut extra, SendFlags::NOSIGNAL).map(drop)?)
}

/// `None` at the end of the stream.
fn receive(socket: &UnixStream, flags: RecvFlags) -> io::Result<Option<OwnedFd>> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut extra = RecvAncillaryBuffer::new(&mut space);
    let flags = flags | RecvFlags::CMSG_CLOEXEC;
    if retry_on_intr(|| recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut extra, flags))?.bytes == 0 {
        return Ok(None);
    }
    let descriptor = extra.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    });
    descriptor.map(Some).ok_or_else(|| Errno::MFILE.into())
}
