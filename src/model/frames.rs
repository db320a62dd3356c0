//! Splits a response's body into the payloads that rig decodes.

use std::collections::VecDeque;

use rig_core::http_client::framing::SseFramer;

use super::error::Fault;
use super::request::REPLY_LIMIT;

/// Streams wrap every token in an envelope, so a reply within the limit can take several times that on the wire.
const WIRE_LIMIT: usize = 8 * REPLY_LIMIT;

/// The memory that rig needs to repair broken arguments grows with the square of their depth.
const DEPTH_LIMIT: usize = 20_000;

/// Reads server-sent events, lines of JSON or, from a server that ignores `stream`, one JSON document.
#[derive(Default)]
pub struct Frames {
    /// Each line is a payload, as in Ollama's own API.
    by_line: bool,
    events: SseFramer,
    /// The framer rescans what it holds, so it is only given whole lines.
    line: Vec<u8>,
    /// The whole body so far. It is kept until the first event shows that the body is a stream.
    document: Vec<u8>,
    streaming: bool,
    ready: VecDeque<String>,
    received: usize,
    /// The brackets left open in the frames that carry arguments.
    depth: usize,
    ended: bool,
}

impl Frames {
    pub fn by_line() -> Self {
        Self { by_line: true, ..Self::default() }
    }

    pub fn push(&mut self, chunk: &[u8]) -> Result<(), Fault> {
        self.received += chunk.len();
        for piece in chunk.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            self.line.extend_from_slice(piece);
            if matches!(piece.last(), Some(b'\n' | b'\r')) {
                self.end_line()?;
            }
        }
        let pending = self.document.len().max(self.events.pending()) + self.line.len();
        if pending > REPLY_LIMIT || self.received > WIRE_LIMIT { Err(Fault::TooLong) } else { Ok(()) }
    }

    pub fn end(&mut self) -> Result<(), Fault> {
        self.ended = true;
        // Some servers leave out the blank line after their last event.
        self.push(b"\n\n")?;
        let document = String::from_utf8_lossy(&std::mem::take(&mut self.document)).into_owned();
        match document.trim_start_matches('\u{feff}').trim().chars().next() {
            Some('{') => self.accept(document),
            Some('<') => Err(Fault::WebPage),
            _ => Ok(()),
        }
    }

    pub fn pop(&mut self) -> Option<String> {
        self.ready.pop_front()
    }

    pub fn ended(&self) -> bool {
        self.ended
    }

    fn end_line(&mut self) -> Result<(), Fault> {
        if self.by_line {
            let line = String::from_utf8_lossy(&std::mem::take(&mut self.line)).trim().to_owned();
            return if line.is_empty() { Ok(()) } else { self.accept(line) };
        }
        let event = self.events.push(&self.line).next();
        if event.is_some() {
            self.streaming = true;
            self.document = Vec::new();
        } else if !self.streaming {
            self.document.extend_from_slice(&self.line);
        }
        self.line.clear();
        event.filter(|event| !event.data.trim().is_empty()).map_or(Ok(()), |event| self.accept(event.data))
    }

    fn accept(&mut self, frame: String) -> Result<(), Fault> {
        if frame.contains("arguments") || frame.contains("partial_json") {
            for byte in frame.bytes() {
                match byte {
                    b'[' | b'{' if self.depth == DEPTH_LIMIT => return Err(Fault::TooDeep),
                    b'[' | b'{' => self.depth += 1,
                    b']' | b'}' => self.depth = self.depth.saturating_sub(1),
                    _ => {}
                }
            }
        }
        if !opens_nameless_item(&frame) {
            self.ready.push_back(frame);
        }
        Ok(())
    }
}

/// Whether the frame opens a call with neither an index nor an item id, as llama.cpp's Responses endpoint does. Such
/// frames are dropped, because they make rig mix up the calls. It reads the closing events alone correctly.
fn opens_nameless_item(frame: &str) -> bool {
    const OPENS: &str = "response.output_item.added";
    frame.contains(OPENS)
        && serde_json::from_str::<serde_json::Value>(frame).is_ok_and(|event| {
            let item = &event["item"];
            let placed = event["output_index"].is_number();
            event["type"] == OPENS && item["type"] == "function_call" && item["id"].is_null() && !placed
        })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn payloads_survive_any_line_ending_and_any_split(
            payloads in prop::collection::vec("[a-zé☃]{1,12}", 1..6),
            ending in prop::sample::select(vec!["\n", "\r\n", "\r"]),
            size in 1..20_usize,
        ) {
            let events: Vec<_> = payloads.iter().map(|data| format!(": ping{ending}data: {data}")).collect();
            let body = format!("\u{feff}{}", events.join(&ending.repeat(2)));
            let mut frames = Frames::default();
            body.as_bytes().chunks(size).try_for_each(|chunk| frames.push(chunk)).unwrap();
            frames.end().unwrap();
            prop_assert_eq!(Vec::from(frames.ready), payloads);
        }
    }
}
