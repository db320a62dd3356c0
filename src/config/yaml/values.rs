//! Value types that are validated as they are read, and that state the same limits in the JSON Schema.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, IntoDeserializer, MapAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::read::UNREADABLE;
use crate::config::template::Template;

/// A whole number in a range.
#[derive(Clone, Copy, Debug)]
pub struct Within<const MIN: u32, const MAX: u32>(pub u32);

/// A duration in a range, written as seconds or as `90s`, `10m`, `2h`.
#[derive(Clone, Copy, Debug)]
pub struct Seconds<const MIN: u32, const MAX: u32>(pub f64);

/// A number that is not negative.
#[derive(Clone, Copy, Debug)]
pub struct Amount<const MAX: u32 = { u32::MAX }>(pub f64);

/// A setting with a short form, text or a switch, and a full one that is a mapping.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(untagged, inline)]
pub enum Either<S, T> {
    Short(S),
    Full(T),
}

/// Reads a number that may be quoted or written as `${VAR}`. Numbers are not secrets, so the variable is expanded
/// straight away instead of being kept as a template.
fn with_variables<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(text) => {
            let text = Template(text).expand().map_err(|why| de::Error::custom(format!("{UNREADABLE}: {why}")))?;
            Ok(text.trim().parse().map_or(Value::String(text), Value::Number))
        }
        value => Ok(value),
    }
}

fn in_range<E: de::Error>(number: Option<f64>, kind: &str, min: u32, max: u32) -> Result<f64, E> {
    match number {
        None => Err(E::invalid_type(Unexpected::Unit, &kind)),
        Some(number) if max == u32::MAX && number < min.into() => {
            Err(E::custom(format!("must be at least {min}, got {number}")))
        }
        Some(number) if number < min.into() || number > max.into() => {
            Err(E::custom(format!("must be between {min} and {max}, got {number}")))
        }
        Some(number) => Ok(number),
    }
}

impl<'de, const MIN: u32, const MAX: u32> Deserialize<'de> for Within<MIN, MAX> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let whole = with_variables(deserializer)?.as_f64().filter(|number| number.fract() == 0.0);
        in_range(whole, "a whole number", MIN, MAX).map(|number| Self(number as u32))
    }
}

impl<'de, const MIN: u32, const MAX: u32> Deserialize<'de> for Seconds<MIN, MAX> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = with_variables(deserializer)?;
        let seconds = value.as_f64().or_else(|| Some(humantime::parse_duration(value.as_str()?).ok()?.as_secs_f64()));
        match in_range(seconds, "a number of seconds, or a duration such as `10m`", MIN, MAX)? {
            0.0 => Err(de::Error::custom("must be more than 0")),
            seconds => Ok(Self(seconds)),
        }
    }
}

impl<const MIN: u32, const MAX: u32> Seconds<MIN, MAX> {
    pub fn whole(self) -> u64 {
        self.0.ceil() as u64
    }
}

impl<'de, const MAX: u32> Deserialize<'de> for Amount<MAX> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        in_range(with_variables(deserializer)?.as_f64(), "a number", 0, MAX).map(Self)
    }
}

impl<'de, S: Deserialize<'de>, T: Deserialize<'de>> Deserialize<'de> for Either<S, T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(EitherVisitor(PhantomData))
    }
}

struct EitherVisitor<S, T>(PhantomData<(S, T)>);

impl<'de, S: Deserialize<'de>, T: Deserialize<'de>> EitherVisitor<S, T> {
    fn refusal<E: de::Error>(&self) -> E {
        E::invalid_type(Unexpected::Unit, self)
    }
}

impl<'de, S: Deserialize<'de>, T: Deserialize<'de>> Visitor<'de> for EitherVisitor<S, T> {
    type Value = Either<S, T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let takes_text = S::deserialize(de::value::StrDeserializer::<de::value::Error>::new("")).is_ok();
        f.write_str(if takes_text { "text or a mapping" } else { "`true`, `false` or a mapping" })
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Self::Value, E> {
        S::deserialize(value.into_deserializer()).map(Either::Short).map_err(|_: E| self.refusal())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        S::deserialize(text.into_deserializer()).map(Either::Short).map_err(|_: E| self.refusal())
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Self::Value, A::Error> {
        T::deserialize(MapAccessDeserializer::new(entries)).map(Either::Full)
    }
}

macro_rules! number_schema {
    ($name:ident<$($bound:ident),*>, $min:expr, $kind:tt, $text:literal) => {
        impl<$(const $bound: u32),*> JsonSchema for $name<$($bound),*> {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                format!("{}_{}_{MAX}", stringify!($name), $min).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({"type": [$kind, "string"], "minimum": $min, "maximum": MAX, "pattern": $text})
            }
        }
    };
}

number_schema!(Within<MIN, MAX>, MIN, "integer", r"^\d+$|\$\{");
number_schema!(Seconds<MIN, MAX>, MIN, "number", r"^\d|\$\{");
number_schema!(Amount<MAX>, 0, "number", r"^\d+(\.\d+)?$|\$\{");
