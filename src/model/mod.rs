//! Calls to language models. rig speaks each provider's format, and is seen nowhere else.

mod address;
mod catalog;
mod client;
mod coerce;
mod details;
mod effort;
mod ending;
mod endpoint;
mod error;
mod frames;
mod history;
mod loose_json;
mod ollama;
mod price;
mod refusal;
mod reply;
mod request;
mod retry;
mod thoughts;
mod tokens;
mod tool_schema;
mod transport;
mod wire;
mod workaround;

use std::collections::HashMap;
use std::sync::Arc;

use futures::StreamExt;
use parking_lot::Mutex;
use rig_core::completion::CompletionResponse;
use rig_core::streaming::{CompletionStream, Item, StreamEvent};
use tokio::sync::OnceCell;
use tokio::time::{Instant, timeout_at};

use self::address::Address;
pub use self::client::Clients;
use self::details::Details;
use self::endpoint::Endpoint;
use self::error::Fault;
pub use self::error::{ErrorKind, ModelError};
use self::price::Pricing;
use self::request::{OnProgress, REPLY_LIMIT};
pub use self::request::{Progress, Prompt};
pub use self::retry::Retries;
pub use self::tokens::{estimate_tokens, turn_tokens};
use self::transport::Http;
use self::wire::Wire;
use crate::config::ModelConfig;
use crate::types::message::{Part, Reply};
use crate::types::problem::Problem;
use crate::types::provider::{Effort, Provider};
use crate::types::usage::Usage;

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
            config: config.clone(),
            wire: Wire::new(config, effort, &address, http.clone()),
            ollama_wire: OnceCell::new(),
            endpoint: known.endpoints.entry(address.url.origin()).or_default().clone(),
            http,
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

pub struct Model {
    config: ModelConfig,
    http: Http,
    wire: Wire,
    /// Takes the place of `wire` once a server has turned out to have Ollama's own API.
    ollama_wire: OnceCell<Option<Wire>>,
    address: Arc<Address>,
    endpoint: Arc<Endpoint>,
    pricing: Pricing,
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
        self.wire().window
    }

    /// `max_tokens`, or the largest bound that is safe to send.
    pub fn max_output(&self) -> u64 {
        self.wire().max_output
    }

    /// Asks the server for the model's window, if it is Ollama. On a failure, the first request asks again and reports
    /// it.
    pub async fn learn_limits(&self) {
        _ = Box::pin(self.settle_wire()).await;
    }

    /// The most that so many tokens can cost. It is linear in `output`.
    pub fn worst_cost(&self, input: u64, output: u64) -> Option<f64> {
        self.pricing.worst(input, output)
    }

    /// Paces the tries of one request.
    pub fn retries(&self) -> Retries {
        Retries::new(self.endpoint.clone(), self.config.max_retries)
    }

    /// One try, once the endpoint admits it. Dropping the future cancels it.
    pub async fn complete(&self, prompt: &Prompt<'_>, progress: OnProgress<'_>) -> Result<(Reply, Usage), ModelError> {
        let ticket = self.endpoint.admit(progress).await;
        // Boxed, to keep this future small while many agents wait to be admitted.
        let answered = Box::pin(self.request(prompt, progress)).await;
        ticket.settle(answered.as_ref().err());
        answered
    }

    fn wire(&self) -> &Wire {
        self.ollama_wire.get().and_then(Option::as_ref).unwrap_or(&self.wire)
    }

    async fn settle_wire(&self) -> Result<&Wire, Fault> {
        if self.config.provider == Provider::Ollama {
            let ask = async || {
                let configured = ollama::window_in(&self.address.extra).or(self.config.context_window);
                let window = ollama::window(&self.http, self.name(), configured).await?;
                let wire = |window| Wire::ollama(&self.config, self.effort(), &self.address, &self.http, window);
                Ok::<_, Fault>(window.map(wire))
            };
            self.ollama_wire.get_or_try_init(ask).await?;
        }
        Ok(self.wire())
    }

    async fn request(&self, prompt: &Prompt<'_>, progress: OnProgress<'_>) -> Result<(Reply, Usage), ModelError> {
        let unsent = |fault: Fault| fault.explain(&self.address);
        let wire = self.settle_wire().await.map_err(unsent)?;
        let exchange = wire.open(prompt).map_err(unsent)?;
        let mut arrived = 0;
        let response = self.receive(exchange.stream, &mut arrived, progress).await;

        let details = exchange.details.lock().clone();
        let reported = response.as_ref().map_or(details.early_usage, |response| response.usage);
        let reply = response.and_then(|response| reply::read(response, &details, &exchange.reading));
        match reply {
            Ok(mut reply) => {
                let usage = self.usage(reported, &details, prompt, || tokens::reply_tokens(&reply));
                for part in &mut reply.parts {
                    if let Part::Call(call) = part {
                        coerce::fit(call, prompt.tools);
                    }
                }
                Ok((reply, usage))
            }
            Err(fault) => {
                let mut error = fault.explain(&self.address);
                if arrived > 0 || fault.may_be_billed() {
                    error.spent = self.usage(reported, &details, prompt, || tokens::of_bytes(arrived));
                }
                Err(error)
            }
        }
    }

    /// Counts the bytes of content in `arrived`, so that they are known if the stream fails.
    async fn receive(
        &self,
        mut stream: CompletionStream,
        arrived: &mut usize,
        progress: OnProgress<'_>,
    ) -> Result<CompletionResponse, Fault> {
        let patience = self.http.patience();
        let mut advanced = Instant::now();
        while let Some(item) =
            timeout_at(advanced + patience, stream.next()).await.map_err(|_| Fault::Idle(patience))?
        {
            let Item::Event(event) = item? else { continue };
            advanced = Instant::now();
            match &event {
                StreamEvent::Text { text, .. }
                | StreamEvent::Reasoning { text, .. }
                | StreamEvent::Arguments { json: text, .. } => *arrived += text.len(),
                StreamEvent::Start { .. } | StreamEvent::End { .. } => {}
            }
            if *arrived > REPLY_LIMIT {
                return Err(Fault::TooLong);
            }
            if let StreamEvent::Text { text, .. } = &event {
                progress(Progress::Text(text));
            }
        }
        Ok(stream.finish().await?)
    }

    /// What the server counted, with an estimate for whatever it did not.
    fn usage(
        &self,
        reported: rig_core::completion::Usage,
        details: &Details,
        prompt: &Prompt<'_>,
        estimate_output: impl FnOnce() -> u64,
    ) -> Usage {
        let counted = |tokens: Option<u64>| tokens.filter(|tokens| *tokens > 0);
        let input_tokens = counted(reported.input_tokens).unwrap_or_else(|| estimate_tokens(prompt));
        let estimate = || estimate_output().min(prompt.max_output.unwrap_or(u64::MAX));
        let mut usage = Usage {
            input_tokens,
            cached_tokens: reported.cached_input_tokens.unwrap_or(0).min(input_tokens),
            output_tokens: counted(reported.output_tokens).unwrap_or_else(estimate),
            model_calls: 1,
            ..Usage::default()
        };
        let written = reported.cache_creation_input_tokens.unwrap_or(0).min(input_tokens - usage.cached_tokens);
        usage.cost_usd = self.pricing.cost(&usage, written, details.cost);
        usage
    }
}
