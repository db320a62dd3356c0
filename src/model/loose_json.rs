//! Reads JSON that is not quite valid but has only one meaning.

use serde_json::{Deserializer, Value, json};

/// A call's arguments. Some servers stream a placeholder before them, and some send them twice.
pub fn arguments(text: &str) -> serde_json::Result<Value> {
    let text = escape_controls(text);
    let mut values: Vec<Value> = Deserializer::from_str(&text).into_iter().collect::<Result<_, _>>()?;
    values.retain(|value| ![json!({}), json!(""), Value::Null].contains(value));
    values.dedup();
    match values.pop() {
        None => Ok(json!({})),
        // Several different values are ambiguous. Parsing again produces the parser's own error for that.
        Some(_) if !values.is_empty() => serde_json::from_str(&text),
        Some(Value::String(inner)) => Ok(value(&inner).unwrap_or(Value::String(inner))),
        Some(arguments) => Ok(arguments),
    }
}

/// One value, whose strings may hold raw line ends and tabs.
pub fn value(text: &str) -> Option<Value> {
    serde_json::from_str(&escape_controls(text)).ok()
}

fn escape_controls(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    let mut in_string = false;
    let mut after_backslash = false;
    for c in text.chars() {
        match c {
            '\n' if in_string && !after_backslash => escaped.push_str("\\n"),
            '\r' if in_string && !after_backslash => escaped.push_str("\\r"),
            '\t' if in_string && !after_backslash => escaped.push_str("\\t"),
            _ => escaped.push(c),
        }
        in_string ^= c == '"' && !after_backslash;
        after_backslash = c == '\\' && !after_backslash;
    }
    escaped
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_string_is_the_same_with_its_line_ends_raw(content in r#"[an"\\{}\n\t]{0,12}"#) {
            let raw = format!("{{}}{{\n\"content\": \"{}\"}}", content.replace('\\', r"\\").replace('"', "\\\""));
            prop_assert_eq!(arguments(&raw).unwrap(), json!({"content": content}));
        }
    }
}
