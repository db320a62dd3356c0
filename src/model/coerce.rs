//! Fits a call to the tool that it is for, where the model was sloppy but can have meant only one thing.

use serde_json::{Map, Value};

use super::loose_json;
use super::tool_schema::{COMBINATORS, referent};
use crate::types::message::{ToolCall, ToolSpec};
use crate::types::schema::Validator;

/// The channels of gpt-oss. A server that removes the marker may still leave the channel's name.
const CHANNELS: [&str; 2] = ["commentary", "analysis"];

pub fn fit(call: &mut ToolCall, tools: &[ToolSpec]) {
    let Some(tool) = meant_tool(&call.name, tools) else { return };
    if call.name != tool.name {
        call.name.clone_from(&tool.name);
        // The provider's own record of the call has the old name.
        call.opaque = None;
    }
    let schema = &tool.parameters;
    let mut arguments = call.arguments.clone();
    // Arguments that the schema accepts are never changed, whatever else they could mean.
    let is_valid = || Validator::new(schema).is_ok_and(|validator| validator.check(&call.arguments).is_ok());
    if Expected::of([schema], schema).coerce(&mut arguments) && !is_valid() {
        call.arguments = arguments;
    }
}

/// gpt-oss writes `functions.NAME<|channel|>commentary`, and servers pass on more or less of that.
fn meant_tool<'a>(name: &str, tools: &'a [ToolSpec]) -> Option<&'a ToolSpec> {
    let bare = name.split("<|").next()?.trim().trim_start_matches("functions.");
    let without_channel = CHANNELS.iter().filter_map(|channel| bare.strip_suffix(channel));
    [name, bare].into_iter().chain(without_channel).find_map(|name| tools.iter().find(|tool| tool.name == name))
}

/// The schemas that may describe one value, with their references and their branches.
struct Expected<'a> {
    schemas: Vec<&'a Value>,
    root: &'a Value,
}

impl<'a> Expected<'a> {
    fn of(schemas: impl IntoIterator<Item = &'a Value>, root: &'a Value) -> Self {
        let mut found: Vec<&Value> = Vec::new();
        let mut pending = Vec::from_iter(schemas);
        while let Some(schema) = pending.pop() {
            // A schema may refer to itself.
            if !found.iter().any(|known| std::ptr::eq(*known, schema)) {
                found.push(schema);
                pending.extend(referent(schema, root));
                pending.extend(COMBINATORS.iter().filter_map(|keyword| schema[keyword].as_array()).flatten());
            }
        }
        Self { schemas: found, root }
    }

    /// Converts `value` to the expected types where it can. Returns whether it changed anything.
    fn coerce(&self, value: &mut Value) -> bool {
        let mut changed = false;
        if !self.allows(value)
            && let Some(meant) = value.as_str().and_then(unquote).filter(|meant| self.allows(meant))
        {
            *value = meant;
            changed = true;
        }
        match value {
            Value::Object(fields) => changed |= self.coerce_fields(fields),
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    changed |= self.item(index).coerce(item);
                }
            }
            _ => {}
        }
        changed
    }

    fn coerce_fields(&self, fields: &mut Map<String, Value>) -> bool {
        let mut changed = false;
        fields.retain(|name, value| {
            let expected = self.field(name);
            changed |= expected.coerce(value);
            let says_nothing = value.is_null() || *value == "null";
            let is_left_out = says_nothing && !expected.allows(value) && !self.requires(name);
            changed |= is_left_out;
            !is_left_out
        });
        changed
    }

    /// Whether the value is of a type that one of the schemas names, or none names any.
    fn allows(&self, value: &Value) -> bool {
        let mut types: Vec<&str> = Vec::new();
        for schema in &self.schemas {
            let named = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
            types.extend(named.iter().filter_map(Value::as_str));
            for choice in schema["enum"].as_array().into_iter().flatten().chain(schema.get("const")) {
                types.push(type_of(choice));
            }
        }
        let own = type_of(value);
        types.is_empty() || types.contains(&own) || (own == "integer" && types.contains(&"number"))
    }

    /// Whether every branch requires the field. If only some do, the model may have meant one that does not.
    fn requires(&self, name: &str) -> bool {
        let is_listed = |schema: &&Value| schema["required"].as_array().is_some_and(|all| all.contains(&name.into()));
        self.schemas.iter().filter(|schema| schema.get("properties").is_some()).all(is_listed)
    }

    fn field(&self, name: &str) -> Self {
        let other = |schema: &'a Value| match schema["patternProperties"].as_object() {
            Some(patterns) => patterns.values().chain(schema.get("additionalProperties")).collect(),
            None => Vec::from_iter(schema.get("additionalProperties")),
        };
        let describing =
            |schema: &&'a Value| schema["properties"].get(name).map_or_else(|| other(schema), |it| vec![it]);
        Self::of(self.schemas.iter().flat_map(describing), self.root)
    }

    fn item(&self, index: usize) -> Self {
        let describing = |schema: &&'a Value| {
            schema["prefixItems"].get(index).or_else(|| schema["items"].get(index)).or_else(|| schema.get("items"))
        };
        Self::of(self.schemas.iter().filter_map(describing), self.root)
    }
}

/// Parses a string as JSON, or as one of Python's constants.
fn unquote(text: &str) -> Option<Value> {
    match text.trim() {
        "True" => Some(true.into()),
        "False" => Some(false.into()),
        "None" => Some(Value::Null),
        text => loose_json::value(text),
    }
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.as_f64().is_none_or(|number| number.fract() == 0.0) => "integer",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
