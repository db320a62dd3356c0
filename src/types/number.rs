//! JSON numbers are kept as they were written, so that no integer is rounded. serde needs help with that in two places.

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// For a field that holds fractions in a flattened struct or an untagged enum, where serde would take them for maps.
pub fn with_fractions<'de, D: Deserializer<'de>, T: DeserializeOwned>(deserializer: D) -> Result<T, D::Error> {
    T::deserialize(Value::deserialize(deserializer)?).map_err(D::Error::custom)
}

/// serde_json passes a fraction or a long integer to a visitor as a map. Returns the number if `map` is one of those.
pub fn from_map(map: &serde_json::Map<String, Value>) -> Option<Value> {
    map.get("$serde_json::private::Number")?.as_str()?.parse().ok().map(Value::Number)
}
