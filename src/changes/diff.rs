//! Changes as a patch, in git's format.

use std::fmt::Write;
use std::time::Duration;

use similar::TextDiff;

use super::sum::{self, git_mode};
use crate::types::change::{Blobs, FileChange, Version};

/// After this long, the diff of a file stops looking for the shortest form. It is still correct.
const PATIENCE: Duration = Duration::from_millis(500);

/// Takes a binary file's old and new contents, and returns its patch lines. On `None`, the patch only names the file.
type Binary<'a> = dyn FnMut(Option<&[u8]>, Option<&[u8]>) -> Option<String> + 'a;

/// A patch that `git apply` accepts, unless it names a file that is binary or not UTF-8.
pub fn unified(changes: &[FileChange], blobs: &dyn Blobs) -> anyhow::Result<String> {
    unified_with(changes, blobs, &mut |_, _| None)
}

/// Like [`unified`], but `binary` writes the patch for files that are binary or not UTF-8.
pub fn unified_with(changes: &[FileChange], blobs: &dyn Blobs, binary: &mut Binary<'_>) -> anyhow::Result<String> {
    let mut patch = String::new();
    for FileChange { path, before, after } in changes {
        let is_link = |version: &Version| crate::fs::tree::is_link(version.mode);
        if before.zip(*after).is_some_and(|(before, after)| is_link(&before) != is_link(&after)) {
            // git can only express a change between a file and a link as a deletion and an addition.
            write_file(&mut patch, path, *before, None, blobs, binary)?;
            write_file(&mut patch, path, None, *after, blobs, binary)?;
        } else if !sum::alike(*before, *after) {
            write_file(&mut patch, path, *before, *after, blobs, binary)?;
        }
    }
    Ok(patch)
}

fn write_file(
    patch: &mut String,
    path: &str,
    before: Option<Version>,
    after: Option<Version>,
    blobs: &dyn Blobs,
    binary: &mut Binary<'_>,
) -> anyhow::Result<()> {
    writeln!(patch, "diff --git {} {}", quoted("a", path), quoted("b", path))?;
    match [before, after].map(|version| version.map(|version| git_mode(version.mode))) {
        [None, Some(mode)] => writeln!(patch, "new file mode {mode:o}")?,
        [Some(mode), None] => writeln!(patch, "deleted file mode {mode:o}")?,
        [Some(old), Some(new)] if old != new => writeln!(patch, "old mode {old:o}\nnew mode {new:o}")?,
        _ => {}
    }
    let contents = |version: Option<Version>| version.map_or(Ok(Vec::new()), |version| blobs.get(version.contents));
    let old = contents(before)?;
    let new = contents(after)?;
    if old == new {
        return Ok(());
    }
    let name = |side, version: Option<Version>| version.map_or("/dev/null".to_owned(), |_| quoted(side, path));
    let old_name = name("a", before);
    let new_name = name("b", after);
    // UTF-16 can be shown as text, but only a binary patch of it would apply.
    let is_plain = |bytes: &[u8]| !bytes.contains(&0) && str::from_utf8(bytes).is_ok();
    if !(is_plain(&old) && is_plain(&new))
        && let Some(carried) = binary(before.map(|_| old.as_slice()), after.map(|_| new.as_slice()))
    {
        patch.push_str(&carried);
        return Ok(());
    }
    let Some((old, new)) = text(&old).zip(text(&new)).filter(|(old, new)| old != new) else {
        return Ok(writeln!(patch, "Binary files {old_name} and {new_name} differ")?);
    };
    // The tab tells `patch` where a name with spaces ends.
    let end = if path.contains(' ') { "\t" } else { "" };
    writeln!(patch, "--- {old_name}{end}\n+++ {new_name}{end}")?;
    // Split here, because `similar` would also end a line at a lone carriage return.
    let [old, new] = [&old, &new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    for hunk in TextDiff::configure().timeout(PATIENCE).diff_slices(&old, &new).unified_diff().iter_hunks() {
        writeln!(patch, "{}", hunk.header())?;
        for line in hunk.iter_changes() {
            let unended = if line.value().ends_with('\n') { "" } else { "\n\\ No newline at end of file\n" };
            write!(patch, "{}{}{unended}", line.tag(), line.value())?;
        }
    }
    Ok(())
}

/// `None` for a binary file. A UTF-8 BOM stays, because a patch must match it.
pub(super) fn text(bytes: &[u8]) -> Option<String> {
    const BOM: &str = "\u{feff}";
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    let bom = if bytes.starts_with(BOM.as_bytes()) { BOM } else { "" };
    (!malformed && !text.contains('\0')).then(|| format!("{bom}{text}"))
}

fn quoted(side: &str, path: &str) -> String {
    let special = |c: char| c.is_ascii_control() || c == '"' || c == '\\';
    let escape = |c: char| if special(c) { format!("\\{:03o}", u32::from(c)) } else { c.to_string() };
    if path.contains(special) {
        format!("\"{side}/{}\"", path.chars().map(escape).collect::<String>())
    } else {
        format!("{side}/{path}")
    }
}
