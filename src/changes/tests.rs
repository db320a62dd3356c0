use std::collections::HashMap;
use std::process::Command;

use anyhow::Context;
use parking_lot::Mutex;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

use super::*;
use crate::fs::tree::Tree;
use crate::types::change::{Blobs, ChangeLog, Durability, FileChange, Version};
use crate::types::id::Digest;

const FILE: u32 = 0o100_644;

#[derive(Default)]
struct Memory(Mutex<HashMap<Digest, Vec<u8>>>);

impl Blobs for Memory {
    fn put(&self, bytes: Vec<u8>) -> Digest {
        let digest = Digest::of(&bytes);
        self.0.lock().insert(digest, bytes);
        digest
    }

    fn get(&self, digest: Digest) -> anyhow::Result<Vec<u8>> {
        self.0.lock().get(&digest).cloned().context("no such contents")
    }
}

impl ChangeLog for Memory {
    fn blobs(&self) -> &dyn Blobs {
        self
    }

    fn begin(&self, _: Vec<FileChange>) {}

    fn store(&self, _: Durability) -> anyhow::Result<()> {
        Ok(())
    }

    fn end(&self, _: Vec<FileChange>, _: Vec<String>) {}
}

/// A tree, and the record of what an agent did to it.
struct Scene {
    _folder: TempDir,
    tree: Tree,
    blobs: Memory,
    record: Vec<FileChange>,
}

type File = Option<(String, u32)>;

impl Scene {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { tree: Tree::open(folder.path()).unwrap(), _folder: folder, blobs: Memory::default(), record: Vec::new() }
    }

    fn version(&self, file: File) -> Option<Version> {
        file.map(|(text, mode)| Version::new(self.blobs.put(text.into_bytes()), mode))
    }

    fn user(&self, path: &str, file: File) {
        let before = self.tree.version(path).unwrap();
        let change = FileChange { path: path.to_owned(), before, after: self.version(file) };
        apply(&self.tree, &[change], &self.blobs).unwrap();
    }

    fn agent(&mut self, path: &str, file: File) {
        let before = keep(&self.tree, path, &self.blobs).unwrap();
        self.user(path, file.clone());
        self.record.push(FileChange { path: path.to_owned(), before, after: self.version(file) });
    }

    fn text(&self, path: &str) -> String {
        String::from_utf8(self.tree.read(path).unwrap().unwrap().0).unwrap()
    }

    fn files(&self) -> Vec<Option<Version>> {
        PATHS.iter().map(|path| self.tree.version(path).unwrap()).collect()
    }

    fn carry_out(&self, plan: anyhow::Result<Merge>) -> Vec<String> {
        let Merge { changes, conflicts, .. } = plan.unwrap();
        apply(&self.tree, &changes, &self.blobs).unwrap();
        conflicts
    }

    fn undo(&self) -> Vec<String> {
        self.carry_out(undo(&self.tree, &net(&self.record), &self.blobs))
    }

    fn merge(&self, path: &str, before: File, after: File) -> Vec<String> {
        let change = FileChange { path: path.to_owned(), before: self.version(before), after: self.version(after) };
        self.carry_out(merge(&self.tree, &[change], &self.blobs))
    }
}

fn file(text: &str) -> File {
    Some((text.to_owned(), FILE))
}

#[test]
fn undo_keeps_an_edit_made_between_two_changes() {
    let mut scene = Scene::new();
    scene.user("f", file("1\n2\n3\n4\n5\n"));
    scene.agent("f", file("agent\n2\n3\n4\n5\n"));
    scene.user("f", file("agent\n2\nuser\n4\n5\n"));
    scene.agent("f", file("agent\n2\nuser\n4\nagent\n"));
    assert!(!unified(&net(&scene.record), &scene.blobs).unwrap().contains("+user"));
    for _ in 0..2 {
        assert_eq!(scene.undo(), [""; 0]);
        assert_eq!(scene.text("f"), "1\n2\nuser\n4\n5\n");
    }
}

#[test]
fn undo_refuses_to_delete_a_new_file_that_holds_someone_elses_edit() {
    let mut scene = Scene::new();
    scene.agent("f", file("agent\n"));
    scene.user("f", file("agent\nuser\n"));
    scene.agent("f", file("agent\nuser\nagent\n"));
    assert_eq!(scene.undo(), ["f"]);
    assert_eq!(scene.text("f"), "agent\nuser\nagent\n");
}

#[test]
fn a_merge_keeps_the_line_ends_and_permissions_of_the_workspace() {
    let scene = Scene::new();
    scene.user("f", Some(("1\r\n2\r\nours\r\n".to_owned(), 0o100_600)));
    assert_eq!(scene.merge("f", file("1\n2\n3\n"), file("theirs\n2\n3\n")), [""; 0]);
    assert_eq!(scene.tree.read("f").unwrap(), Some((b"theirs\r\n2\r\nours\r\n".to_vec(), 0o100_600)));
}

#[test]
fn changes_that_clash_are_conflicts() {
    let clashes = [
        (file("base\n"), file("ours\n"), file("theirs\n")),
        (None, file("ours\n"), file("theirs\n")),
        (file("base\n"), None, file("theirs\n")),
        (file("base\n"), file("ours\n"), None),
        (file("\0\n1\n2\n3\n"), file("\0\nx\n2\n3\n"), file("\0\n1\n2\nx\n")),
    ];
    for (base, ours, theirs) in clashes {
        let scene = Scene::new();
        scene.user("f", ours.clone());
        assert_eq!(scene.merge("f", base, theirs), ["f"]);
        assert_eq!(scene.tree.version("f").unwrap(), scene.version(ours));
    }
    let scene = Scene::new();
    scene.user("folder/file", file(""));
    assert_eq!(scene.merge("folder", None, file("")), ["folder"]);
    assert_eq!(scene.merge("folder/file/below", None, file("")), ["folder/file/below"]);
}

const PATHS: [&str; 4] = ["a", "with space/b", "deep/er/c", "odd\t\"é\""];

fn edits() -> impl Strategy<Value = Vec<(&'static str, File)>> {
    let regular = ("\u{feff}?([ab]{0,2}(\n|\r\n|\r)){0,6}a?", prop::sample::select(&[FILE, 0o100_755][..]));
    let link = ("[xy]{1,2}", Just(crate::fs::tree::LINK_MODE));
    let file = prop::option::weighted(0.8, prop_oneof![6 => regular, 1 => link]);
    prop::collection::vec((prop::sample::select(&PATHS[..]), file), 0..8)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(9), ..ProptestConfig::default() })]

    #[test]
    fn what_is_undone_can_be_restored_or_applied_as_a_patch(setup in edits(), work in edits()) {
        let mut scene = Scene::new();
        setup.into_iter().for_each(|(path, file)| scene.user(path, file));
        let start = scene.files();
        work.into_iter().for_each(|(path, file)| scene.agent(path, file));
        let end = scene.files();

        prop_assert!(scene.undo().is_empty());
        prop_assert_eq!(&scene.files(), &start);
        let Restoration { behind, diverged } = restoration(&scene.tree, &scene.record, &scene.blobs).unwrap();
        prop_assert!(diverged.is_empty());
        apply(&scene.tree, &behind, &scene.blobs).unwrap();
        prop_assert_eq!(&scene.files(), &end);

        scene.undo();
        let patch = unified(&net(&scene.record), &scene.blobs).unwrap();
        scene.user("patch", file(&patch));
        let mut git = Command::new("git");
        git.args(["apply", "--allow-empty", "patch"]).env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_DIR", "none");
        let applied = git.current_dir(scene.tree.root()).output().unwrap();
        prop_assert!(applied.status.success(), "{applied:?} for {patch}");
        prop_assert!(scene.files().into_iter().zip(end).all(|(now, end)| alike(now, end)), "{patch}");
    }
}
