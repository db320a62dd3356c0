//! Why a try failed, and what can be done about it.

use std::time::Duration;

use rig_core::ProviderError;

use super::address::Address;
use super::refusal::{Meaning, Refusal};
use super::request::REPLY_LIMIT;
use crate::types::usage::Usage;

/// How many characters of a server's words are shown.
const QUOTE_LIMIT: usize = 600;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    pub kind: ErrorKind,
    /// Names the cause and the fix, and never a key.
    pub message: String,
    /// What the provider may charge for the try: its input, and the output that arrived.
    pub spent: Usage,
    pub(super) cause: Cause,
    pub(super) retry_after: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The same request may work later.
    Transient,
    /// A shorter conversation may work.
    ContextOverflow,
    /// A problem with the key or the account, which a person can fix.
    Account,
    Fatal,
}

/// What the pacing of requests needs to know about a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    SlowDown,
    Unreachable,
    OutOfFiles,
    Other,
}

/// What went wrong, worded to follow the endpoint's name.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    #[error("cannot be reached: {0}")]
    Unreachable(String),
    #[error("is not trusted: {0}")]
    Untrusted(String),
    #[error("cannot be reached while so many files are open")]
    OutOfFiles,
    #[error("broke off its reply: {0}")]
    Broken(String),
    #[error("stalled: it sent nothing for {}", humantime::format_duration(*.0))]
    Stalled(Duration),
    #[error("stalled: it sent only keep-alives for {}", humantime::format_duration(*.0))]
    Idle(Duration),
    #[error("sent a reply over the limit of {} MiB", REPLY_LIMIT >> 20)]
    TooLong,
    #[error("sent a tool call whose arguments are nested too deeply")]
    TooDeep,
    #[error("sent a web page instead of a reply")]
    WebPage,
    #[error("withheld its reply: {0}")]
    Withheld(String),
    #[error("ended its reply with `{0}`, which does not mean that it was finished")]
    Unfinished(String),
    #[error("ran out of room in the model's window while it replied")]
    WindowFull,
    #[error("cannot be sent this request: {0}")]
    Unsendable(String),
    #[error("{}", .0.message)]
    Refused(Refusal),
}

impl From<ProviderError> for Fault {
    fn from(error: ProviderError) -> Self {
        if let Some(response) = error.provider_response() {
            let body = &response.body;
            // rig treats some of Gemini's blocks as temporary, but the same prompt would be blocked again.
            return if response.refusal || body.starts_with("Gemini blocked the prompt") {
                Self::Withheld(body.clone())
            } else {
                Self::Refused(Refusal::of_event(body))
            };
        }
        match error {
            ProviderError::Request(error) => {
                error.downcast_ref::<Self>().cloned().unwrap_or_else(|| Self::Unsendable(error.to_string()))
            }
            ProviderError::UnsupportedOption(option) => Self::Unsendable(option.to_string()),
            ProviderError::Truncated => Self::Broken("the stream ended early".into()),
            ProviderError::Json(error) => Self::Broken(format!("it is not valid JSON ({error})")),
            ProviderError::Response(why) | ProviderError::Provider(why) => Self::Broken(why),
            other => Self::Broken(other.to_string()),
        }
    }
}

impl Fault {
    /// Whether the provider may have begun the work.
    pub fn may_be_billed(&self) -> bool {
        match self {
            Self::Refused(refusal) => {
                refusal.mid_reply && matches!(refusal.meaning(), Meaning::SlowDown | Meaning::ServerTrouble)
            }
            Self::Unreachable(_) | Self::Untrusted(_) | Self::OutOfFiles | Self::WebPage | Self::Unsendable(_) => false,
            Self::Broken(_) | Self::Stalled(_) | Self::Idle(_) | Self::TooLong | Self::TooDeep => true,
            Self::Withheld(_) | Self::Unfinished(_) | Self::WindowFull => true,
        }
    }

    pub fn explain(&self, address: &Address) -> ModelError {
        use ErrorKind::{ContextOverflow, Fatal, Transient};
        let (kind, cause, fix) = match self {
            Self::Refused(refusal) => return explain_refusal(refusal, address),
            Self::Unreachable(_) => (Transient, Cause::Unreachable, "; check the server, its address and any proxy"),
            Self::OutOfFiles => (Transient, Cause::OutOfFiles, "; raise `ulimit -n`"),
            Self::Broken(_) => (Transient, Cause::Other, ""),
            Self::Stalled(_) | Self::Idle(_) => {
                (Transient, Cause::Other, "; a slow model needs a longer `stall_timeout`")
            }
            Self::Untrusted(_) => {
                (Fatal, Cause::Other, "; for a private authority, point SSL_CERT_FILE at its PEM file")
            }
            Self::WebPage => (Fatal, Cause::Other, "; check `base_url`"),
            Self::Unsendable(_) => (Fatal, Cause::Other, "; check `model_config`"),
            Self::TooLong | Self::TooDeep | Self::Withheld(_) | Self::Unfinished(_) => (Fatal, Cause::Other, ""),
            Self::WindowFull => (ContextOverflow, Cause::Other, ""),
        };
        ModelError {
            kind,
            message: format!("{} {}{fix}", address.host(), quote(&self.to_string(), address)),
            spent: Usage::default(),
            cause,
            retry_after: None,
        }
    }
}

fn explain_refusal(refusal: &Refusal, address: &Address) -> ModelError {
    use ErrorKind::{Account, ContextOverflow, Fatal, Transient};
    let meaning = refusal.meaning();
    let model = &address.model;
    let (kind, what, fix) = match (meaning, &address.key_variable) {
        (Meaning::Overflow, _) => (ContextOverflow, format!("finds the conversation too long for {model}"), ""),
        (Meaning::EmptyAccount, _) => (Account, "says that the account is out of credit".into(), "; add credit to it"),
        (Meaning::SpendingCap, _) => {
            (Account, "says that a spending limit has been reached".into(), "; raise it, or wait until it resets")
        }
        (Meaning::OutOfMemory, _) => {
            (Fatal, format!("cannot load {model}"), "; set a smaller `context_window`, or use a smaller model")
        }
        (Meaning::BadKey, Some(variable)) => {
            (Account, format!("refused the key in {variable}"), "; check the key, and that it may use this model")
        }
        (Meaning::BadKey, None) => (Account, "refused access".into(), "; name a key's variable in `api_key_env`"),
        (Meaning::NotFound, _) => {
            (Fatal, format!("does not serve the model {model}"), "; check `model` and `base_url`")
        }
        (Meaning::Redirect, _) => {
            (Fatal, "redirected the request".into(), "; omni follows no redirect, so set `base_url` to the new place")
        }
        (Meaning::SlowDown, _) => (Transient, "is limiting requests".into(), ""),
        (Meaning::ServerTrouble, _) => (Transient, "failed".into(), ""),
        (Meaning::BadRequest, _) => (Fatal, "refused the request".into(), ""),
    };
    let kind = match (kind, refusal.should_retry) {
        (Transient, Some(false)) => Fatal,
        (Fatal | Account, Some(true)) => Transient,
        _ => kind,
    };
    let status = refusal.status.filter(|_| !refusal.mid_reply).map(|status| format!(" (HTTP {status})"));
    let words = quote(refusal.message.trim_end_matches('.'), address);
    let colon = if words.is_empty() { "" } else { ": " };
    ModelError {
        kind,
        message: format!("{} {what}{}{colon}{words}{fix}", address.host(), status.unwrap_or_default()),
        spent: Usage::default(),
        cause: if meaning == Meaning::SlowDown { Cause::SlowDown } else { Cause::Other },
        retry_after: refusal.retry_after,
    }
}

/// A server's words as one short line. Secrets are hidden first, so that the cut cannot leave half of one.
fn quote(words: &str, address: &Address) -> String {
    let hidden = address.hide_secrets(words);
    let line = hidden.split_whitespace().take(QUOTE_LIMIT).collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(QUOTE_LIMIT) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}
