//! Tells that a file has not changed, without reading it.

use std::path::Path;
use std::time::{Duration, SystemTime};

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, Stat};

use super::tree::LINK_MODE;

pub const CLOCK_TICK: Duration = Duration::from_millis(20);
/// Fewer files are not worth a thread.
const LEAST_SHARE: usize = 2000;

/// While this stays the same, so do a file's contents, or a folder's names.
#[derive(Clone, Copy, PartialEq)]
pub struct FileStat {
    pub inode: u64,
    pub size: u64,
    pub mode: u32,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl FileStat {
    pub fn at(path: &Path) -> Option<Self> {
        fs::lstat(path).ok().map(Self::of)
    }

    /// For each path under `root`, in order, if a file or a link is there. It is quickest when they are sorted.
    pub fn of_files(root: &Path, paths: &[&str]) -> Vec<Option<Self>> {
        let share = paths.len().div_ceil(std::thread::available_parallelism().map_or(1, usize::from)).max(LEAST_SHARE);
        let mut stats = vec![None; paths.len()];
        std::thread::scope(|scope| {
            for (paths, stats) in paths.chunks(share).zip(stats.chunks_mut(share)) {
                scope.spawn(|| stats_by_folder(root, paths).zip(stats).for_each(|(found, stat)| *stat = found));
            }
        });
        stats
    }

    #[allow(clippy::unnecessary_cast, reason = "each system has its own types for these fields")]
    fn of(file: Stat) -> Self {
        let is_link = FileType::from_raw_mode(file.st_mode).is_symlink();
        Self {
            inode: file.st_ino as u64,
            size: file.st_size as u64,
            mode: if is_link { LINK_MODE } else { file.st_mode as u32 },
            modified: (file.st_mtime as i64, file.st_mtime_nsec as i64),
            changed: (file.st_ctime as i64, file.st_ctime_nsec as i64),
        }
    }

    /// `None` if the file changed too close to `time` for this stat to be trusted. File times come from a coarse clock,
    /// so a second change within the same tick would not show.
    pub fn settled_by(self, time: SystemTime) -> Option<Self> {
        let tick = if self.changed.1 == 0 { Duration::from_secs(2) } else { CLOCK_TICK };
        (self.changed_at()? + tick < time).then_some(self)
    }

    /// When anything about the file last changed. No program can set this time back.
    pub fn changed_at(self) -> Option<SystemTime> {
        let (seconds, nanoseconds) = self.changed;
        Some(SystemTime::UNIX_EPOCH + Duration::new(seconds.try_into().ok()?, nanoseconds.try_into().ok()?))
    }
}

/// Most of the time goes into walking paths, so each folder is found once.
fn stats_by_folder(root: &Path, paths: &[&str]) -> impl Iterator<Item = Option<FileStat>> {
    fn split(path: &str) -> (&str, &str) {
        path.rsplit_once('/').unwrap_or(("", path))
    }
    paths.chunk_by(|a, b| split(a).0 == split(b).0).flat_map(move |paths| {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let folder = fs::open(root.join(split(paths[0]).0), flags, Mode::empty());
        paths.iter().map(move |path| {
            let found = match &folder {
                Ok(folder) => fs::statat(folder, split(path).1, AtFlags::SYMLINK_NOFOLLOW),
                Err(_) => fs::lstat(root.join(path)),
            };
            let is_file =
                |it: &Stat| matches!(FileType::from_raw_mode(it.st_mode), FileType::RegularFile | FileType::Symlink);
            found.ok().filter(is_file).map(FileStat::of)
        })
    })
}
