//! Turns what an MCP tool returned into text.

use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};

use crate::message::{Outcome, ToolResult};

pub fn to_result(result: CallToolResult) -> ToolResult {
    let has_text = result.content.iter().any(|block| matches!(block, ContentBlock::Text(_)));
    let mut parts: Vec<_> = result.content.into_iter().map(to_text).collect();
    // A server should repeat structured content as text, so it is only added when there is none.
    parts.extend(result.structured_content.filter(|_| !has_text).map(|value| value.to_string()));
    ToolResult::new(if result.is_error == Some(true) { Outcome::Error } else { Outcome::Success }, parts.join("\n"))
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
