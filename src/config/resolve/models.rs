//! Merges layers of `model_config` (team, agent, profile). A key only goes to the endpoint it was configured for.

use indexmap::IndexMap;

use super::resolver::{Resolver, is_variable_name};
use crate::config::credentials::{without_credentials, without_literals};
use crate::config::team::{ModelConfig, Price};
use crate::config::template::{Template, strings};
use crate::config::written::Model;
use crate::config::yaml::Location;
use crate::types::problem::Problem;
use crate::types::provider::{Provider, is_set};

const AZURE_ENDPOINT: &str = "${AZURE_OPENAI_ENDPOINT}";
const BASE_URL: &str = "OMNI_BASE_URL";

impl Resolver<'_> {
    /// The team's default model: its `model_config`, overridden by `--model`.
    pub fn team_model(&mut self, chosen: Option<&str>, location: &Location) -> Result<Model, Problem> {
        let written = self.check_and_merge(&Model::default(), &self.written.model_config, location)?;
        let Some(chosen) = chosen else { return Ok(written) };
        let (provider, model) = chosen.split_once('/').filter(|(_, model)| !model.is_empty()).ok_or_else(|| {
            let fix = "write PROVIDER/MODEL in --model or OMNI_MODEL, as in `openai/gpt-5.4-mini`";
            Problem::new(format!("`{chosen}` does not name a provider and a model")).fix(fix)
        })?;
        Provider::named(provider)?;
        let provider = Some(Template(provider.to_owned()));
        let model = Some(Template(model.to_owned()));
        self.switched_to = provider.clone().filter(|_| written.provider.is_some() && written.provider != provider);
        Ok(laid(&written, Model { provider, model, ..Model::default() }))
    }

    /// Checks the `model_config` written at `location`, and merges it on top of `under`.
    pub fn check_and_merge(&mut self, under: &Model, written: &Model, location: &Location) -> Result<Model, Problem> {
        let mut over = written.clone();
        if let Some(provider) = &mut over.provider {
            let location = location.at("provider");
            let named = provider.expand().and_then(|name| Provider::named(&name)).map_err(|p| location.locate(p))?;
            *provider = Template(named.name().to_owned());
            let needs = named.key_variable().into_iter().chain((named == Provider::Azure).then_some(AZURE_ENDPOINT));
            needs.chain([named.name()]).for_each(|text| self.mentions.add(text, &location));
        }
        if let Some(variable) = &mut over.api_key_env {
            let location = location.at("api_key_env");
            // A key is often put here by mistake, so neither the text nor its expansion is ever shown.
            if !is_variable_name(&variable.0) || (variable.0.len() > 30 && variable.0.contains(char::is_lowercase)) {
                let fix = "write the name alone, as in `api_key_env: MY_API_KEY`, and export the key under it";
                return Err(location.problem("api_key_env must be the name of a variable").fix(fix));
            }
            self.mentions.add(&variable.0, &location);
        }
        for (key, template) in [("model", &over.model), ("base_url", &over.base_url)] {
            template.iter().for_each(|template| self.mentions.add(&template.0, &location.at(key)));
        }
        if let Some(Ok(name)) = over.model.as_ref().map(Template::expand) {
            self.mentions.add(&name, &location.at("model"));
        }
        for (key, value) in &over.extra {
            strings(value).into_iter().for_each(|text| self.mentions.add(text, &location.at("extra").at(key)));
        }
        self.headers(&over.headers, &location.at("headers"))?;
        let switched = self.switched_to.is_some() && self.switched_to == under.provider && under.base_url.is_none();
        if switched && over.provider.is_none() && over.base_url.is_none() {
            // `--model` switched the provider, so drop the settings that were written for the file's provider.
            (over.api_key_env, over.headers, over.extra) = Default::default();
        }
        Ok(laid(under, over))
    }

    pub fn headers(&mut self, headers: &IndexMap<String, Template>, location: &Location) -> Result<(), Problem> {
        for (name, value) in headers {
            if http::HeaderName::try_from(name).is_err() {
                let fix = "write each header as `Name: value`";
                return Err(location.at(name).problem("this is not the name of a header").fix(fix));
            }
            self.mentions.add(&value.0, &location.at(name));
        }
        Ok(())
    }

    /// Turns the merged layers into a complete config, with defaults for whatever they left unset.
    pub fn model(&mut self, laid: &Model, location: &Location) -> Result<ModelConfig, Problem> {
        let provider = match &laid.provider {
            Some(name) => Provider::named(&name.0)?,
            // With no key set the team must still load, so that it can be trusted or resumed. Running it fails later.
            None => Provider::with_key().unwrap_or(Provider::Openai),
        };
        // A missing model or variable is reported later, and only if a run can reach this agent and has no `--model`.
        let model = match &laid.model {
            Some(model) => model.expand().unwrap_or_else(|_| model.0.clone()),
            None => provider.default_model().filter(|_| laid.base_url.is_none()).unwrap_or_default().to_owned(),
        };
        if !self.built_in {
            self.mentions.add(provider.name(), location);
        }
        let usual_key = provider.key_variable().filter(|_| laid.base_url.is_none());
        let mut config = ModelConfig {
            provider,
            model,
            base_url: laid.base_url.clone(),
            api_key_env: laid.api_key_env.as_ref().map(|name| &*name.0).or(usual_key).map(str::to_owned),
            headers: laid.headers.clone(),
            temperature: laid.temperature.map(|temperature| temperature.0),
            max_tokens: laid.max_tokens.map(|tokens| tokens.0.into()),
            context_window: laid.context_window.map(|tokens| tokens.0.into()),
            price: (laid.price.as_ref()).map(|p| Price {
                input: p.input.0,
                cached: p.cached.map(|cached| cached.0),
                output: p.output.0,
            }),
            extra: laid.extra.clone(),
            max_retries: laid.max_retries.map(|retries| retries.0),
            stall_timeout: laid.stall_timeout.map(|timeout| timeout.0),
        };
        self.note_unusual(&config, laid.model.as_ref());
        config.base_url = config.base_url.or_else(|| match provider {
            Provider::Azure => Some(Template(AZURE_ENDPOINT.to_owned())),
            Provider::Anthropic => {
                let gateway = Template(Provider::ANTHROPIC_GATEWAY.to_owned());
                gateway.expand().is_ok().then_some(gateway)
            }
            Provider::OpenaiCompatible => is_set(BASE_URL).then(|| Template(format!("${{{BASE_URL}}}"))),
            _ => None,
        });
        if laid.model.is_none() {
            self.mentions.picked.insert(config.model.clone(), laid.provider.is_none());
        }
        Ok(config)
    }

    /// Requires trust for an unusual endpoint, key, header or request field. This looks at the merged config, because
    /// removing a line from one layer can pair a key with another layer's endpoint.
    fn note_unusual(&mut self, config: &ModelConfig, model: Option<&Template>) {
        let ModelConfig { provider, base_url, api_key_env, headers, extra, .. } = config;
        let model = model.filter(|model| model.0.contains("${"));
        let usual =
            base_url.is_none() && api_key_env.as_deref().is_none_or(|key| provider.key_variables().contains(&key));
        if usual && model.is_none() && headers.is_empty() && extra.is_empty() {
            return;
        }
        let to = base_url.as_ref().map_or(provider.name().to_owned(), |url| without_credentials(&url.0));
        let with = (api_key_env.iter().map(|variable| format!(", with the key in ${variable}")))
            .chain(model.map(|model| format!(", for the model {}", model.0)))
            .chain(headers.iter().map(|(name, value)| format!(", with {name}: {}", without_literals(&value.0))))
            .chain(extra.iter().map(|(key, value)| format!(", with {key}: {value}")));
        self.concerns.add(format!("sends requests to {to}{}", with.collect::<String>()), &(base_url, headers));
    }
}

/// Merges two layers. If `over` changes the provider or the address, it inherits no key, header or other setting.
fn laid(under: &Model, over: Model) -> Model {
    let keeps = |over: &Option<Template>, under: &Option<Template>| over.is_none() || over == under;
    let implied = over.base_url.as_ref().map(|_| Template(Provider::OpenaiCompatible.name().to_owned()));
    let provider = over.provider.clone().or_else(|| under.provider.clone()).or(implied);
    // Settings that name no endpoint, such as a team's temperature, suit any provider.
    let names_endpoint =
        [&under.provider, &under.base_url, &under.api_key_env, &under.model].iter().any(|t| t.is_some())
            || !under.headers.is_empty()
            || !under.extra.is_empty();
    if names_endpoint && !keeps(&over.provider, &under.provider) {
        return over;
    }
    let model = over.model.clone().or_else(|| under.model.clone());
    if names_endpoint && !keeps(&over.base_url, &under.base_url) {
        return Model { provider, model, ..over };
    }
    let mut under = under.clone();
    if !keeps(&over.model, &under.model) && under.model.is_some() {
        under.price = None;
        under.context_window = None;
        under.max_tokens = None;
    }
    under.headers.retain(|name, _| !over.headers.keys().any(|other| other.eq_ignore_ascii_case(name)));
    Model {
        provider,
        model,
        base_url: over.base_url.or(under.base_url),
        api_key_env: over.api_key_env.or(under.api_key_env),
        headers: under.headers.into_iter().chain(over.headers).collect(),
        temperature: over.temperature.or(under.temperature),
        max_tokens: over.max_tokens.or(under.max_tokens),
        context_window: over.context_window.or(under.context_window),
        price: over.price.or(under.price),
        extra: under.extra.into_iter().chain(over.extra).collect(),
        max_retries: over.max_retries.or(under.max_retries),
        stall_timeout: over.stall_timeout.or(under.stall_timeout),
    }
}
