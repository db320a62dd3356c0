//! Sets rig up for each provider, and builds its requests.

use std::sync::Arc;

use parking_lot::Mutex;
use rig_core::catalog::ModelSpec;
use rig_core::completion::{CompletionRequest, Reasoning, ReplayTarget, ToolDefinition, options};
use rig_core::message::ToolName;
use rig_core::operation::Completion;
use rig_core::providers::anthropic::wire::{AnthropicConfig, Messages, ToolInputStreaming};
use rig_core::providers::gemini::GeminiConfig;
use rig_core::providers::gemini::completion::GenerateContent;
use rig_core::providers::ollama::{self, OllamaConfig};
use rig_core::providers::openai::responses_api::wire::Responses;
use rig_core::providers::openai::wire::{BodyRewrite, Chat, Dialect, OPENROUTER, OpenAIConfig, Quirks};
use rig_core::streaming::CompletionStream;
use rig_core::wire::{Encoded, WireFrame};
use rig_core::{DynModel, Model};
use serde_json::{Map, Value, json};

use super::address::Address;
use super::details::Details;
use super::effort::Thinking;
use super::error::Fault;
use super::history::{self, TargetModel};
use super::reply::Reading;
use super::request::Prompt;
use super::transport::Http;
use super::workaround::Workaround;
use super::{catalog, tool_schema};
use crate::config::ModelConfig;
use crate::types::id::Digest;
use crate::types::message::Turn;
use crate::types::provider::{Effort, Provider};

const UNKNOWN_WINDOW: u64 = 128_000;
/// The output limit for a model that is not in the catalog. Nearly every model accepts this one, and all current Claude
/// models accept the next.
const UNKNOWN_OUTPUT: u64 = 8192;
const UNKNOWN_CLAUDE_OUTPUT: u64 = 32_000;
/// The Responses API refuses a smaller bound.
const SMALLEST_RESPONSE: u64 = 16;

/// Combines rig's wire format with a transport. Each request gets its own transport, which collects its `Details`.
type Connect = Box<dyn Fn(Http) -> DynModel<Completion> + Send + Sync>;

/// A request that is under way.
pub struct Exchange {
    pub stream: CompletionStream,
    pub details: Arc<Mutex<Details>>,
    pub reading: Reading,
}

pub struct Wire {
    connect: Connect,
    http: Http,
    provider: Provider,
    /// Whether the model is a Claude, through any provider.
    is_claude: bool,
    reader: TargetModel,
    /// The server may leave a model's thoughts in the text.
    inline_thoughts: bool,
    pub window: u64,
    pub max_output: u64,
    /// Whether every request carries `max_output`.
    always_bounded: bool,
    temperature: Option<f64>,
    thinking: Option<Thinking>,
    /// Extra fields that are merged into every request's body.
    fields: Map<String, Value>,
}

impl Wire {
    pub fn new(config: &ModelConfig, effort: Option<Effort>, address: &Address, http: Http) -> Self {
        let name = config.model.as_str();
        let listed = catalog::entry(config);
        // rig shapes a request by the model's name, so for a model that it does not know it is given a relative's.
        let relative = listed.is_none().then(|| catalog::relative(config)).flatten();
        let known_as = relative.map_or(name, |relative| &relative.id);
        let spec = listed.or(relative);
        let window = config.context_window.or(spec.and_then(|spec| spec.context_window).map(u64::from));
        let window = window.unwrap_or(UNKNOWN_WINDOW);
        let max_output = max_output(config, spec, window);

        let mut fields = Map::new();
        if relative.is_some() && config.provider != Provider::Gemini {
            fields.insert("model".into(), name.into());
        }
        let (connect, thinking) = match config.provider {
            Provider::Openai | Provider::Azure => {
                fields.insert("store".into(), false.into());
                if spec.is_some_and(|spec| !spec.reasoning.supported) {
                    http.work_around(Workaround::NoEncryptedReasoning);
                }
                bind(Responses::new(OpenAIConfig::new(""), known_as), effort)
            }
            Provider::Anthropic => {
                fields.insert("cache_control".into(), json!({"type": "ephemeral"}));
                bind(messages(config, known_as, max_output), effort)
            }
            Provider::Gemini => bind(GenerateContent::new(GeminiConfig::new(""), known_as), effort),
            Provider::Openrouter => {
                if name.contains("anthropic/") {
                    fields.insert("cache_control".into(), json!({"type": "ephemeral"}));
                }
                bind(chat(OPENROUTER, known_as, address), effort)
            }
            Provider::Ollama | Provider::OpenaiCompatible => {
                let level = effort.map(|level| match level {
                    Effort::Minimal if config.provider == Provider::Ollama => Effort::Low,
                    Effort::Xhigh if config.provider == Provider::Ollama => Effort::High,
                    level => level,
                });
                fields.extend(level.map(|level| ("reasoning_effort".into(), level.name().into())));
                let wire = chat(Dialect::gateway("openai-compatible", "", ""), name, address);
                (bind(wire, None).0, level.map(Thinking::named))
            }
        };
        fields.extend(address.extra.clone());

        let is_claude = name.contains("claude");
        let maker = Digest::of(json!([config.provider, config.base_url, name]).to_string().as_bytes());
        Self {
            connect,
            http,
            provider: config.provider,
            is_claude,
            reader: TargetModel { maker, known_as: known_as.to_owned(), binds_reasoning: is_claude },
            // A catalog model that is served by its own vendor returns its thoughts separately from the text.
            inline_thoughts: spec.is_none() || (config.provider == Provider::Openrouter && !is_claude),
            window,
            max_output,
            always_bounded: config.max_tokens.is_some() || config.provider == Provider::Anthropic,
            temperature: config.temperature,
            thinking,
            fields,
        }
    }

    /// Ollama's own API, which can set the window, and can be told to refuse what does not fit in it.
    pub fn ollama(config: &ModelConfig, effort: Option<Effort>, address: &Address, http: &Http, window: u64) -> Self {
        let (connect, thinking) = bind(ollama::Chat::new(OllamaConfig::new(), &config.model), effort);
        let fields = super::ollama::fields(&address.extra, window);

        let mut wire = Self::new(config, effort, address, http.at_ollama("chat"));
        // Count this as a different model, since replies recorded through Chat Completions have another form.
        wire.reader.maker = Digest::of(format!("{} native", wire.reader.maker).as_bytes());
        Self { connect, thinking, fields, window, max_output: max_output(config, None, window), ..wire }
    }

    pub fn effort(&self) -> Option<Effort> {
        self.thinking.map(|thinking| thinking.level)
    }

    pub fn open(&self, prompt: &Prompt<'_>) -> Result<Exchange, Fault> {
        let (messages, prefix) = history::messages(prompt, &self.reader);
        let mut request = CompletionRequest::from(messages);
        let mut fields = self.fields.clone();
        let mut bound = prompt.max_output.map(|bound| bound.min(self.max_output));
        bound = bound.or(self.always_bounded.then_some(self.max_output));
        if matches!(self.provider, Provider::Openai | Provider::Azure) {
            bound = bound.map(|bound| bound.max(SMALLEST_RESPONSE));
            fields.entry("prompt_cache_key").or_insert_with(|| cache_key(prompt).into());
        }
        request.max_tokens = bound;
        request.options.reasoning = self.thinking.and_then(|thinking| thinking.within(bound));
        request.temperature = self.temperature;
        request.additional_params = Some(fields.into());
        request.tools = (prompt.tools.iter())
            .filter_map(|tool| {
                let name = ToolName::new(&tool.name).ok()?;
                Some(ToolDefinition::new(
                    name,
                    &tool.description,
                    tool_schema::portable(&tool.parameters, self.is_claude),
                ))
            })
            .collect();

        let details = Arc::<Mutex<Details>>::default();
        let stream = (self.connect)(self.http.noting(details.clone())).stream(request)?;
        let reading = Reading {
            maker: self.reader.maker,
            prefix,
            inline_thoughts: self.inline_thoughts,
            window: (self.provider == Provider::Ollama).then_some(self.window),
        };
        Ok(Exchange { stream, details, reading })
    }
}

fn max_output(config: &ModelConfig, spec: Option<&ModelSpec>, window: u64) -> u64 {
    let usual = if config.model.starts_with("claude") { UNKNOWN_CLAUDE_OUTPUT } else { UNKNOWN_OUTPUT };
    let longest = spec.and_then(|spec| spec.max_output_tokens).map_or(usual, u64::from);
    // Some servers count the output limit against the window, and a conversation may fill three quarters of that.
    config.max_tokens.unwrap_or(longest.min(window / 4).max(1))
}

/// Prepares one of rig's wire formats, and finds the level of reasoning nearest to `effort` that it accepts.
fn bind<W>(wire: W, effort: Option<Effort>) -> (Connect, Option<Thinking>)
where
    W: rig_core::wire::Wire<Op = Completion, Payload = Encoded, Frame = WireFrame> + ReplayTarget,
{
    let accepts =
        |reasoning: Reasoning| options::check(&wire, &mut CompletionRequest::new("").reasoning(reasoning)).is_ok();
    let thinking = effort.map(|asked| Thinking::nearest(asked, accepts));
    (Box::new(move |http| Model::new(wire.clone(), http).erase()), thinking)
}

/// Anthropic's Messages format. The tools and the instruction get their own cache breakpoints, so that agents of one
/// kind share that cache. The request's top-level `cache_control` caches the conversation without altering it.
fn messages(config: &ModelConfig, model: &str, max_output: u64) -> Messages {
    Messages {
        provider: AnthropicConfig::new(""),
        model: model.to_owned(),
        default_max_tokens: Some(max_output),
        prompt_caching: true,
        static_prefix_cache_ttl: None,
        strict_tools: false,
        // Long arguments then stream instead of looking like a stall. Gateways may refuse the field.
        tool_input_streaming: if config.base_url.is_none() {
            ToolInputStreaming::Eager
        } else {
            ToolInputStreaming::Off
        },
    }
}

fn chat(mut dialect: Dialect, model: &str, address: &Address) -> Chat {
    let quirks: &mut Quirks = &mut dialect.quirks;
    quirks.done_without_finish_reason = true;
    if quirks.rewrite == BodyRewrite::None {
        // This sends text as a string, not as a list of parts. Every server understands that.
        quirks.rewrite = BodyRewrite::Perplexity;
    }
    // rig knows some servers' needs by their host.
    Chat::new(OpenAIConfig::with_key(&dialect, "").with_base_url(address.url.origin().ascii_serialization()), model)
}

/// A key that is the same for every request of a conversation, so that they all reach the machine that has it cached.
fn cache_key(prompt: &Prompt<'_>) -> String {
    let task = match prompt.turns.first() {
        Some(Turn::User(task)) => task,
        _ => "",
    };
    format!(
        "{:.16}{:.16}",
        Digest::of(prompt.instruction.as_bytes()).to_string(),
        Digest::of(task.as_bytes()).to_string()
    )
}
