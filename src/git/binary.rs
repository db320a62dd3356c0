//! The part of a patch that carries a binary file.

use std::fs;

use anyhow::Context;

use super::repo::Git;

/// What `git diff --binary` says from its `index` line on. `None` stands for no file. No repository is needed.
pub fn binary_patch(old: Option<&[u8]>, new: Option<&[u8]>) -> anyhow::Result<String> {
    let folder = tempfile::tempdir()?;
    let side = |name, bytes: Option<&[u8]>| match bytes {
        Some(bytes) => fs::write(folder.path().join(name), bytes).map(|()| name),
        None => Ok("/dev/null"),
    };
    // git would take text that is not UTF-8 for text.
    let attributes = folder.path().join("attributes");
    fs::write(&attributes, "* binary\n")?;
    let output = Git::new(folder.path())
        .args(["-c", &format!("core.attributesFile={}", attributes.display())])
        .args(["diff", "--no-index", "--binary", "--no-color", "--no-ext-diff", "--no-textconv"])
        .args([side("old", old)?, side("new", new)?])
        .output()?;
    let patch = String::from_utf8_lossy(&output.stdout);
    let (index, data) = patch.split_once("\nGIT binary patch\n").context("git gave no binary patch")?;
    // The mode after the two hashes is that of the temporary files.
    let hashes = index.rsplit_once("\nindex ").and_then(|(_, line)| line.split(' ').next());
    Ok(format!("index {}\nGIT binary patch\n{data}", hashes.context("git gave no hashes")?))
}
