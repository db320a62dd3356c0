//! What the name of a setting says about its value.

/// These mark a secret wherever they stand in a name, also run together with another word.
const STEMS: [&str; 7] = ["password", "passwd", "passphrase", "passcode", "secret", "mnemonic", "apikey"];
/// These have other meanings too, so they mark a secret for certain only at the end of a name.
const WORDS: [&str; 13] = [
    "auth",
    "authorization",
    "credential",
    "credentials",
    "creds",
    "oauth",
    "pass",
    "pat",
    "pepper",
    "psk",
    "pw",
    "pwd",
    "salt",
];
/// Words before `key` that make it a secret. Those in `LOOKUP_KEYS` make it an ordinary identifier.
const SECRET_KEYS: [&str; 7] = ["access", "api", "encryption", "license", "master", "private", "signing"];
const LOOKUP_KEYS: [&str; 8] = ["cache", "foreign", "idempotency", "object", "partition", "primary", "sort", "state"];
/// Words that only say which of several secrets is meant.
const STAGES: [&str; 9] = ["dev", "development", "live", "local", "new", "old", "prod", "production", "staging"];
/// A name that ends in one of these is an ordinary setting, though it may be about a secret, as `token_url` is.
const SETTINGS: &str = "account address algorithm arn branch bucket commit database db dir domain email enabled \
    endpoint env expiry file format header host hostname id ids image issuer length method mode model name namespace \
    org path policy prefix project provider ref region release repo rev revision scope sock subject tag tenant \
    timeout ttl type uid uri url user username version zone";
const DIGESTS: [&str; 7] = ["checksum", "digest", "etag", "fingerprint", "hash", "integrity", "sha"];

/// What a name suggests about its value, from the least suspect to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hint {
    /// The value is meant to be seen, however it looks.
    Public,
    Setting,
    Nothing,
    /// The value is secret if it looks generated.
    Suspect,
    Secret,
}

impl Hint {
    pub fn of(name: &str) -> Self {
        let words = words_of(name);
        let mut words = Vec::from_iter(words.iter().map(String::as_str));
        while words.len() > 1 && words.pop_if(|word| STAGES.contains(word)).is_some() {}
        let Some((&last, before)) = words.split_last() else { return Self::Nothing };
        let has_stem = words.iter().any(|word| STEMS.iter().any(|stem| word.contains(stem)));
        let has_word = words.iter().any(|word| is_secret_word(word));
        let joined = words.concat();
        let is_key_of = |kinds: &[&str]| {
            joined.match_indices("key").any(|(at, _)| kinds.iter().any(|kind| joined[..at].ends_with(kind)))
        };
        let is_public = words.iter().any(|word| ["public", "publishable", "pubkey"].contains(word));
        let is_setting = SETTINGS.split(' ').any(|word| word == last)
            || matches!(before.first(), Some(&("use" | "existing" | "enable" | "disable" | "require")));

        if DIGESTS.contains(&last) || is_public && !has_stem {
            Self::Public
        } else if is_setting {
            if has_stem || has_word { Self::Suspect } else { Self::Setting }
        } else if has_stem || is_secret_word(last) || is_key_of(&SECRET_KEYS) {
            Self::Secret
        } else if is_key_of(&LOOKUP_KEYS) && !has_word {
            Self::Setting
        } else if has_word || words.iter().any(|word| is_key(word) || *word == "tokens") {
            Self::Suspect
        } else {
            Self::Nothing
        }
    }

    /// The hint for `name` when it is nested under a name with this hint, as `github.com` is under `github-oauth`.
    pub fn within(self, name: &str) -> Self {
        match Self::of(name) {
            Self::Nothing if name == "value" => self,
            Self::Nothing if self >= Self::Suspect => Self::Suspect,
            own => own,
        }
    }
}

fn is_secret_word(word: &str) -> bool {
    let is_run_together = ["token", "pass", "pwd"].iter().any(|end| word.ends_with(end));
    WORDS.contains(&word) || is_run_together && !["askpass", "bypass", "compass"].contains(&word)
}

fn is_key(word: &str) -> bool {
    word.trim_end_matches('s').ends_with("key") && !["donkey", "hotkey", "monkey", "turkey"].contains(&word)
}

/// `_authToken2` gives `auth` and `token`.
fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut is_after_lowercase = false;
    for c in name.chars() {
        spaced.extend((is_after_lowercase && c.is_ascii_uppercase()).then_some('_'));
        spaced.push(c.to_ascii_lowercase());
        is_after_lowercase = c.is_ascii_lowercase();
    }
    spaced.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}
