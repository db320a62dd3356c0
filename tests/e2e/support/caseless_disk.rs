//! A disk that ignores how names are spelled: the temporary folder itself on macOS, and a FUSE mount on Linux.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use super::{Project, wait_until};

/// Declare it after its project, so that it is unmounted before the folder is removed.
pub struct CaselessDisk {
    server: Option<Child>,
    root: PathBuf,
}

impl CaselessDisk {
    pub fn under(project: &Project) -> Self {
        let server = cfg!(target_os = "linux").then(|| {
            let mut python = Command::new("python-with-fuse");
            python.args(["-c", include_str!("caseless_disk.py")]).arg(&project.root);
            let mut server = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("run .ci/install");
            BufReader::new(server.stdout.take().unwrap()).lines().next().expect("the disk did not mount").unwrap();
            server
        });
        assert!(project.root.join("WORK").exists());
        Self { server, root: project.root.clone() }
    }
}

impl Drop for CaselessDisk {
    fn drop(&mut self) {
        if let Some(mut server) = self.server.take() {
            _ = server.wait();
            wait_until("the disk is unmounted", || self.root.read_dir().is_ok());
        }
    }
}
