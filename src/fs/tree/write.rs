//! The steps by which a [`Tree`] changes on disk.

use std::fs::{File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::Path;

use rustix::fs::{self, AtFlags, Mode, OFlags, XattrFlags};
use rustix::process::{Gid, Uid, getegid, geteuid};

use super::access::OWNER_ACCESS;
use super::{Tree, absent_as, enter, is_link, open_file, retry_if_out_of_files};
use crate::types::id::Digest;

/// A `.gitignore` pattern for drafts, the temporary files that a write renames into place.
pub const DRAFTS: &str = ".omni-????????????????.tmp";

impl Tree {
    /// Replaces the file in one step, making its folders. With a link's mode, `bytes` is the target.
    ///
    /// Two writes to one path must not overlap, since they would share a draft.
    pub fn write(&self, path: &str, bytes: &[u8], mode: u32) -> io::Result<()> {
        retry_if_out_of_files(|| {
            if self.shadowed.contains(path) {
                self.rename_folders_above(path)?;
            }
            let (folder, name) = self.parent(path, true)?;
            let draft = draft_of(name);
            create(&folder, &draft, bytes, mode, open_file(&folder, name).ok())
                .inspect(|()| keep_owner(&folder, name, &draft))
                .and_then(|()| Ok(fs::renameat(&folder, &draft, &folder, name)?))
                .inspect_err(|_| _ = fs::unlinkat(&folder, &draft, AtFlags::empty()))
        })
    }

    /// Writes into the file itself, so that its hard links see the change. That takes more than one step, so an empty
    /// draft stands beside it meanwhile, to show after a crash that the file may be half written.
    pub fn write_in_place(&self, path: &str, bytes: &[u8], mode: u32) -> io::Result<()> {
        retry_if_out_of_files(|| {
            let (folder, name) = self.parent(path, false)?;
            let flags = OFlags::WRONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
            let file = File::from(fs::openat(&folder, name, flags, Mode::empty())?);
            let draft = draft_of(name);
            create(&folder, &draft, &[], 0o600, None)?;
            file.write_all_at(bytes, 0)?;
            file.set_len(bytes.len() as u64)?;
            // Only its owner may set a file's mode, while others may be allowed to write to it.
            if file.metadata()?.mode() != mode {
                file.set_permissions(Permissions::from_mode(mode & 0o7777))?;
            }
            Ok(fs::unlinkat(&folder, &draft, AtFlags::empty())?)
        })
    }

    /// Removes what an interrupted write to `path` left beside it, and says whether there was anything.
    pub fn remove_draft(&self, path: &str) -> bool {
        let remove = || {
            let (folder, name) = self.parent(path, false)?;
            Ok(fs::unlinkat(folder, draft_of(name), AtFlags::empty())?)
        };
        retry_if_out_of_files(remove).is_ok()
    }

    /// Makes the folder if it is not there, and gives it this mode. In an `AccessibleTree`, the owner keeps full access
    /// until that is dropped.
    pub fn make_folder(&self, path: &str, mode: u32) -> io::Result<()> {
        let path = path.trim_end_matches('/');
        let for_now = if self.opened.is_some() { mode | OWNER_ACCESS } else { mode };
        retry_if_out_of_files(|| {
            let (above, name) = self.parent(path, true)?;
            File::from(enter(&above, name, true)?).set_permissions(Permissions::from_mode(for_now & 0o7777))
        })?;
        self.opened.as_ref().inspect(|opened| _ = opened.lock().insert(path.to_owned(), mode));
        Ok(())
    }

    /// Gives the file at `old` the name `new` as well, making its folders.
    pub fn hard_link(&self, old: &str, new: &str) -> io::Result<()> {
        retry_if_out_of_files(|| {
            let (from, old) = self.parent(old, false)?;
            let (to, new) = self.parent(new, true)?;
            Ok(fs::linkat(from, old, to, new, AtFlags::empty())?)
        })
    }

    /// Only root can give a file away.
    pub fn set_owner(&self, path: &str, (user, group): (u32, u32)) -> io::Result<()> {
        let (folder, name) = self.parent(path.trim_end_matches('/'), false)?;
        Ok(fs::chownat(folder, name, Some(Uid::from_raw(user)), Some(Gid::from_raw(group)), AtFlags::SYMLINK_NOFOLLOW)?)
    }

    pub fn rename(&self, old: &str, new: &str) -> io::Result<()> {
        retry_if_out_of_files(|| {
            let (from, old) = self.parent(old, false)?;
            let (to, new) = self.parent(new, false)?;
            Ok(fs::renameat(from, old, to, new)?)
        })
    }

    /// Removes a file or a link, if it is there.
    pub fn remove(&self, path: &str) -> io::Result<()> {
        absent_as((), self.unlink(path, AtFlags::empty()))
    }

    /// Returns whether the folder was removed.
    pub fn remove_folder_if_empty(&self, path: &str) -> bool {
        self.unlink(path.trim_end_matches('/'), AtFlags::REMOVEDIR).is_ok()
    }

    fn unlink(&self, path: &str, flags: AtFlags) -> io::Result<()> {
        retry_if_out_of_files(|| {
            self.parent(path, false).and_then(|(folder, name)| Ok(fs::unlinkat(folder, name, flags)?))
        })
    }

    fn rename_folders_above(&self, path: &str) -> io::Result<()> {
        path.match_indices('/').map(|(at, _)| &path[..at]).try_for_each(|wanted| {
            let now = self.names_on_disk().of(wanted)?;
            if now == wanted { Ok(()) } else { self.rename(&now, wanted) }
        })
    }
}

/// Removes one of omni's own folders with all that it holds, if it is there. Commands leave read-only folders in it.
pub fn remove_folder(folder: &Path) -> io::Result<()> {
    match retry_if_out_of_files(|| std::fs::remove_dir_all(folder)) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            make_writable(folder)?;
            std::fs::remove_dir_all(folder)
        }
        removed => absent_as((), removed),
    }
}

fn make_writable(folder: &Path) -> io::Result<()> {
    std::fs::set_permissions(folder, Permissions::from_mode(0o700))?;
    let mut folders = folder.read_dir()?.flatten().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    folders.try_for_each(|entry| make_writable(&entry.path()))
}

/// The name follows from the file's, so that whoever finds an interrupted write in the journal can clear up after it.
fn draft_of(name: &str) -> String {
    format!(".omni-{:.16}.tmp", Digest::of(name.as_bytes()).to_string())
}

fn create(folder: &OwnedFd, name: &str, bytes: &[u8], mode: u32, replaced: Option<File>) -> io::Result<()> {
    _ = fs::unlinkat(folder, name, AtFlags::empty());
    if is_link(mode) {
        return Ok(fs::symlinkat(bytes, folder, name)?);
    }
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mut file = File::from(fs::openat(folder, name, flags, Mode::RUSR | Mode::WUSR)?);
    file.write_all(bytes)?;
    replaced.inspect(|replaced| _ = copy_attributes(replaced, &file));
    file.set_permissions(Permissions::from_mode(mode & 0o7777))
}

/// Copies extended attributes, including access lists, except the `security.` ones, which apply to the old contents.
fn copy_attributes(from: &File, to: &File) -> io::Result<()> {
    /// The most that Linux allows for the list of names, and for a value.
    const LONGEST: usize = 64 << 10;
    let mut names = vec![0_u8; LONGEST];
    let length = fs::flistxattr(from, &mut names[..])?;
    for name in names[..length].split(|byte| *byte == 0).filter(|it| !it.is_empty() && !it.starts_with(b"security.")) {
        let mut value = vec![0_u8; LONGEST];
        if let Ok(length) = fs::fgetxattr(from, name, &mut value[..]) {
            _ = fs::fsetxattr(to, name, &value[..length], XattrFlags::empty());
        }
    }
    Ok(())
}

/// Gives `new` the owner of `old`, since in a container omni often runs as root among another user's files. For other
/// users this may fail, which does no harm.
fn keep_owner(folder: &OwnedFd, old: &str, new: &str) {
    if let Ok(old) = fs::statat(folder, old, AtFlags::SYMLINK_NOFOLLOW)
        && (old.st_uid, old.st_gid) != (geteuid().as_raw(), getegid().as_raw())
    {
        let user = Uid::from_raw(old.st_uid);
        let group = Gid::from_raw(old.st_gid);
        _ = fs::chownat(folder, new, Some(user), Some(group), AtFlags::SYMLINK_NOFOLLOW);
    }
}
