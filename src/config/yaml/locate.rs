//! Finds the line of a value. serde_yaml only reports positions in errors, so the text is parsed again with a visitor
//! that deliberately fails at that value.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_yaml::Value;

/// The line of the deepest part of `path` that `text` has.
pub fn line(text: &str, path: &[String]) -> usize {
    let mut route = Vec::new();
    let document = serde_yaml::from_str(text).unwrap_or_default();
    path.iter().try_fold(&document, |value, step| descend(value, step, &mut route));
    let failure = FailAt(&route).deserialize(serde_yaml::Deserializer::from_str(text)).err();
    failure.and_then(|failure| failure.location()).map_or(1, |location| location.line())
}

/// Looks up one key or index, following `<<` merge keys if needed. Appends the index of each entry used to `route`.
fn descend<'a>(value: &'a Value, step: &str, route: &mut Vec<usize>) -> Option<&'a Value> {
    let entry = |key: &str| value.as_mapping()?.iter().enumerate().find(|(_, (name, _))| *name == key);
    let item = || step.parse().ok().and_then(|index: usize| Some((index, value.as_sequence()?.get(index)?)));
    if let Some((index, found)) = entry(step).map(|(index, (_, found))| (index, found)).or_else(item) {
        route.push(index);
        return Some(found);
    }
    let (index, (_, merged)) = entry("<<")?;
    let sources: Vec<(Vec<usize>, &Value)> = match merged.as_sequence() {
        Some(list) => list.iter().enumerate().map(|(item, source)| (vec![index, item], source)).collect(),
        None => vec![(vec![index], merged)],
    };
    sources
        .into_iter()
        .find_map(|(mut detour, source)| descend(source, step, &mut detour).inspect(|_| route.extend(detour)))
}

/// Fails at the key or item that the route leads to.
#[derive(Clone, Copy)]
struct FailAt<'a>(&'a [usize]);

impl<'de> DeserializeSeed<'de> for FailAt<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for FailAt<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a collection")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        if let Some((&index, rest)) = self.0.split_first() {
            (0..index).try_for_each(|_| items.next_element::<IgnoredAny>().map(drop))?;
            items.next_element_seed(FailAt(rest))?;
        }
        Err(de::Error::custom("here"))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        if let Some((&index, rest)) = self.0.split_first() {
            (0..index).try_for_each(|_| entries.next_entry::<IgnoredAny, IgnoredAny>().map(drop))?;
            if rest.is_empty() {
                entries.next_key_seed(FailAt(rest))?;
            } else {
                entries.next_entry_seed(std::marker::PhantomData::<IgnoredAny>, FailAt(rest))?;
            }
        }
        Err(de::Error::custom("here"))
    }
}
