//! Finds a model in rig's catalog or, for one that is newer than the catalog, its nearest relative there.

use rig_core::catalog::{Catalog, ModelSpec};
use rig_core::providers::registry::ProviderId;

use crate::config::ModelConfig;
use crate::types::provider::Provider;

/// The families whose names say how new a model is. `o` is OpenAI's `o3` and its kin.
const FAMILIES: [&str; 4] = ["claude", "gpt", "gemini", "o"];

/// Words that name a release of a model, and not another model.
const RELEASES: [&str; 3] = ["latest", "preview", "exp"];

/// Words for models whose limits differ from those of the rest of their family.
const SPECIALISTS: [&str; 7] = ["chat", "search", "image", "audio", "tts", "live", "realtime"];

pub fn entry(config: &ModelConfig) -> Option<&'static ModelSpec> {
    Catalog::builtin().find(vendor(config)?, config.model.trim_start_matches("models/"))
}

/// The newest catalog model of the same family that is not newer than this one. Within a major version, the same tier
/// is preferred.
pub fn relative(config: &ModelConfig) -> Option<&'static ModelSpec> {
    let vendor = vendor(config)?.vendor();
    let wanted = Name::read(&config.model)?;
    let version = wanted.version.or(config.model.contains("latest").then_some((u32::MAX, 0)))?;
    let listed = Catalog::builtin().iter().filter(|spec| spec.provider.vendor() == vendor && spec.tools);
    let ranked = listed.filter_map(|spec| {
        let name = Name::read(&spec.id).filter(|name| name.family == wanted.family)?;
        let (major, minor) = name.version.filter(|listed| *listed <= version)?;
        let same_tier = name.tier == wanted.tier;
        let comparable = same_tier || !(name.is_specialist() || wanted.is_specialist());
        comparable.then_some(((major, same_tier, minor, spec.reasoning.levels.len(), spec.max_output_tokens), spec))
    });
    // Models without reasoning differ too much from each other for one to stand in for another.
    ranked.max_by_key(|(rank, _)| *rank).map(|(_, spec)| spec).filter(|spec| spec.reasoning.supported)
}

fn vendor(config: &ModelConfig) -> Option<ProviderId> {
    ProviderId::catalog(match config.provider {
        Provider::Openai | Provider::Azure => "openai",
        Provider::Anthropic => "anthropic",
        Provider::Gemini => "gcp.gemini",
        Provider::Openrouter => "openrouter",
        // Whoever runs the server decides the window, whatever the model is called.
        Provider::Ollama | Provider::OpenaiCompatible => return None,
    })
}

/// `claude-sonnet-4-5-20250929` is the family `claude`, the tier `sonnet` and the version 4.5.
struct Name {
    family: &'static str,
    tier: Vec<String>,
    version: Option<(u32, u32)>,
}

impl Name {
    fn read(id: &str) -> Option<Self> {
        // Azure writes 3.5 without its point. After a colon, OpenRouter takes a choice of route.
        let id = id.rsplit('/').next()?.split(':').next()?.to_lowercase().replace("gpt-35", "gpt-3.5");
        let is_o_series = id.strip_prefix('o').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
        let id = if is_o_series { id.replacen('o', "o-", 1) } else { id };
        let mut words = id.split(['-', '.', '@']);
        let family = words.find_map(|word| FAMILIES.into_iter().find(|family| *family == word))?;

        let is_number = |word: &str| word.bytes().all(|byte| byte.is_ascii_digit());
        let mut numbers = words.clone().skip_while(|word| !is_number(word));
        // Longer numbers are dates.
        let mut next_number = || numbers.next().filter(|word| word.len() <= 2)?.parse().ok();
        let version = next_number().map(|major| (major, next_number().unwrap_or(0)));
        let tier = words.filter(|word| !is_number(word) && !RELEASES.contains(word)).map(str::to_owned).collect();
        Some(Self { family, tier, version })
    }

    fn is_specialist(&self) -> bool {
        self.tier.iter().any(|word| SPECIALISTS.contains(&word.as_str()))
    }
}
