//! Carries rig's requests over HTTP, with omni's own rules for credentials, silence and size.

use std::error::Error;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue};
use parking_lot::Mutex;
use reqwest::{Client, Response};
use rig_core::ProviderError;
use rig_core::driver::{Exchange, Opened, Opening, Transport};
use rig_core::wire::{Body, Encoded, Wire, WireFrame};
use serde_json::Value;
use url::Url;

use super::address::Address;
use super::details::Details;
use super::error::Fault;
use super::frames::Frames;
use super::refusal::Refusal;
use super::request::REPLY_LIMIT;
use super::workaround::{Workaround, with_workarounds};

/// Models that reason can be silent for minutes.
const STALL_TIMEOUT: Duration = Duration::from_secs(300);

/// A healthy request may send nothing but keep-alives for minutes, so they get this many times as long as silence.
const KEEP_ALIVE_PATIENCE: u32 = 6;
/// How much of a refusal is read.
const REFUSAL_LIMIT: usize = 64 << 10;

#[derive(Clone)]
pub struct Http {
    client: Client,
    address: Arc<Address>,
    stall_timeout: Duration,
    url: Url,
    /// Replies come as lines of JSON, and not as events.
    by_line: bool,
    workarounds: Arc<Mutex<Vec<Workaround>>>,
    details: Arc<Mutex<Details>>,
}

impl Http {
    pub fn new(client: Client, address: Arc<Address>, stall_timeout: Option<f64>) -> Self {
        let stall_timeout = stall_timeout.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        Self {
            client,
            url: address.url.clone(),
            address,
            stall_timeout: stall_timeout.unwrap_or(STALL_TIMEOUT),
            by_line: false,
            workarounds: Arc::default(),
            details: Arc::default(),
        }
    }

    /// The same server, at an endpoint of Ollama's own API.
    pub fn at_ollama(&self, endpoint: &str) -> Self {
        let base = self.address.url.path().trim_end_matches("/chat/completions").trim_end_matches("/v1");
        let mut url = self.address.url.clone();
        url.set_path(&format!("{base}/api/{endpoint}"));
        Self { url, by_line: true, ..self.clone() }
    }

    /// A copy for one request, which collects that reply's details in `details`.
    pub fn noting(&self, details: Arc<Mutex<Details>>) -> Self {
        Self { details, ..self.clone() }
    }

    /// Posts a JSON request that is not a completion. A response that is not JSON gives null.
    pub async fn ask(&self, question: &Value) -> Result<Value, Fault> {
        let mut response = self.post(&HeaderMap::new(), question.to_string().into()).await?;
        let mut body = Vec::new();
        self.read_body(&mut response, REPLY_LIMIT, &mut body).await?;
        Ok(serde_json::from_slice(&body).unwrap_or_default())
    }

    /// How long a reply may go without content, however often the server says that it is still there.
    pub fn patience(&self) -> Duration {
        self.stall_timeout.saturating_mul(KEEP_ALIVE_PATIENCE)
    }

    /// Makes this change to every request from now on.
    pub fn work_around(&self, workaround: Workaround) {
        let mut workarounds = self.workarounds.lock();
        if !workarounds.contains(&workaround) {
            workarounds.push(workaround);
        }
    }

    /// rig is given neither the key nor the real URL. Only its body and its protocol's headers are used.
    async fn request(&self, request: http::Request<Body>) -> Result<Response, Fault> {
        let (head, Body::Bytes(body)) = request.into_parts() else {
            return Err(Fault::Unsendable("it is not JSON".into()));
        };
        let body = Bytes::from(body);
        loop {
            let made = self.workarounds.lock().clone();
            let answer = self.post(&head.headers, with_workarounds(&made, &body)).await;
            let Err(Fault::Refused(refusal)) = &answer else { return answer };
            match Workaround::asked_by(refusal).filter(|asked| !made.contains(asked)) {
                Some(workaround) => self.work_around(workaround),
                None => return answer,
            }
        }
    }

    async fn post(&self, protocol: &HeaderMap, body: Bytes) -> Result<Response, Fault> {
        let mut headers = self.address.headers.clone();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.entry(ACCEPT).or_insert(HeaderValue::from_static("text/event-stream"));
        for (name, value) in protocol {
            match name.as_str() {
                "anthropic-version" => _ = headers.entry(name).or_insert_with(|| value.clone()),
                "anthropic-beta" => _ = headers.append(name, value.clone()),
                _ => {}
            }
        }

        let sent = self.client.post(self.url.clone()).headers(headers).body(body).send();
        let mut response = self.unless_stalled(sent).await?;
        if response.status().is_success() {
            return Ok(response);
        }
        let mut body = Vec::new();
        // The status says enough, even if the body breaks off.
        _ = self.read_body(&mut response, REFUSAL_LIMIT, &mut body).await;
        let body = String::from_utf8_lossy(&body);
        Err(Fault::Refused(Refusal::of_response(response.status(), response.headers(), &body)))
    }

    /// Adds as much as arrives to `body`, up to about `limit` bytes.
    async fn read_body(&self, response: &mut Response, limit: usize, body: &mut Vec<u8>) -> Result<(), Fault> {
        while body.len() < limit
            && let Some(chunk) = self.chunk(response).await?
        {
            body.extend_from_slice(&chunk);
        }
        Ok(())
    }

    async fn chunk(&self, response: &mut Response) -> Result<Option<Bytes>, Fault> {
        self.unless_stalled(response.chunk()).await
    }

    async fn unless_stalled<T>(&self, step: impl Future<Output = reqwest::Result<T>>) -> Result<T, Fault> {
        let done = tokio::time::timeout(self.stall_timeout, step).await;
        done.map_err(|_| Fault::Stalled(self.stall_timeout))?.map_err(network_fault)
    }

    async fn next_frame(&self, response: &mut Response, frames: &mut Frames) -> Result<Option<String>, Fault> {
        loop {
            match frames.pop() {
                None if !frames.ended() => match self.chunk(response).await? {
                    Some(chunk) => frames.push(&chunk)?,
                    None => frames.end()?,
                },
                frame => return Ok(frame.inspect(|frame| self.details.lock().note(frame))),
            }
        }
    }
}

impl<W: Wire<Payload = Encoded, Frame = WireFrame>> Transport<W> for Http {
    fn send(&self, payload: Encoded, _: Exchange) -> Opening<WireFrame> {
        let http = self.clone();
        Opening::new(async move {
            let response = http.request(payload.request).await.map_err(ProviderError::request)?;
            let frames = if http.by_line { Frames::by_line() } else { Frames::default() };
            let frames =
                futures::stream::try_unfold((http, response, frames), async |(http, mut response, mut frames)| {
                    let frame = http.next_frame(&mut response, &mut frames).await.map_err(ProviderError::request)?;
                    Ok(frame.map(|frame| (WireFrame::Text(frame), (http, response, frames))))
                });
            // Supplying a dummy document keeps rig from parsing every frame a second time to build one.
            Ok(Opened::new(frames).with_document(Value::Null))
        })
    }
}

fn network_fault(error: reqwest::Error) -> Fault {
    let error = error.without_url();
    let causes = || std::iter::successors(Some(&error as &(dyn Error + 'static)), |&error| error.source());
    let root = causes().last().map(ToString::to_string).unwrap_or_default();
    let mut codes = causes().filter_map(|cause| cause.downcast_ref::<io::Error>()?.raw_os_error());
    if codes.any(|code| matches!(code, libc::EMFILE | libc::ENFILE)) {
        Fault::OutOfFiles
    } else if error.is_connect() && root.contains("certificate") {
        Fault::Untrusted(root)
    } else if error.is_connect() {
        Fault::Unreachable(root)
    } else {
        Fault::Broken(root)
    }
}
