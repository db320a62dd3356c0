//! Contracts for answers and arguments: the short form of a JSON Schema, and the validator.

use serde_json::{Map, Value, json};

use super::problem::suggest;

const SCALARS: [&str; 4] = ["string", "integer", "number", "boolean"];
const OTHER_TYPES: [&str; 3] = ["object", "array", "null"];
/// A field written with one of these, and otherwise only [`DETAILS`], is a JSON Schema of its own.
const DEFINING: [&str; 8] = ["type", "enum", "const", "anyOf", "oneOf", "allOf", "not", "$ref"];
#[rustfmt::skip]
const DETAILS: [&str; 36] = [
    "title", "description", "default", "examples", "deprecated", "format", "pattern", "minLength", "maxLength",
    "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "items", "prefixItems", "contains",
    "minContains", "maxContains", "minItems", "maxItems", "uniqueItems", "properties", "required",
    "additionalProperties", "patternProperties", "propertyNames", "minProperties", "maxProperties",
    "dependentRequired", "if", "then", "else", "$schema", "$defs", "$comment",
];
const MOST_VIOLATIONS: usize = 20;

/// Turns the short form, or a JSON Schema, into a checked JSON Schema for an object.
pub fn expand(written: &Value) -> Result<Value, String> {
    let not_an_object = || "it must describe an object, as in `{items: [string]}`".to_owned();
    let fields = written.as_object().ok_or_else(not_an_object)?;
    if written["type"] == "array" && fields.contains_key("items") {
        return Err(not_an_object());
    }
    let is_object = written["type"] == "object";
    let mut expansion = Expansion::default();
    let schema = if fields.contains_key("$schema") || (is_object && fields.contains_key("properties")) {
        expansion.holds_json_schema = true;
        let mut schema = fields.clone();
        if schema.entry("type").or_insert(json!("object")) != "object" {
            return Err(not_an_object());
        }
        Value::Object(schema)
    } else {
        expansion.object(fields, "")?
    };
    // The short form always expands to a valid schema, so skip the cost of building a validator for it.
    if expansion.holds_json_schema {
        Validator::new(&schema)?;
    }
    Ok(schema)
}

#[derive(Default)]
struct Expansion {
    holds_json_schema: bool,
}

impl Expansion {
    fn object(&mut self, fields: &Map<String, Value>, path: &str) -> Result<Value, String> {
        let mut properties = Map::new();
        let mut required = Vec::new();
        for (key, written) in fields {
            let name = key.strip_suffix('?').unwrap_or(key);
            let path = format!("{path}/{name}");
            if properties.insert(name.to_owned(), self.field(written, &path)?).is_some() {
                return Err(format!("{path} is declared twice"));
            }
            if name == key {
                required.push(name);
            }
        }
        Ok(json!({"type": "object", "properties": properties, "required": required}))
    }

    fn field(&mut self, written: &Value, path: &str) -> Result<Value, String> {
        match written {
            Value::String(name) if is_type(name) => Ok(json!({"type": name})),
            Value::String(name) => {
                Err(format!("{path} has the unknown type `{name:.60}` ({})", suggest(name, SCALARS)))
            }
            Value::Array(items) => match items.as_slice() {
                [item] => Ok(json!({"type": "array", "items": self.field(item, path)?})),
                _ => Err(format!("{path} needs one type in its list, as in `[string]`, or `{{enum: [a, b]}}`")),
            },
            Value::Object(fields) if is_json_schema(fields) => {
                self.holds_json_schema = true;
                Ok(written.clone())
            }
            Value::Object(fields) => self.object(fields, path),
            _ => Err(format!("{path} is neither a field with a type nor a keyword beside `type`")),
        }
    }
}

fn is_type(name: &str) -> bool {
    SCALARS.contains(&name) || OTHER_TYPES.contains(&name)
}

fn is_json_schema(fields: &Map<String, Value>) -> bool {
    let defining = |key: &String| DEFINING.contains(&key.as_str());
    // `{type: string, description: string}` is an object with two fields.
    let all_typed = fields.len() > 1 && fields.values().all(|value| SCALARS.iter().any(|name| value == name));
    !all_typed && fields.keys().any(defining) && fields.keys().all(|key| defining(key) || DETAILS.contains(&&**key))
}

pub struct Validator(jsonschema::Validator);

impl Validator {
    /// A `$ref` to a file or an address is refused.
    pub fn new(schema: &Value) -> Result<Self, String> {
        jsonschema::options().offline().build(schema).map(Self).map_err(|error| describe(&error))
    }

    /// Gives each violation with its path.
    pub fn check(&self, value: &Value) -> Result<(), String> {
        let mut errors = self.0.iter_errors(value);
        let mut violations: Vec<String> = errors.by_ref().take(MOST_VIOLATIONS).map(|error| describe(&error)).collect();
        violations.extend(errors.next().map(|_| "and more".to_owned()));
        if violations.is_empty() { Ok(()) } else { Err(violations.join("; ")) }
    }
}

fn describe(error: &jsonschema::ValidationError<'_>) -> String {
    let message = Some(error.to_string()).filter(|message| message.len() <= 300);
    let message = message.unwrap_or_else(|| error.masked_with("the value").to_string());
    match error.instance_path().as_str() {
        "" => format!("{message:.1000}"),
        path => format!("{path:.200}: {message:.1000}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_short_form_expands() {
        let written = json!({"type": "string", "lines": ["integer"], "note?": {"type": "string", "minLength": 1},
            "by": {"type": "string", "description": "string"}});
        let expected = json!({"type": "object", "required": ["type", "lines", "by"], "properties": {
            "type": {"type": "string"},
            "lines": {"type": "array", "items": {"type": "integer"}},
            "note": {"type": "string", "minLength": 1},
            "by": {"type": "object", "required": ["type", "description"],
                "properties": {"type": {"type": "string"}, "description": {"type": "string"}}}}});
        assert_eq!(expand(&written).unwrap(), expected);
        assert_eq!(expand(&expected).unwrap(), expected);
    }

    #[test]
    fn a_bad_schema_is_refused_with_its_path() {
        for (written, cause) in [
            (json!({"a": {"b": "strng"}}), "/a/b has the unknown type `strng` (did you mean `string`?)"),
            (json!({"a": ["low", "high"]}), "enum"),
            (json!({"a": "string", "a?": "string"}), "/a is declared twice"),
            (json!({"a": {"type": "string", "minLenght": 3}}), "/a/minLenght"),
            (json!({"a": {"type": "string", "minLength": "3"}}), "/properties/a/minLength"),
            (json!({"a": {"$ref": "other.json"}}), "other.json"),
            (json!(["string"]), "must describe an object"),
            (json!({"type": "array", "items": {"type": "string"}}), "must describe an object"),
        ] {
            let error = expand(&written).unwrap_err();
            assert!(error.contains(cause), "{written}: {error}");
        }
    }

    #[test]
    fn every_keyword_is_enforced() {
        for (field, good, bad) in [
            (json!("integer"), json!(1), json!(1.5)),
            (json!(["string"]), json!(["a"]), json!([1])),
            (json!({"b": "boolean"}), json!({"b": true}), json!({})),
            (json!({"enum": ["low"]}), json!("low"), json!("high")),
            (json!({"const": 3}), json!(3), json!(4)),
            (json!({"type": "number", "minimum": 1}), json!(1), json!(0)),
            (json!({"type": "number", "maximum": 1}), json!(1), json!(2)),
            (json!({"type": "array", "minItems": 1}), json!([1]), json!([])),
            (json!({"type": "array", "maxItems": 1}), json!([1]), json!(vec![1; 9000])),
            (json!({"type": "string", "minLength": 2}), json!("ab"), json!("é")),
        ] {
            let validator = Validator::new(&expand(&json!({"a": field})).unwrap()).unwrap();
            assert_eq!(validator.check(&json!({"a": good})), Ok(()));
            let violation = validator.check(&json!({"a": bad})).unwrap_err();
            assert!(violation.starts_with("/a") && violation.len() < 200, "{violation}");
        }
    }
}
