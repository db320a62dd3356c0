//! Calls to language models. rig speaks each provider's format, and is seen nowhere else.

mod address;
mod client;
mod concession;
mod effort;
mod endpoint;
mod error;
mod frames;
mod history;
mod price;
mod refusal;
mod reply;
mod retry;
mod tokens;
mod tool_schema;
mod transport;
mod wire;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use parking_lot::Mutex;
use rig_core::completion::CompletionResponse;
use rig_core::streaming::{Item, StreamEvent};
use tokio::time::{Instant, timeout_at};

use self::address::Address;
pub use self::client::Clients;
use self::endpoint::Endpoint;
use self::error::Fault;
pub use self::error::{ErrorKind, ModelError};
use self::price::Pricing;
pub use self::retry::Retries;
pub use self::tokens::{estimate_tokens, turn_tokens};
use self::transport::Http;
use self::wire::Wire;
use crate::config::{Effort, ModelConfig};
use crate::message::{Reply, ToolSpec, Turn};
use crate::problem::Problem;
use crate::usage::Usage;

/// The most bytes that one reply may hold.
const REPLY_LIMIT: usize = 32 << 20;

/// The models of one family, which share connections and cooldowns.
#[derive(Default)]
pub struct Models(Mutex<Known>);

#[derive(Default)]
struct Known {
    clients: Clients,
    endpoints: HashMap<url::Origin, Arc<Endpoint>>,
    models: Vec<(ModelConfig, Option<Effort>, Arc<Model>)>,
}

impl Models {
    pub fn get(&self, config: &ModelConfig, effort: Option<Effort>) -> Result<Arc<Model>, Problem> {
        let mut known = self.0.lock();
        if let Some((.., model)) = known.models.iter().find(|known| (&known.0, known.1) == (config, effort)) {
            return Ok(model.clone());
        }
        let address = Arc::new(Address::of(config)?);
        let http = Http::new(known.clients.for_url(&address.url)?, address.clone(), config.stall_timeout);
        let pricing = Pricing::of(config);
        pricing.warm_up();
        let model = Arc::new(Model {
            patience: http.patience(),
            wire: Wire::new(config, effort, &address, http),
            endpoint: known.endpoints.entry(address.url.origin()).or_default().clone(),
            max_retries: config.max_retries,
            pricing,
            address,
        });
        known.models.push((config.clone(), effort, model.clone()));
        Ok(model)
    }
}

/// Starts to read rig's catalog of models, which the first request would otherwise wait for.
pub fn warm_up() {
    _ = std::thread::Builder::new().spawn(rig_core::catalog::Catalog::builtin);
}

/// Whether calls to this model have a known cost.
pub fn has_price(config: &ModelConfig) -> bool {
    Pricing::of(config).worst(1, 1).is_some()
}

pub struct Prompt<'a> {
    pub instruction: &'a str,
    pub tools: &'a [ToolSpec],
    pub turns: &'a [Turn],
    /// A budget's bound on the reply, in tokens.
    pub max_output: Option<u64>,
}

pub enum Progress<'a> {
    Text(&'a str),
    Waiting { why: &'a str, delay: Option<Duration> },
}

type OnProgress<'a> = &'a (dyn Fn(Progress<'_>) + Send + Sync);

pub struct Model {
    wire: Wire,
    address: Arc<Address>,
    endpoint: Arc<Endpoint>,
    pricing: Pricing,
    max_retries: Option<u32>,
    patience: Duration,
}

impl Model {
    pub fn name(&self) -> &str {
        &self.address.model
    }

    /// The level really used, which is the nearest that the model has to the one asked for.
    pub fn effort(&self) -> Option<Effort> {
        self.wire.effort()
    }

    /// The context window, in tokens.
    pub fn window(&self) -> u64 {
        self.wire.window
    }

    /// `max_tokens`, or the largest bound that is safe to send.
    pub fn max_output(&self) -> u64 {
        self.wire.max_output
    }

    /// The most that so many tokens can cost. It is linear in `output`.
    pub fn worst_cost(&self, input: u64, output: u64) -> Option<f64> {
        self.pricing.worst(input, output)
    }

    /// Paces the tries of one request.
    pub fn retries(&self) -> Retries {
        Retries::new(self.endpoint.clone(), self.max_retries)
    }

    /// One try, once the endpoint admits it. Dropping the future cancels it.
    pub async fn complete(&self, prompt: &Prompt<'_>, progress: OnProgress<'_>) -> Result<(Reply, Usage), ModelError> {
        let ticket = self.endpoint.admit(progress).await;
        // Boxed, so that the agents who wait to be admitted stay small.
        let answered = Box::pin(self.stream(prompt, progress)).await.and_then(|response| {
            let reported = response.usage;
            let reply = reply::read(response, self.wire.maker)?;
            Ok((self.usage(reported, prompt, &reply), reply))
        });
        let answered = answered.map_err(|fault| fault.explain(&self.address));
        ticket.settle(answered.as_ref().err());
        answered.map(|(usage, reply)| (reply, usage))
    }

    async fn stream(&self, prompt: &Prompt<'_>, progress: OnProgress<'_>) -> Result<CompletionResponse, Fault> {
        let mut stream = self.wire.open(prompt)?;
        let (mut size, mut advanced) = (0, Instant::now());
        while let Some(item) =
            timeout_at(advanced + self.patience, stream.next()).await.map_err(|_| Fault::Idle(self.patience))?
        {
            let Item::Event(event) = item? else { continue };
            advanced = Instant::now();
            match &event {
                StreamEvent::Text { text, .. }
                | StreamEvent::Reasoning { text, .. }
                | StreamEvent::Arguments { json: text, .. } => size += text.len(),
                StreamEvent::Start { .. } | StreamEvent::End { .. } => {}
            }
            if size > REPLY_LIMIT {
                return Err(Fault::TooLong);
            }
            if let StreamEvent::Text { text, .. } = &event {
                progress(Progress::Text(text));
            }
        }
        Ok(stream.finish().await?)
    }

    /// What the server counted, with an estimate for whatever it did not.
    fn usage(&self, reported: rig_core::completion::Usage, prompt: &Prompt<'_>, reply: &Reply) -> Usage {
        let counted = |tokens: Option<u64>| tokens.filter(|tokens| *tokens > 0);
        let input_tokens = counted(reported.input_tokens).unwrap_or_else(|| estimate_tokens(prompt));
        let estimate = || tokens::reply_tokens(reply).min(prompt.max_output.unwrap_or(u64::MAX));
        let mut usage = Usage {
            input_tokens,
            cached_tokens: reported.cached_input_tokens.unwrap_or(0).min(input_tokens),
            output_tokens: counted(reported.output_tokens).unwrap_or_else(estimate),
            model_calls: 1,
            ..Usage::default()
        };
        let written = reported.cache_creation_input_tokens.unwrap_or(0).min(input_tokens - usage.cached_tokens);
        usage.cost_usd = self.pricing.cost(&usage, written, reported.cost.map(|cost| cost.total));
        usage
    }
}
