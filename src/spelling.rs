//! Names that differ only in case, or in how their accents are encoded. Most disks of macOS and Windows take them for one.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io;
use std::path::Path;

use unicase::UniCase;
use unicode_normalization::UnicodeNormalization;

/// What all the spellings of a name have in common.
pub fn fold(name: &str) -> Cow<'_, str> {
    if !name.is_ascii() {
        UniCase::new(name.nfd().collect::<String>()).to_folded_case().nfd().collect()
    } else if name.bytes().any(|byte| byte.is_ascii_uppercase()) {
        name.to_ascii_lowercase().into()
    } else {
        name.into()
    }
}

pub fn same(a: &str, b: &str) -> bool {
    a == b || fold(a) == fold(b)
}

/// Whether `path` is `folder` or lies in it, in any spelling.
pub fn is_within(path: &Path, folder: &Path) -> bool {
    let mut names = path.iter();
    folder
        .iter()
        .all(|wanted| names.next().is_some_and(|name| same(&name.to_string_lossy(), &wanted.to_string_lossy())))
}

/// Tries a name in `folder`, or else one above it, in the other case. Nothing is written.
pub fn is_ignored_in(folder: &Path) -> bool {
    let inside = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let answer = inside.chain(folder.ancestors().map(Path::to_owned)).find_map(|path| {
        let name = path.file_name()?;
        let other = [name.to_ascii_uppercase(), name.to_ascii_lowercase()].into_iter().find(|other| other != name)?;
        let is_found = exists(&path.with_file_name(&other));
        let is_another_file = is_found && path.parent()?.read_dir().ok()?.flatten().any(|it| it.file_name() == other);
        exists(&path).then_some(is_found && !is_another_file)
    });
    answer.unwrap_or(false)
}

/// `path`, under `root`, with each name that exists spelled as its folder lists it.
pub fn on_disk(root: &Path, path: &str) -> io::Result<String> {
    let (mut at, mut names) = (root.to_owned(), Vec::new());
    for name in path.split('/') {
        names.push(if !name.is_empty() && exists(&at.join(name)) { listed(&at, name)? } else { name.to_owned() });
        at.push(name);
    }
    Ok(names.join("/"))
}

fn listed(folder: &Path, name: &str) -> io::Result<String> {
    let mut names = folder.read_dir()?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    // Such as `GIT~1` for `.git`, which no rule would know.
    names
        .find(|listed| same(listed, name))
        .ok_or_else(|| io::Error::other("it has another name: use the one that ls gives"))
}

fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Gives each file one path: where spellings are one file, the first that it was called by.
pub struct FirstNames(Option<HashMap<String, String>>);

impl FirstNames {
    pub fn new(ignores_spelling: bool) -> Self {
        Self(ignores_spelling.then(HashMap::new))
    }

    pub fn of(&mut self, path: &str) -> String {
        match &mut self.0 {
            Some(first) => first.entry(fold(path).into_owned()).or_insert_with(|| path.to_owned()).clone(),
            None => path.to_owned(),
        }
    }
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
