//! A model server on loopback that answers from a closure.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::{DefaultBodyLimit, State};
use axum::response::Response;
use axum::serve::ListenerExt;
use bytes::Bytes;
use futures::{StreamExt, stream};
use http::{HeaderMap, HeaderName, Uri};
use parking_lot::Mutex;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::reply::End;
use super::{Reply, Request, wait_until};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// Fails its test, when dropped, if the script panicked or a request parted a call from its result.
pub struct Server {
    /// `http://127.0.0.1:PORT`. Every path under it reaches the script.
    pub origin: String,
    /// The `base_url` for a team file: `origin` and `/v1`.
    pub url: String,
    shared: Arc<Shared>,
    task: JoinHandle<()>,
}

struct Shared {
    script: Box<dyn Fn(&Request) -> Reply + Send + Sync>,
    requests: Mutex<Vec<Request>>,
    faults: Mutex<Vec<String>>,
    open: Arc<AtomicUsize>,
}

impl Server {
    /// A script that looks only at its request answers alike before and after a resume. It may block.
    pub fn start(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let (requests, faults, open) = Default::default();
        let shared = Arc::new(Shared { script: Box::new(script), requests, faults, open });
        let app = axum::Router::new().fallback(answer).layer(DefaultBodyLimit::disable()).with_state(shared.clone());

        let _inside = RUNTIME.enter();
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let origin = format!("http://{}", socket.local_addr().unwrap());
        let listener = socket.listen(4096).unwrap().tap_io(|stream| _ = stream.set_nodelay(true));
        let task = RUNTIME.spawn(async { axum::serve(listener, app).await.unwrap() });
        Self { url: format!("{origin}/v1"), origin, shared, task }
    }

    /// For one agent: its nth step gets the nth reply, and later steps get the last.
    pub fn steps(replies: impl IntoIterator<Item = Reply>) -> Self {
        let replies = Vec::from_iter(replies);
        Self::start(move |request| replies[request.step().min(replies.len() - 1)].clone())
    }

    /// Every request so far, in order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().clone()
    }

    /// The requests of the agents that [`Request::is`] picks out.
    pub fn requests_of(&self, text: &str) -> Vec<Request> {
        self.shared.requests.lock().iter().filter(|request| request.is(text)).cloned().collect()
    }

    #[track_caller]
    pub fn last(&self) -> Request {
        self.shared.requests.lock().last().expect("the model was never asked").clone()
    }

    pub fn count(&self) -> usize {
        self.shared.requests.lock().len()
    }

    /// The most requests that were ever open at once.
    pub fn peak(&self) -> usize {
        self.shared.requests.lock().iter().map(|request| request.concurrency).max().unwrap_or(0)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
        let faults = self.shared.faults.lock();
        assert!(faults.is_empty() || std::thread::panicking(), "the scripted server refused: {faults:#?}");
    }
}

async fn answer(State(shared): State<Arc<Shared>>, uri: Uri, headers: HeaderMap, bytes: Bytes) -> Response {
    let open = Counted::new(&shared.open);
    let body = serde_json::from_slice(&bytes).unwrap_or_default();
    let request = {
        let mut requests = shared.requests.lock();
        let index = requests.len();
        let concurrency = shared.open.load(SeqCst);
        let at = Instant::now();
        let request = Request { path: uri.to_string(), headers, bytes, body, index, concurrency, at };
        requests.push(request.clone());
        request
    };
    let index = request.index;
    let scripted = shared.clone();
    let reply = tokio::task::spawn_blocking(move || request.check_pairs().map(|()| (scripted.script)(&request)));
    let reply = reply.await.unwrap_or_else(|panic| Err(panic.to_string())).unwrap_or_else(|fault| {
        shared.faults.lock().push(format!("request {index}: {fault}"));
        Reply::error(400, &fault)
    });
    if let Some(gate) = &reply.gate {
        gate.pass().await;
    }
    if !reply.delay.is_zero() {
        tokio::time::sleep(reply.delay).await;
    }
    respond(reply, index, open)
}

fn respond(reply: Reply, index: usize, open: Counted) -> Response {
    let (content, closing) = reply.body(index);
    let body = match reply.end {
        End::Whole => Body::from([content, closing].concat()),
        End::KeptAlive => Body::from_stream(
            stream::iter([content]).chain(stream::repeat(b": alive\n\n".to_vec())).then(async |bytes| {
                tokio::time::sleep(Duration::from_millis(10)).await;
                io::Result::Ok(bytes)
            }),
        ),
        end => Body::from_stream(stream::iter([Ok(content)]).chain(stream::once(async move {
            let _open = open;
            if let End::PausedUntil(gate) = end {
                gate.pass().await;
                return Ok(closing);
            }
            // The content is only flushed while the stream is pending.
            tokio::time::sleep(Duration::from_millis(10)).await;
            Err(io::Error::other("dropped by the script"))
        }))),
    };
    let mut response = Response::builder().status(reply.status).body(body).unwrap();
    for (name, value) in reply.headers {
        response.headers_mut().insert(HeaderName::try_from(name).unwrap(), value.parse().unwrap());
    }
    response
}

/// Holds replies until the test opens it. Clones are the same gate, and it stays open.
#[derive(Clone, Default)]
pub struct Gate {
    opened: CancellationToken,
    waiting: Arc<AtomicUsize>,
}

impl Gate {
    pub fn new() -> Self {
        Self::default()
    }

    /// One for the test, and the same for the script to move.
    pub fn pair() -> (Self, Self) {
        let gate = Self::new();
        (gate.clone(), gate)
    }

    pub fn open(&self) {
        self.opened.cancel();
    }

    pub fn is_open(&self) -> bool {
        self.opened.is_cancelled()
    }

    /// How many replies it holds now. One whose client has hung up no longer counts.
    pub fn waiting(&self) -> usize {
        self.waiting.load(SeqCst)
    }

    /// Waits until it holds at least `count` replies.
    #[track_caller]
    pub fn wait_for(&self, count: usize) {
        wait_until(&format!("{count} requests wait at the gate"), || self.waiting() >= count);
    }

    async fn pass(&self) {
        let _waiting = Counted::new(&self.waiting);
        self.opened.cancelled().await;
    }
}

/// Counts as one for as long as it lives.
struct Counted(Arc<AtomicUsize>);

impl Counted {
    fn new(count: &Arc<AtomicUsize>) -> Self {
        count.fetch_add(1, SeqCst);
        Self(count.clone())
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}
