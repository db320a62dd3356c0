//! The names of runs, approvals, calls and stored contents.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

macro_rules! hex_id {
    ($(#[$doc:meta])* $name:ident($bits:ty), $digits:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name($bits);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{:01$x}", self.0, $digits)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let whole = text.len() == $digits && text.bytes().all(|byte| byte.is_ascii_hexdigit());
                let bits = <$bits>::from_str_radix(text, 16).ok().filter(|_| whole);
                bits.map(Self).ok_or_else(|| format!("`{text:.40}` is no id: one has {} hexadecimal digits", $digits))
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({"type": "string", "pattern": concat!("^[0-9a-f]{", $digits, "}$")})
            }
        }
    };
}

hex_id!(
    /// Names a run, and its trace. A family goes by the id of its root.
    RunId(u64), 16
);
hex_id!(
    /// Names one request for a person's decision.
    ApprovalId(u64), 16
);
hex_id!(
    /// Names stored bytes by their contents.
    Digest(u128), 32
);

impl RunId {
    pub(crate) fn random() -> Self {
        use std::hash::{BuildHasher, RandomState};
        // The standard hasher is keyed by the system's randomness, so processes that start together differ.
        Self(RandomState::new().hash_one(std::time::SystemTime::now()))
    }

    /// The id of the child started under `key`. The same key finds the same child again after a resume.
    pub(crate) fn child(self, key: &str) -> Self {
        Self(Digest::of(format!("{self}/{key}").as_bytes()).0 as u64)
    }

    /// The prefix that people are shown.
    pub fn short(self) -> String {
        format!("{:08x}", self.0 >> 32)
    }

    pub(crate) fn bits(self) -> u64 {
        self.0
    }

    pub(crate) fn from_bits(bits: u64) -> Self {
        Self(bits)
    }
}

impl ApprovalId {
    pub(crate) fn of(run: RunId, call: CallId, part: usize) -> Self {
        Self(run.child(&format!("approval {call} {part}")).0)
    }

    /// The id of the next request about the same part of the same call.
    pub(crate) fn next(self) -> Self {
        Self(RunId(self.0).child("again").0)
    }

    pub(crate) fn bits(self) -> u64 {
        self.0
    }

    pub(crate) fn from_bits(bits: u64) -> Self {
        Self(bits)
    }
}

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        let mut half = [0; 16];
        half.copy_from_slice(&blake3::hash(bytes).as_bytes()[..16]);
        Self(u128::from_be_bytes(half))
    }

    pub fn to_bytes(self) -> [u8; 16] {
        self.0.to_be_bytes()
    }
}

/// Identifies a tool call within its run. The provider's own id is not used, as it may be empty or repeated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CallId {
    /// Counts from 1, across all attempts.
    pub step: u32,
    pub index: usize,
}

impl fmt::Display for CallId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.step, self.index + 1)
    }
}
