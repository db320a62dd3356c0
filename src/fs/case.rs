//! Names that differ only in case, or in how their accents are encoded. Most disks of macOS and Windows take them for one.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};

use unicase::UniCase;
use unicode_normalization::UnicodeNormalization;

/// The form that is the same for every case and accent encoding of a name.
pub fn fold(name: &str) -> Cow<'_, str> {
    if !name.is_ascii() {
        UniCase::new(name.nfd().collect::<String>()).to_folded_case().nfc().collect()
    } else if name.bytes().any(|byte| byte.is_ascii_uppercase()) {
        name.to_ascii_lowercase().into()
    } else {
        name.into()
    }
}

/// With each accent and its letter as one character, as people type them.
pub fn composed(name: &str) -> Cow<'_, str> {
    if name.is_ascii() { name.into() } else { name.nfc().collect() }
}

pub fn same(a: &str, b: &str) -> bool {
    a == b || fold(a) == fold(b)
}

/// Whether `path` is `folder` or lies in it, ignoring case and accent encoding.
pub fn is_within(path: &Path, folder: &Path) -> bool {
    let mut names = path.iter();
    folder
        .iter()
        .all(|wanted| names.next().is_some_and(|name| same(&name.to_string_lossy(), &wanted.to_string_lossy())))
}

/// Whether the disk ignores case at `folder`. It finds out by looking up an existing name in the other case, and writes
/// nothing.
pub fn ignores_case_in(folder: &Path) -> bool {
    let inside = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let answer = inside.chain(folder.ancestors().map(Path::to_owned)).find_map(|path| {
        let name = path.file_name()?;
        let other = [name.to_ascii_uppercase(), name.to_ascii_lowercase()].into_iter().find(|other| other != name)?;
        let is_found = exists(&path.with_file_name(&other));
        let is_another_file =
            |folder: &Path| folder.read_dir().into_iter().flatten().flatten().any(|it| it.file_name() == other);
        exists(&path).then(|| is_found && !path.parent().is_some_and(is_another_file))
    });
    answer.unwrap_or(false)
}

/// The groups of `paths` that differ only in case or accent encoding.
pub fn case_collisions<'a>(paths: impl IntoIterator<Item = &'a str>) -> impl Iterator<Item = BTreeSet<&'a str>> {
    let mut groups: HashMap<_, BTreeSet<_>> = HashMap::new();
    for path in paths {
        groups.entry(fold(path)).or_default().insert(path);
    }
    groups.into_values().filter(|group| group.len() > 1)
}

/// Finds the case that paths under one folder have on disk. Each folder is listed once, so later changes are not seen.
pub struct NamesOnDisk {
    /// `None` on a case-sensitive disk.
    root: Option<PathBuf>,
    /// The names in each folder, by what they fold to.
    listings: HashMap<PathBuf, HashMap<String, Vec<String>>>,
}

impl NamesOnDisk {
    pub fn under(root: Option<&Path>) -> Self {
        Self { root: root.map(Path::to_owned), listings: HashMap::new() }
    }

    /// `path`, with the part of it that exists in the case that it has on disk.
    pub fn of(&mut self, path: &str) -> io::Result<String> {
        let Some(mut at) = self.root.clone().filter(|_| !path.is_empty()) else { return Ok(path.to_owned()) };
        let mut names = Vec::new();
        for name in path.split('/') {
            let name = self.name_in(&at, name)?;
            at.push(&name);
            names.push(name);
        }
        Ok(names.join("/"))
    }

    fn name_in(&mut self, folder: &Path, name: &str) -> io::Result<String> {
        let is_there = |name: &str| exists(&folder.join(name));
        if !self.listings.contains_key(folder) {
            if !is_there(name) {
                return Ok(name.to_owned());
            }
            let mut listing: HashMap<_, Vec<_>> = HashMap::new();
            for listed in folder.read_dir()?.filter_map(|entry| entry.ok()?.file_name().into_string().ok()) {
                listing.entry(fold(&listed).into_owned()).or_default().push(listed);
            }
            self.listings.insert(folder.to_owned(), listing);
        }
        match self.listings[folder].get(&*fold(name)).map(Vec::as_slice) {
            // git on macOS composes accents, whatever the disk has.
            Some([listed]) if listed == name || is_there(name) => Ok(match composed(listed) {
                other if other == *listed || is_there(&other) => other.into_owned(),
                _ => listed.clone(),
            }),
            // The name works but is not listed, so it is an alias such as `GIT~1` for `.git`, which no rule would
            // match.
            None if is_there(name) => Err(io::Error::other("it has another name: use the one that ls gives")),
            _ => Ok(name.to_owned()),
        }
    }
}

fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..Default::default() })]

        #[test]
        fn every_spelling_folds_alike(name in "[a-zA-Z./éÉßſ\u{212a}σςΣǅ한\u{301}\u{308}]{0,8}") {
            for spelling in [name.to_uppercase(), name.to_lowercase(), name.nfc().collect(), name.nfd().collect()] {
                prop_assert_eq!(fold(&spelling), fold(&name));
            }
            prop_assert!(!same(&name, &(name.clone() + "x")));
        }
    }
}
