//! Replaces secrets with masks, and masks with their secrets.
//!
//! A mask is a keyed hash of its secret. So it stays the same after a resume although only the key is stored, and
//! someone who sees it cannot test a guess against it.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs;
use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

use super::known::Known;
use super::store::Secrets;
use super::{diffs, shapes};
use crate::config::AgentPolicy;
use crate::types::action::{Action, Capability};
use crate::types::id::RunId;

const OPENING: &str = "[secret:";
const DIGITS: usize = 8;
/// In the state folder.
const KEY_FILE: &str = "families/mask-key";

/// Masks for one call of one agent, whose policy may allow it some secrets.
#[derive(Clone)]
pub struct Masker {
    secrets: Arc<Secrets>,
    /// The agent's policy, and the name of the tool that it calls.
    policy: Option<(AgentPolicy, Arc<str>)>,
}

impl Masker {
    pub fn new(secrets: &Arc<Secrets>, policy: &AgentPolicy, tool: &str) -> Self {
        Self { secrets: secrets.clone(), policy: Some((policy.clone(), tool.into())) }
    }

    /// A masker for text that belongs to no single agent. No policy rule can unmask anything.
    pub fn for_everyone(secrets: &Arc<Secrets>) -> Self {
        Self { secrets: secrets.clone(), policy: None }
    }

    /// Whether a rule lets the agent see the secrets in `path` or, given `None`, all secrets.
    pub fn may_see_secrets(&self, path: Option<&str>) -> bool {
        let Some((policy, tool)) = &self.policy else { return false };
        policy.allows(&Action { path: path.map(str::to_owned), ..Action::new(Capability::SecretRead, &**tool) })
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.mask_bytes(text.as_bytes()) {
            Cow::Borrowed(_) => text.into(),
            Cow::Owned(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
        }
    }

    pub fn mask_bytes<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        let places = self.find(text);
        if places.is_empty() {
            return text.into();
        }
        let mut masked = Vec::with_capacity(text.len());
        let mut done = 0;
        for place in places {
            masked.extend(&text[done..place.start]);
            masked.extend(self.secrets.mask_of(&text[place.clone()]).bytes());
            done = place.end;
        }
        masked.extend(&text[done..]);
        masked.into()
    }

    /// Replaces the masks in `text` with the secrets that they stand for in `file`, the current contents of the file
    /// that `text` will be written to.
    pub fn restore<'a>(&self, text: &'a str, file: &[u8]) -> Result<Cow<'a, str>, String> {
        let masks = Vec::from_iter(masks_in(text.as_bytes()));
        if masks.is_empty() {
            return Ok(text.into());
        }
        let secrets = self.find(file).into_iter().map(|place| (self.secrets.mask_of(&file[place.clone()]), place));
        // A file may contain a mask as plain text, as documentation about omni does.
        let literal = masks_in(file).map(|place| (String::from_utf8_lossy(&file[place.clone()]).into_owned(), place));
        let meanings: HashMap<String, Range<usize>> = literal.chain(secrets).collect();

        let mut restored = String::new();
        let mut done = 0;
        for mask in masks {
            let meaning = meanings.get(&text[mask.clone()]).ok_or_else(|| refusal(&text[mask.clone()]))?;
            restored += &text[done..mask.start];
            restored += &String::from_utf8_lossy(&file[meaning.clone()]);
            done = mask.end;
        }
        Ok((restored + &text[done..]).into())
    }

    /// The ranges to mask, sorted and not overlapping.
    fn find(&self, text: &[u8]) -> Vec<Range<usize>> {
        let known = self.secrets.known.lock().clone();
        let in_diffs = Known::of(diffs::secrets_in(text).into_iter().map(|(secret, path)| (secret, Some(path))));
        let mut places = shapes::find(text);
        // What is allowed, or is a mask already, stays even if it looks like a secret.
        let mut spared = Vec::from_iter(masks_in(text));
        let mut may_see_secrets = HashMap::new();
        for (place, source) in known.find(text).chain(in_diffs.find(text)) {
            let is_allowed = *may_see_secrets.entry(source).or_insert_with(|| self.may_see_secrets(source.as_deref()));
            if is_allowed { spared.push(place) } else { places.push(place) }
        }
        if places.is_empty() || self.may_see_secrets(None) {
            return Vec::new();
        }
        let spared = joined(spared);
        places.retain(|place| {
            let around = spared.get(spared.partition_point(|it| it.end < place.end));
            around.is_none_or(|around| around.start > place.start)
        });
        joined(places)
    }
}

impl Secrets {
    fn mask_of(&self, secret: &[u8]) -> String {
        let hash = blake3::keyed_hash(self.key.get_or_init(|| self.load_key()), secret);
        format!("{OPENING}{}]", &hash.to_hex()[..DIGITS])
    }

    /// If the key cannot be stored, masks change with the process, and the model has to read a file again.
    fn load_key(&self) -> [u8; 32] {
        let path = self.state_dir.join(KEY_FILE);
        let fresh = [(); 4].map(|()| RunId::random().to_string()).concat();
        let store = || {
            let mut draft = tempfile::NamedTempFile::new_in(path.parent()?).ok()?;
            draft.write_all(fresh.as_bytes()).ok()?;
            // Another process may be first.
            _ = draft.persist_noclobber(&path);
            fs::read(&path).ok()
        };
        *blake3::hash(&fs::read(&path).ok().or_else(store).unwrap_or_else(|| fresh.clone().into_bytes())).as_bytes()
    }
}

/// Refuses a call whose arguments contain a mask, since the tool would use the mask as if it were the secret.
pub fn refuse_masks(arguments: &Value) -> Result<(), String> {
    let text = arguments.to_string();
    masks_in(text.as_bytes()).next().map_or(Ok(()), |mask| Err(refusal(&text[mask])))
}

fn refusal(mask: &str) -> String {
    format!(
        "Nothing was done: {mask} only stands for a secret. A file tool can keep it in the file that it came from; \
         anywhere else, leave it out or have a program read the secret from there."
    )
}

fn masks_in(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    memchr::memmem::find_iter(text, OPENING).filter_map(|start| {
        let (closing, digits) = text[start + OPENING.len()..].get(..=DIGITS)?.split_last()?;
        (*closing == b']' && digits.iter().all(u8::is_ascii_hexdigit))
            .then_some(start..start + OPENING.len() + DIGITS + 1)
    })
}

/// Sorts the ranges, and merges those that overlap.
fn joined(mut places: Vec<Range<usize>>) -> Vec<Range<usize>> {
    places.sort_unstable_by_key(|place| place.start);
    places.dedup_by(|next, last| {
        let overlaps = next.start < last.end;
        last.end = if overlaps { last.end.max(next.end) } else { last.end };
        overlaps
    });
    places
}
