//! Deserializes a parsed value, with error messages meant for the person who wrote the file.
//!
//! The stock deserializer would quote values in errors, which may be secrets, and accept a list in place of a struct.

use std::fmt::Display;

use serde::de::{
    self, DeserializeOwned, DeserializeSeed, Deserializer, IntoDeserializer, MapAccess, SeqAccess, Visitor,
};
use serde_json::Value;

use super::location::Location;
use crate::types::problem::{Problem, suggest};

#[derive(Debug, thiserror::Error)]
#[error("{kind:?}")]
pub struct Mistake {
    kind: Kind,
    /// The keys and indexes that lead to the mistake, innermost first.
    path: Vec<String>,
}

#[derive(Debug)]
enum Kind {
    UnknownKey(String, &'static [&'static str]),
    UnknownValue(String, &'static [&'static str]),
    Missing(&'static str),
    MustBe(String),
    /// Completes "<key> ...".
    Invalid(String),
}

pub const UNREADABLE: &str = "cannot be read from the environment";
const A_LIST: &str = "a list";
const A_MAPPING: &str = "a mapping";
const TEXT: &str = "text";

impl From<Kind> for Mistake {
    fn from(kind: Kind) -> Self {
        Self { kind, path: Vec::new() }
    }
}

impl Mistake {
    fn under(mut self, step: impl ToString) -> Self {
        self.path.push(step.to_string());
        self
    }

    pub fn report(self, top: &Location) -> Problem {
        let location = self.path.iter().rev().fold(top.clone(), |location, step| location.at(step));
        let is_index = |step: &String| step.parse::<usize>().is_ok();
        let key = location.path.iter().rfind(|step| !is_index(step)).map_or("the file", String::as_str);
        let subject = if location.path.last().is_some_and(is_index) { format!("an item of {key}") } else { key.into() };
        let (cause, fix) = match self.kind {
            Kind::UnknownKey(name, known) => return location.unknown("key", &name, known.iter().copied()),
            Kind::UnknownValue(name, known) => {
                let kind = if name == key { "key" } else { key };
                (format!("unknown {kind} `{name:.80}`"), suggest(&name, known.iter().copied()))
            }
            Kind::Missing(name) => (format!("{subject} has no `{name}`"), format!("add `{name}:`")),
            Kind::Invalid(why) if why.starts_with(UNREADABLE) => {
                (format!("{subject} {why}"), "export it, or give a default, as in `${VAR:-5}`".to_owned())
            }
            Kind::Invalid(why) => (format!("{subject} {why}"), format!("change the value of {key}")),
            Kind::MustBe(what) => {
                let fix = match what.as_str() {
                    A_LIST => format!("put its items in brackets, even a single one, as in `{key}: [a, b]`"),
                    A_MAPPING => "write it as `key: value` lines".to_owned(),
                    TEXT => "put quotes around it".to_owned(),
                    _ => format!("write {what}"),
                };
                (format!("{subject} must be {what}"), fix)
            }
        };
        location.problem(cause).fix(fix)
    }
}

impl de::Error for Mistake {
    fn custom<T: Display>(why: T) -> Self {
        Kind::Invalid(why.to_string()).into()
    }

    fn invalid_type(_: de::Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        Kind::MustBe(expected.to_string()).into()
    }

    fn unknown_variant(name: &str, known: &'static [&'static str]) -> Self {
        Kind::UnknownValue(name.to_owned(), known).into()
    }

    fn unknown_field(name: &str, known: &'static [&'static str]) -> Self {
        Kind::UnknownKey(name.to_owned(), known).into()
    }

    fn missing_field(name: &'static str) -> Self {
        Kind::Missing(name).into()
    }
}

fn must_be<T>(what: &str) -> Result<T, Mistake> {
    Err(Kind::MustBe(what.to_owned()).into())
}

pub struct Reader<'de>(pub &'de Value);

impl<'de> Deserializer<'de> for Reader<'de> {
    type Error = Mistake;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        match self.0 {
            Value::Null => visitor.visit_unit(),
            Value::Bool(value) => visitor.visit_bool(*value),
            Value::String(text) => visitor.visit_str(text),
            Value::Number(number) => match (number.as_u64(), number.as_i64()) {
                (Some(number), _) => visitor.visit_u64(number),
                (_, Some(number)) => visitor.visit_i64(number),
                _ if !number.is_f64() => number.deserialize_any(visitor).map_err(de::Error::custom),
                _ => visitor.visit_f64(number.as_f64().unwrap_or_default()),
            },
            Value::Array(_) => self.deserialize_seq(visitor),
            Value::Object(_) => self.deserialize_map(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        self.0.as_bool().map_or_else(|| must_be("`true` or `false`"), |value| visitor.visit_bool(value))
    }

    /// Accepts integers and booleans as text, as in `[sleep, 5]` or `DEBUG: true`. A decimal is refused, because `3.10`
    /// has already been parsed as 3.1.
    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        match self.0 {
            Value::String(text) => visitor.visit_str(text),
            Value::Bool(value) => visitor.visit_string(value.to_string()),
            Value::Number(number) if !number.is_f64() => visitor.visit_string(number.to_string()),
            Value::Null => Err(de::Error::custom("is blank")),
            _ => must_be(TEXT),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        if !self.0.is_array() && !self.0.is_null() {
            return must_be(A_LIST);
        }
        visitor.visit_seq(Items(self.0.as_array().into_iter().flatten().enumerate()))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        if !self.0.is_object() && !self.0.is_null() {
            return must_be(A_MAPPING);
        }
        visitor.visit_map(Entries { rest: self.0.as_object().into_iter().flatten(), current: ("", &Value::Null) })
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Mistake> {
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, known: &[&str], visitor: V) -> Result<V::Value, Mistake> {
        let Some(name) = self.0.as_str() else { return must_be(&format!("one of {}", known.join(", "))) };
        visitor.visit_enum(name.into_deserializer())
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Mistake> {
        visitor.visit_newtype_struct(self)
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str bytes byte_buf unit unit_struct tuple tuple_struct identifier
        ignored_any
    }
}

struct Items<I>(I);

impl<'de, I: Iterator<Item = (usize, &'de Value)>> SeqAccess<'de> for Items<I> {
    type Error = Mistake;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Mistake> {
        self.0.next().map(|(index, item)| seed.deserialize(Reader(item)).map_err(|m| m.under(index))).transpose()
    }
}

struct Entries<'de, I> {
    rest: I,
    current: (&'de str, &'de Value),
}

impl<'de, I: Iterator<Item = (&'de String, &'de Value)>> MapAccess<'de> for Entries<'de, I> {
    type Error = Mistake;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Mistake> {
        let Some((key, value)) = self.rest.next() else { return Ok(None) };
        self.current = (key, value);
        seed.deserialize(key.as_str().into_deserializer()).map(Some).map_err(|mistake: Mistake| mistake.under(key))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Mistake> {
        seed.deserialize(Reader(self.current.1)).map_err(|mistake| mistake.under(self.current.0))
    }
}

/// Reads the value that is at `location`.
pub fn read<T: DeserializeOwned>(value: &Value, location: &Location) -> Result<T, Problem> {
    T::deserialize(Reader(value)).map_err(|mistake| mistake.report(location))
}
