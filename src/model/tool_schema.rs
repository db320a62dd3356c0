//! Rewrites a tool's parameters into the part of JSON Schema that every provider accepts.
//!
//! One refused schema fails the whole request. The rewrite only loosens, and calls are checked against the original.

use serde_json::{Map, Value, json};

const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

pub fn portable(parameters: &Value) -> Value {
    let mut schema = parameters.as_object().cloned().unwrap_or_default();
    schema.shift_remove("$schema");
    if let Some(Value::Object(target)) = referent(parameters, parameters) {
        schema.shift_remove("$ref");
        for (keyword, value) in target {
            schema.entry(keyword).or_insert_with(|| value.clone());
        }
    }
    flatten(&mut schema, parameters);
    schema.insert("type".into(), "object".into());
    schema.entry("properties").or_insert_with(|| json!({}));
    let mut schema = Value::Object(schema);
    give_arrays_items(&mut schema);
    schema
}

fn referent<'a>(schema: &Value, root: &'a Value) -> Option<&'a Value> {
    root.pointer(schema.get("$ref")?.as_str()?.strip_prefix('#')?)
}

/// OpenAI and Anthropic refuse these keywords at the top. Their fields move up, and their rules become words.
fn flatten(schema: &mut Map<String, Value>, root: &Value) {
    let refused = COMBINATORS.into_iter().chain(["enum", "const", "not"]);
    let rules: Map<_, _> = refused.filter_map(|keyword| schema.shift_remove_entry(keyword)).collect();
    if rules.is_empty() {
        return;
    }
    let branches = COMBINATORS.iter().filter_map(|keyword| rules.get(*keyword)?.as_array()).flatten();
    let fields = branches.filter_map(|branch| referent(branch, root).unwrap_or(branch)["properties"].as_object());
    if let Value::Object(properties) = schema.entry("properties").or_insert_with(|| json!({})) {
        for (name, field) in fields.flatten() {
            let known = properties.entry(name).or_insert_with(|| field.clone());
            if known != field {
                *known = json!({"anyOf": [known.take(), field]});
            }
        }
    }
    let described = schema.get("description").and_then(Value::as_str).unwrap_or_default();
    let description = format!("{described} The arguments must also match {}", Value::Object(rules));
    schema.insert("description".into(), description.trim_start().into());
}

/// OpenAI refuses an array without `items`, and Anthropic the older drafts' list of them.
fn give_arrays_items(schema: &mut Value) {
    let Value::Object(schema) = schema else {
        return schema.as_array_mut().into_iter().flatten().for_each(give_arrays_items);
    };
    if let Some(tuple) = schema.get_mut("items").filter(|items| items.is_array()) {
        let tuple = std::mem::replace(tuple, json!({}));
        schema.insert("prefixItems".into(), tuple);
    }
    let is_array =
        |kind: &Value| kind == "array" || kind.as_array().is_some_and(|kinds| kinds.contains(&json!("array")));
    if schema.get("type").is_some_and(is_array) {
        schema.entry("items").or_insert_with(|| json!({}));
    }
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("properties" | "patternProperties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().for_each(give_arrays_items);
            }
            ("items" | "prefixItems" | "additionalProperties" | "allOf" | "anyOf" | "oneOf", inner) => {
                give_arrays_items(inner);
            }
            _ => {}
        }
    }
}
