//! Lets only one omni at a time change a file, even across state folders, without leaving lock files.
//!
//! Each path maps to a byte range, which is locked on the topmost folder of its disk. A folder accepts only shared
//! locks, so a process takes those and then checks for anyone else's. If it finds one, it lets go and tries again.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::{Access, access};

use super::retry_if_out_of_files;
use crate::fs::case::fold;
use crate::types::id::Digest;

const PATIENCE: Duration = Duration::from_secs(120);
/// The files of one folder share a range this long.
const FOLDER_RANGE: i64 = 1 << 20;

const SHARED: libc::c_short = libc::F_RDLCK as _;
const EXCLUSIVE: libc::c_short = libc::F_WRLCK as _;
const FREE: libc::c_short = libc::F_UNLCK as _;

/// Held until it is dropped.
pub struct PathLock(Vec<Disk>);

struct Disk {
    top: File,
    /// The start and the length of each.
    ranges: Vec<(i64, i64)>,
}

impl PathLock {
    /// Waits until no other thread or process holds any of these files. Each comes as a folder and a path below it.
    pub fn take<'a>(files: impl IntoIterator<Item = (&'a Path, &'a str)>) -> io::Result<Self> {
        let mut by_root: BTreeMap<&Path, Vec<&str>> = BTreeMap::new();
        files.into_iter().for_each(|(root, path)| by_root.entry(root).or_default().push(path));
        let mut by_disk: BTreeMap<&Path, Vec<PathBuf>> = BTreeMap::new();
        for (root, paths) in by_root {
            let (top, below) = top_of_disk(root);
            by_disk.entry(top).or_default().extend(paths.iter().map(|path| below.join(path)));
        }
        let open = |(top, paths): (&Path, Vec<PathBuf>)| {
            retry_if_out_of_files(|| File::open(top)).map(|top| Disk { top, ranges: ranges(&paths) })
        };
        let lock = Self(by_disk.into_iter().map(open).collect::<io::Result<_>>()?);

        let began = Instant::now();
        while !lock.0.iter().all(Disk::claim) {
            lock.release();
            if began.elapsed() > PATIENCE {
                return Err(io::Error::new(
                    ErrorKind::TimedOut,
                    "another omni process is changing it, and has stopped",
                ));
            }
            let longest = (began.elapsed() / 10).clamp(Duration::from_micros(500), Duration::from_millis(20));
            std::thread::sleep(longest.mul_f32(fastrand::f32()));
        }
        Ok(lock)
    }

    fn release(&self) {
        self.0.iter().for_each(|disk| _ = disk.control(libc::F_OFD_SETLK, FREE, (0, 0)));
    }
}

impl Drop for PathLock {
    /// Closing is not enough: a process that another thread is starting holds a copy of the descriptor for a moment.
    fn drop(&mut self) {
        self.release();
    }
}

impl Disk {
    /// Takes the locks, and says whether nobody else holds them. On a disk without locks this always succeeds, and only
    /// the check of a file's digest guards it.
    fn claim(&self) -> bool {
        self.ranges.iter().all(|&range| {
            _ = self.control(libc::F_OFD_SETLK, SHARED, range);
            self.control(libc::F_OFD_GETLK, EXCLUSIVE, range).is_none_or(|others| others == FREE)
        })
    }

    fn control(&self, command: libc::c_int, l_type: libc::c_short, range: (i64, i64)) -> Option<libc::c_short> {
        let (l_start, l_len) = range;
        let mut lock = libc::flock { l_type, l_whence: libc::SEEK_SET as _, l_start, l_len, l_pid: 0 };
        // SAFETY: the descriptor is open, and these commands take one pointer to a `flock` that outlives the call.
        (unsafe { libc::fcntl(self.top.as_raw_fd(), command, &raw mut lock) } != -1).then_some(lock.l_type)
    }
}

/// The highest readable folder on the disk of `folder`, and the way down from it. Nested workspaces agree on that.
fn top_of_disk(folder: &Path) -> (&Path, &Path) {
    let mut existing = folder.ancestors().filter_map(|above| Some((above, above.metadata().ok()?.dev()))).peekable();
    let disk = existing.peek().map(|(_, disk)| *disk);
    let on_disk: Vec<&Path> = existing.take_while(|(_, of)| Some(*of) == disk).map(|(above, _)| above).collect();
    let top = on_disk.into_iter().rfind(|above| access(*above, Access::READ_OK).is_ok()).unwrap_or(folder);
    (top, folder.strip_prefix(top).unwrap_or(folder))
}

/// Locks one byte for a single file, but the folder's whole range for several. The kernel keeps locks in a plain list,
/// so many small ones would be slow.
fn ranges(paths: &[PathBuf]) -> Vec<(i64, i64)> {
    // The path is case-folded, since some disks ignore case.
    let number = |path: &Path| {
        let digest = Digest::of(fold(&path.to_string_lossy()).as_bytes());
        i64::from(u128::from_be_bytes(digest.to_bytes()) as u32)
    };
    let mut folders = BTreeMap::new();
    for path in paths {
        let start = number(path.parent().unwrap_or(path)) * FOLDER_RANGE;
        let byte = start + number(path) % FOLDER_RANGE;
        folders.entry(start).and_modify(|range| *range = (start, FOLDER_RANGE)).or_insert((byte, 1));
    }
    folders.into_values().collect()
}
