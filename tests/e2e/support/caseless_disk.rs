//! A disk that ignores how names are spelled: the temporary folder itself on macOS, and a FUSE mount on Linux.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use super::wait_until;

/// Declare it after its project, so that it is unmounted before the folder is removed.
pub struct CaselessDisk {
    server: Option<Child>,
    root: PathBuf,
}

impl CaselessDisk {
    pub fn over(folder: &Path) -> Self {
        let server = cfg!(target_os = "linux").then(|| {
            let mut python = Command::new("python-with-fuse");
            python.args(["-c", include_str!("caseless_disk.py")]).arg(folder);
            let mut server = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("run .ci/install");
            BufReader::new(server.stdout.take().unwrap()).lines().next().expect("the disk did not mount").unwrap();
            server
        });
        Self { server, root: folder.to_owned() }
    }
}

impl Drop for CaselessDisk {
    fn drop(&mut self) {
        if let Some(mut server) = self.server.take() {
            _ = server.wait();
            // On a busy machine, FUSE's own `auto_unmount` sometimes leaves the dead mount in place.
            _ = Command::new("fusermount3").args(["-u", "-z", "-q"]).arg(&self.root).status();
            wait_until("the disk is unmounted", || self.root.read_dir().is_ok());
        }
    }
}
