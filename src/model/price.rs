//! What calls cost.

use genai_prices::{Calculator, PriceRequest, UsageKey};

use crate::config::{ModelConfig, Price};
use crate::types::provider::Provider;
use crate::types::usage::Usage;

pub enum Pricing {
    Given(Price),
    /// In the bundled table, which takes tens of milliseconds to read.
    Listed {
        seller: Seller,
        model: String,
    },
    Unknown,
}

pub enum Seller {
    Named(&'static str),
    At(String),
}

impl Pricing {
    pub fn of(config: &ModelConfig) -> Self {
        let seller = match (config.price, config.provider) {
            (Some(price), _) => return Self::Given(price),
            (_, Provider::Ollama) => return Self::Given(Price { input: 0.0, cached: None, output: 0.0 }),
            (_, Provider::Openai) => Seller::Named("openai"),
            (_, Provider::Anthropic) => Seller::Named("anthropic"),
            (_, Provider::Gemini) => Seller::Named("google"),
            (_, Provider::Openrouter) => Seller::Named("openrouter"),
            (_, Provider::Azure) => Seller::Named("azure"),
            // Every provider in the price table uses HTTPS, so a local server skips the cost of loading it.
            (_, Provider::OpenaiCompatible) => match config.base_url.as_ref().map(|url| url.expand()) {
                Some(Ok(url)) if url.starts_with("https://") => Seller::At(url),
                _ => return Self::Unknown,
            },
        };
        Self::Listed { seller, model: config.model.trim_start_matches("models/").to_owned() }
    }

    /// Reads the table, if it will be needed, while the first request is under way.
    pub fn warm_up(&self) {
        if matches!(self, Self::Listed { .. }) {
            _ = std::thread::Builder::new().spawn(Calculator::bundled);
        }
    }

    /// `written` is the part of the input that went into the cache, and `billed` is the server's own figure.
    pub fn cost(&self, usage: &Usage, written: u64, billed: Option<f64>) -> Option<f64> {
        match (self, billed) {
            // Only OpenRouter knows which of its providers answered.
            (Self::Listed { seller: Seller::Named("openrouter"), .. }, Some(billed)) if billed >= 0.0 => Some(billed),
            _ => self.of_tokens(usage.input_tokens, usage.cached_tokens, written, usage.output_tokens),
        }
    }

    /// The highest possible cost of these tokens. Writing the input to the cache can cost more than plain input.
    pub fn worst(&self, input: u64, output: u64) -> Option<f64> {
        Some(self.of_tokens(input, 0, 0, output)?.max(self.of_tokens(input, 0, input, output)?))
    }

    fn of_tokens(&self, input: u64, cached: u64, written: u64, output: u64) -> Option<f64> {
        let [input, cached, written, output] = [input, cached, written, output].map(|tokens| tokens as f64);
        match self {
            Self::Given(price) => {
                let read = cached * price.cached.unwrap_or(price.input);
                Some(((input - cached) * price.input + read + output * price.output) / 1e6)
            }
            Self::Listed { seller, model } => {
                let usage = genai_prices::Usage::from([
                    (UsageKey::INPUT_TOKENS, input),
                    (UsageKey::CACHE_READ_TOKENS, cached),
                    (UsageKey::CACHE_WRITE_TOKENS, written),
                    (UsageKey::OUTPUT_TOKENS, output),
                ]);
                let request = match seller {
                    Seller::Named(id) => PriceRequest::new(model, &usage).with_provider_id(id),
                    Seller::At(url) => PriceRequest::new(model, &usage).with_provider_api_url(url),
                };
                genai_prices::calculate(&request).ok().map(|price| price.total_price)
            }
            Self::Unknown => None,
        }
    }
}
