//! What a map made of each item.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::types::finish::{End, Finish};
use crate::types::id::RunId;

/// How much of its input a map covered.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Coverage {
    /// Whether every item has a result.
    pub ok: bool,
    /// The fraction that has.
    pub coverage: f64,
    /// The items that have none.
    pub missing: Vec<Value>,
    /// A row for each item, in input order.
    pub ledger: Vec<LedgerRow>,
}

/// One item of a map.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct LedgerRow {
    /// Its place in the input, from 0.
    pub id: usize,
    /// The item.
    pub item: Value,
    /// The answer: text, or a value when there is a schema.
    pub result: Option<Value>,
    /// How many tries it has had.
    pub attempts: u32,
    /// Why it failed.
    pub error: Option<String>,
    /// Whether it has no result.
    pub missing: bool,
    /// Its run, once it has started.
    pub run_id: Option<RunId>,
}

impl LedgerRow {
    pub(crate) fn new(id: usize, item: Value, run_id: Option<RunId>, finish: Option<&Finish>) -> Self {
        let (result, error) = match finish.map(|finish| &finish.end) {
            Some(End::Succeeded { response, output }) => {
                (Some(output.clone().unwrap_or_else(|| response.as_str().into())), None)
            }
            Some(End::Failed(failure)) => (None, Some(failure.error.clone())),
            Some(End::Cancelled) => (None, Some("cancelled".to_owned())),
            None => (None, None),
        };
        let attempts = finish.map_or(0, |finish| finish.attempts);
        Self { id, item, missing: result.is_none(), result, attempts, error, run_id }
    }
}

impl Coverage {
    pub(crate) fn of(ledger: Vec<LedgerRow>) -> Self {
        let missing: Vec<Value> = ledger.iter().filter(|row| row.missing).map(|row| row.item.clone()).collect();
        Self { ok: missing.is_empty(), coverage: fraction(ledger.len() - missing.len(), ledger.len()), missing, ledger }
    }
}

/// The fraction of the items that are covered. An empty map counts as fully covered.
pub fn fraction(covered: usize, total: usize) -> f64 {
    if total == 0 { 1.0 } else { covered as f64 / total as f64 }
}
