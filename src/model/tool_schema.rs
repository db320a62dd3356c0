//! Rewrites a tool's parameters into the part of JSON Schema that every provider accepts.
//!
//! One refused schema fails the whole request. The rewrite only loosens, and calls are checked against the original.

use serde_json::{Map, Value, json};

pub const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

pub fn portable(parameters: &Value, for_claude: bool) -> Value {
    let mut schema = parameters.as_object().cloned().unwrap_or_default();
    schema.shift_remove("$schema");
    if let Some(Value::Object(target)) = referent(parameters, parameters) {
        schema.shift_remove("$ref");
        for (keyword, value) in target {
            schema.entry(keyword).or_insert_with(|| value.clone());
        }
    }
    flatten(&mut schema, parameters);
    if for_claude {
        describe_odd_fields(&mut schema);
    }
    schema.insert("type".into(), "object".into());
    schema.entry("properties").or_insert_with(|| json!({}));
    let mut schema = Value::Object(schema);
    loosen(&mut schema);
    schema
}

pub fn referent<'a>(schema: &Value, root: &'a Value) -> Option<&'a Value> {
    root.pointer(schema.get("$ref")?.as_str()?.strip_prefix('#')?)
}

/// OpenAI and Anthropic refuse these keywords at the top level. The branches' fields move up, and the rules go into the
/// description.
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
    describe(schema, &format!("The arguments must also match {}", Value::Object(rules)));
}

/// Anthropic refuses a top-level field with a name such as `filter[id]` or `$top`, so those go into the description.
fn describe_odd_fields(schema: &mut Map<String, Value>) {
    let is_plain = |name: &str| {
        (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
    };
    let Some(Value::Object(properties)) = schema.get_mut("properties") else { return };
    let (plain, odd): (Map<_, _>, Map<_, _>) = std::mem::take(properties).into_iter().partition(|it| is_plain(&it.0));
    *properties = plain;
    if odd.is_empty() {
        return;
    }
    let mut required = Vec::new();
    if let Some(Value::Array(names)) = schema.get_mut("required") {
        required.extend(names.extract_if(.., |name| name.as_str().is_some_and(|name| odd.contains_key(name))));
    }
    schema.shift_remove("additionalProperties");
    describe(schema, &format!("It also takes {}", json!({"properties": odd, "required": required})));
}

fn describe(schema: &mut Map<String, Value>, more: &str) {
    let described = schema.get("description").and_then(Value::as_str).unwrap_or_default();
    schema.insert("description".into(), format!("{described} {more}").trim_start().into());
}

/// Rewrites what is refused at any depth, in a schema or a list of them.
fn loosen(schema: &mut Value) {
    let schema = match schema {
        Value::Object(schema) => schema,
        Value::Array(schemas) => return schemas.iter_mut().for_each(loosen),
        // Ollama and llama.cpp refuse `true` and `false` as schemas.
        other => return *other = json!({}),
    };
    give_array_items(schema);
    // OpenAI refuses Unicode classes and lookaround.
    let is_refused = |pattern: &&str| [r"\p{", r"\P{", "(?=", "(?!", "(?<"].iter().any(|it| pattern.contains(it));
    if let Some(pattern) = schema.get("pattern").and_then(Value::as_str).filter(is_refused) {
        describe(schema, &format!("It must match {pattern}"));
        schema.shift_remove("pattern");
    }
    // OpenAI refuses this keyword too.
    if let Some(names) = schema.shift_remove("propertyNames").filter(|names| *names != json!({"type": "string"})) {
        describe(schema, &format!("Its keys must match {names}"));
    }
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            (
                "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions",
                Value::Object(named),
            ) => {
                named.values_mut().for_each(loosen);
            }
            ("additionalProperties", Value::Bool(_)) => {}
            ("items" | "prefixItems" | "additionalProperties" | "allOf" | "anyOf" | "oneOf", inner) => loosen(inner),
            ("contains" | "then" | "else", inner @ Value::Object(_)) => loosen(inner),
            _ => {}
        }
    }
}

/// OpenAI refuses an array without `items`, and Anthropic the older drafts' list of them.
fn give_array_items(schema: &mut Map<String, Value>) {
    if let Some(tuple) = schema.get_mut("items").filter(|items| items.is_array()) {
        let tuple = std::mem::replace(tuple, json!({}));
        schema.insert("prefixItems".into(), tuple);
    }
    let is_array =
        |kind: &Value| kind == "array" || kind.as_array().is_some_and(|kinds| kinds.contains(&json!("array")));
    if schema.get("type").is_some_and(is_array) {
        schema.entry("items").or_insert_with(|| json!({}));
    }
}
