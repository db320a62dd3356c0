//! Turns what an MCP tool returned into text.

use std::collections::HashSet;

use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::Value;

use crate::types::message::{Outcome, ToolResult};

pub fn to_result(result: CallToolResult) -> ToolResult {
    let mut parts: Vec<_> = result.content.into_iter().map(to_text).collect();
    let news = result.structured_content.filter(|value| !is_repeated(value, &parts));
    parts.extend(news.map(|value| value.to_string()));
    ToolResult::new(if result.is_error == Some(true) { Outcome::Error } else { Outcome::Success }, parts.join("\n"))
}

/// Whether the text already says all that the structured content does. Most servers send both, though not always in the
/// same shape, and some send only a summary as text.
fn is_repeated(structured: &Value, texts: &[String]) -> bool {
    // SDKs wrap a plain value as `{"result": …}`.
    let mut said = HashSet::from(["result".to_owned()]);
    for text in texts {
        add_text(text, &mut said);
        serde_json::from_str(text).iter().for_each(|value| add_words(value, &mut said));
    }
    let known = said.len();
    add_words(structured, &mut said);
    !texts.is_empty() && said.len() == known
}

fn add_words(value: &Value, words: &mut HashSet<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| add_words(item, words)),
        Value::Object(fields) => fields.iter().for_each(|(key, field)| {
            add_text(key, words);
            add_words(field, words);
        }),
        Value::String(text) => add_text(text, words),
        other => add_text(&other.to_string(), words),
    }
}

fn add_text(text: &str, words: &mut HashSet<String>) {
    for word in text.split(|c: char| !c.is_alphanumeric()) {
        if !word.is_empty() && !words.contains(word) {
            words.insert(word.to_owned());
        }
    }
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
