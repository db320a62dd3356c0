//! What stands in for the recorder where there is no seccomp, and no sandbox either.

use std::io::{self, ErrorKind};
use std::process::Command;
use std::sync::Arc;

use super::mounts::Mounts;
use crate::types::change::ChangeLog;
use crate::workspace::Workspace;

pub enum Recorder {}

impl Recorder {
    pub fn attach(_: &mut Command, _: Mounts, _: Arc<Workspace>, _: Arc<dyn ChangeLog>) -> io::Result<Self> {
        Err(ErrorKind::Unsupported.into())
    }

    pub fn finish(self) -> Vec<String> {
        match self {}
    }

    pub fn try_out(_: &mut Command, _: fn(&mut Command) -> io::Result<()>) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }
}
