//! Turns what an MCP tool returned into text.

use std::collections::HashSet;

use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::Value;

use crate::message::{Outcome, ToolResult};

pub fn to_result(result: CallToolResult) -> ToolResult {
    let mut parts: Vec<_> = result.content.into_iter().map(to_text).collect();
    let news = result.structured_content.filter(|value| !is_repeated(value, &parts));
    parts.extend(news.map(|value| value.to_string()));
    ToolResult::new(if result.is_error == Some(true) { Outcome::Error } else { Outcome::Success }, parts.join("\n"))
}

/// Most servers give their structured content as text too, though not always in the same shape. Some give a summary.
fn is_repeated(structured: &Value, texts: &[String]) -> bool {
    let said: HashSet<&str> = texts.iter().flat_map(|text| words(text)).collect();
    let is_same = |text: &String| serde_json::from_str(text).is_ok_and(|value: Value| value == *structured);
    !said.is_empty() && (is_said(structured, &said) || texts.iter().any(is_same))
}

fn is_said(value: &Value, said: &HashSet<&str>) -> bool {
    match value {
        Value::Array(items) => items.iter().all(|item| is_said(item, said)),
        Value::Object(fields) => fields.values().all(|field| is_said(field, said)),
        Value::String(text) => words(text).all(|word| said.contains(word)),
        other => words(&other.to_string()).all(|word| said.contains(word)),
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

fn to_text(block: ContentBlock) -> String {
    match block {
        ContentBlock::Text(block) => block.text,
        ContentBlock::Image(image) => format!("[an image ({}), not shown]", image.mime_type),
        ContentBlock::Audio(audio) => format!("[audio ({}), not shown]", audio.mime_type),
        ContentBlock::ResourceLink(link) => format!("[{}: {}]", link.name, link.uri),
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { uri, text, .. } => format!("[{uri}]\n{text}"),
            _ => "[a binary resource, not shown]".to_owned(),
        },
        _ => "[content that is not text]".to_owned(),
    }
}
