//! Parses YAML into a JSON value. Unlike serde_yaml, it refuses repeated keys and aliases that expand to a huge size.

use std::cell::{Cell, RefCell};
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use crate::types::problem::Problem;

/// Roughly how many bytes a document may take once its aliases are expanded.
const ROOM: usize = 64 << 20;

/// The deepest nesting of brackets that is passed to serde_yaml. Its own limit is far lower, but on very deep nesting
/// its scanner runs for minutes before it reports the error.
const OPEN_BRACKETS: usize = 1000;

pub fn parse(name: &str, text: &str) -> Result<Value, Problem> {
    // Try JSON first, because YAML rejects a character that is written as a surrogate pair of `\u` escapes.
    let mut json = serde_json::Deserializer::from_str(text);
    if let (Ok(value), Ok(())) = (Builder::new().deserialize(&mut json), json.end()) {
        return Ok(value);
    }
    let builder = Builder::new();
    let parsed = match too_deep(text) {
        Some(line) => Err((line, Problem::new("brackets are nested too deeply").fix("close them"))),
        None => builder.deserialize(serde_yaml::Deserializer::from_str(text)).map_err(|error| {
            let line = error.location().map_or(1, |location| location.line());
            let written = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
            (line, builder.refusal.take().unwrap_or_else(|| invalid(&error.to_string(), text, written)))
        }),
    };
    parsed.map_err(|(line, problem)| Problem { cause: format!("{name}:{line}: {}", problem.cause), ..problem })
}

fn too_deep(text: &str) -> Option<usize> {
    let mut open = 0_usize;
    let index = text.lines().position(|line| {
        line.bytes().any(|byte| {
            open = (open + usize::from(b"[{".contains(&byte))).saturating_sub(b"]}".contains(&byte).into());
            open > OPEN_BRACKETS
        })
    });
    index.map(|index| index + 1)
}

fn invalid(error: &str, text: &str, line: &str) -> Problem {
    let fix = if text.contains(":\u{a0}") {
        "replace the no-break space after a `:` with an ordinary one"
    } else if line.starts_with('`') {
        "remove the Markdown fence"
    } else if error.contains("more than one document") && text.contains("\n---") {
        "remove the `---` between them"
    } else if error.contains("limit exceeded") {
        "nest less deeply, and use fewer aliases of aliases"
    } else if error.contains("unknown anchor") {
        "define it above with `&name`, or put quotes around text that starts with `*`"
    } else if line.trim_start_matches(' ').starts_with('\t') {
        "indent with spaces, not tabs"
    } else if line.contains("${") || line.contains('*') {
        "put quotes around a value that holds `${`, or starts with `*`"
    } else {
        "check the indentation and the brackets, and put quotes around text that holds `: `"
    };
    Problem::new(format!("this is not valid YAML: {error}")).fix(fix)
}

struct Builder {
    room: Cell<usize>,
    /// Why this builder rejected the document, if it did. The line number comes from serde_yaml's error.
    refusal: RefCell<Option<Problem>>,
}

impl Builder {
    fn new() -> Self {
        Self { room: Cell::new(ROOM), refusal: RefCell::new(None) }
    }

    fn refuse<T, E: de::Error>(&self, cause: impl Into<String>, fix: &str) -> Result<T, E> {
        self.refusal.replace(Some(Problem::new(cause).fix(fix)));
        Err(E::custom("refused"))
    }

    fn spend<E: de::Error>(&self, bytes: usize) -> Result<(), E> {
        match self.room.get().checked_sub(bytes) {
            Some(room) => {
                self.room.set(room);
                Ok(())
            }
            None => self.refuse("its aliases make the file larger than the limit of 64 MiB", "use fewer aliases"),
        }
    }
}

impl<'de> DeserializeSeed<'de> for &Builder {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.spend(size_of::<Value>())?;
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &Builder {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text, a list, a mapping, or a number")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i128<E>(self, value: i128) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u128<E>(self, value: u128) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Value, E> {
        if value.is_finite() { Ok(value.into()) } else { self.refuse("the number is not finite", "write it in digits") }
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Value, E> {
        self.spend(value.len()).map(|()| value.into())
    }

    fn visit_enum<A: EnumAccess<'de>>(self, _: A) -> Result<Value, A::Error> {
        self.refuse("YAML tags are not supported", "put quotes around text that starts with `!`")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut map = Map::new();
        while let Some(key) = entries.next_key_seed(NewKey { builder: self, taken: &map })? {
            map.insert(key, entries.next_value_seed(self)?);
        }
        if let Some(number) = crate::types::number::from_map(&map) {
            return Ok(number);
        }
        let sources = match map.shift_remove("<<") {
            Some(Value::Array(sources)) => sources,
            source => source.into_iter().collect(),
        };
        for source in sources {
            let Value::Object(source) = source else {
                return self.refuse("`<<` can only merge mappings", "point it at one, as in `<<: *defaults`");
            };
            for (key, value) in source {
                map.entry(key).or_insert(value);
            }
        }
        Ok(Value::Object(map))
    }
}

struct NewKey<'a> {
    builder: &'a Builder,
    taken: &'a Map<String, Value>,
}

impl<'de> DeserializeSeed<'de> for NewKey<'_> {
    type Value = String;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<String, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for NewKey<'_> {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text as a key")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<String, E> {
        if self.taken.contains_key(key) {
            return self.builder.refuse(format!("duplicate key `{key:.80}`"), "remove or rename one of the two");
        }
        self.builder.spend(key.len()).map(|()| key.to_owned())
    }
}
