//! What every route needs: the runs, and the workspace that `last` refers to.

use std::path::PathBuf;

use http::StatusCode;
use schemars::JsonSchema;
use serde::Deserialize;

use super::wire::{HttpError, HttpResult, blocking};
use crate::runtime::{Detail, Service};
use crate::types::id::RunId;
use crate::view::status::Report;

#[derive(Clone)]
pub struct Store {
    pub service: Service,
    pub workspace: PathBuf,
}

#[derive(Deserialize, JsonSchema)]
pub struct Which {
    /// A run's id, any unique prefix of it, or `last`.
    #[schemars(pattern("^([0-9a-f]{1,16}|last)$"))]
    id: String,
}

impl Store {
    pub fn find(&self, Which { id }: &Which) -> HttpResult<RunId> {
        let found = if id == "last" {
            Vec::from_iter(self.service.journal().last_in(&self.workspace)?)
        } else {
            self.service.journal().runs_like(id)?
        };
        match found.as_slice() {
            [run] => Ok(*run),
            [] => Err(HttpError::new(StatusCode::NOT_FOUND, format!("there is no run `{id:.80}`"))),
            _ => Err(HttpError::new(StatusCode::CONFLICT, format!("`{id}` begins several ids; give more of it"))),
        }
    }

    pub async fn report(&self, run: RunId) -> HttpResult<Report> {
        let service = self.service.clone();
        blocking(move || service.report(run, Detail::Whole)).await
    }
}
