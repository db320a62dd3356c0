//! The seccomp program that picks out the system calls which can change a file.

use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W, c_long, sock_filter};

/// It has one number on every architecture, but `libc` names it only on some.
pub const SYS_FCHMODAT2: c_long = 452;

/// An open with any of these flags can change its file.
pub const WRITING: libc::c_int = libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC;

/// The kernel's `AUDIT_ARCH_*`.
const ARCHITECTURE: Option<u32> = match () {
    () if cfg!(target_arch = "x86_64") => Some(0xC000_003E),
    () if cfg!(target_arch = "aarch64") => Some(0xC000_00B7),
    () => None,
};

/// The calls that open a file, each with the index of its flags argument.
const OPENS: &[(c_long, u32)] = &[
    (libc::SYS_openat, 2),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, 1),
];

const CHANGES: &[c_long] = &[
    libc::SYS_openat2,
    libc::SYS_truncate,
    libc::SYS_unlinkat,
    libc::SYS_renameat,
    libc::SYS_renameat2,
    libc::SYS_linkat,
    libc::SYS_symlinkat,
    libc::SYS_mkdirat,
    libc::SYS_mknodat,
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    SYS_FCHMODAT2,
    // Setting an access list sets the mode too, and that is how `cp -a` does it.
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_mount,
    libc::SYS_move_mount,
];

#[cfg(target_arch = "x86_64")]
const OLDER_CHANGES: &[c_long] = &[
    libc::SYS_creat,
    libc::SYS_unlink,
    libc::SYS_rmdir,
    libc::SYS_rename,
    libc::SYS_link,
    libc::SYS_symlink,
    libc::SYS_mkdir,
    libc::SYS_mknod,
    libc::SYS_chmod,
];
#[cfg(not(target_arch = "x86_64"))]
const OLDER_CHANGES: &[c_long] = &[];

/// Offsets in `seccomp_data`. An argument's lower half comes first on both architectures.
const NUMBER_AT: u32 = 0;
const ARCHITECTURE_AT: u32 = 4;
const ARGUMENTS_AT: u32 = 16;
/// Numbers from here on are those of x86's 32-bit mode x32.
const X32: u32 = 0x4000_0000;

/// `None` on an architecture that omni does not know.
pub fn program() -> Option<Vec<sock_filter>> {
    let ask = give(libc::SECCOMP_RET_USER_NOTIF);
    let allow = give(libc::SECCOMP_RET_ALLOW);
    // Calls that could change files unnoticed fail with `ENOSYS`. Programs that use io_uring then do without it.
    let absent = give(libc::SECCOMP_RET_ERRNO | libc::ENOSYS.cast_unsigned());

    let mut program = vec![load(ARCHITECTURE_AT), jump(BPF_JEQ, ARCHITECTURE?, 1, 0), absent];
    program.extend([load(NUMBER_AT), jump(BPF_JGE, X32, 0, 1), absent]);
    program.extend([jump(BPF_JEQ, libc::SYS_io_uring_setup as u32, 0, 1), absent]);
    for &(number, flags) in OPENS {
        program.extend([jump(BPF_JEQ, number as u32, 0, 4), load(ARGUMENTS_AT + 8 * flags)]);
        program.extend([jump(BPF_JSET, WRITING.cast_unsigned(), 0, 1), ask, allow]);
    }
    for &number in CHANGES.iter().chain(OLDER_CHANGES) {
        program.extend([jump(BPF_JEQ, number as u32, 0, 1), ask]);
    }
    program.push(allow);
    Some(program)
}

fn load(offset: u32) -> sock_filter {
    sock_filter { code: (BPF_LD | BPF_W | BPF_ABS) as u16, jt: 0, jf: 0, k: offset }
}

/// Skips `if_true` instructions, or `if_false`.
fn jump(test: u32, value: u32, if_true: u8, if_false: u8) -> sock_filter {
    sock_filter { code: (BPF_JMP | test | BPF_K) as u16, jt: if_true, jf: if_false, k: value }
}

fn give(verdict: u32) -> sock_filter {
    sock_filter { code: (BPF_RET | BPF_K) as u16, jt: 0, jf: 0, k: verdict }
}
