//! Fills a map's template with an item.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::Value;

/// Replaces `{}` with the whole item and `{name}` with one of its fields. If the template has neither, the item is
/// appended. The error is the name of a field that the item lacks.
pub fn fill(template: &str, item: &Value) -> Result<String, String> {
    let mut filled = String::new();
    let mut rest = template;
    let mut used = false;
    while let Some((before, after)) = rest.split_once('{') {
        filled.push_str(before);
        let (name, tail) = after.split_at(after.find(['{', '}']).unwrap_or(after.len()));
        let value = if name.is_empty() { Some(item) } else { field(item, name) };
        match tail.strip_prefix('}').filter(|_| value.is_some() || (item.is_object() && is_field_name(name))) {
            Some(tail) => {
                filled.push_str(&text_of(value.ok_or(name)?));
                rest = tail;
                used = true;
            }
            None => {
                filled.push('{');
                rest = after;
            }
        }
    }
    Ok(if used { filled + rest } else { format!("{template}\n\n{}", text_of(item)) })
}

fn field<'a>(item: &'a Value, name: &str) -> Option<&'a Value> {
    item.get(name).or_else(|| name.split('.').try_fold(item, |value, key| value.get(key)))
}

/// Whether `name` looks like a field's name. Other text in braces, such as `return nil`, is a placeholder only if the
/// item has such a field.
fn is_field_name(name: &str) -> bool {
    name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c))
}

/// The names in the template's braces that are fields of this item.
pub fn fields_named<'a>(template: &'a str, item: &Value) -> BTreeSet<&'a str> {
    if !item.is_object() {
        return BTreeSet::new();
    }
    let names = template.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    names.filter(|name| field(item, name).is_some()).collect()
}

pub fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
