//! Bodies and errors, which are always JSON.

use anyhow::Result;
use axum::Json;
use axum::extract::{FromRequest, Request};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::StatusCode;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::config;
use crate::types::problem::Problem;

pub type HttpResult<T> = Result<T, HttpError>;

/// Why a request was not carried out.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    /// The cause.
    pub error: String,
    /// What to do about it.
    pub fix: Option<String>,
}

pub struct HttpError(StatusCode, Failure);

impl HttpError {
    pub fn new(status: StatusCode, error: impl Into<String>) -> Self {
        Self(status, Failure { error: error.into(), fix: None })
    }

    /// The error for a valid request that the run's current state does not allow.
    pub fn conflict(error: anyhow::Error) -> Self {
        Self::of(&error, StatusCode::CONFLICT)
    }

    fn of(error: &anyhow::Error, if_a_problem: StatusCode) -> Self {
        let problem = error.downcast_ref::<Problem>();
        let status = problem.map_or(StatusCode::INTERNAL_SERVER_ERROR, |_| if_a_problem);
        Self(status, Failure { error: format!("{error:#}"), fix: problem.and_then(|problem| problem.fix.clone()) })
    }
}

impl<E: Into<anyhow::Error>> From<E> for HttpError {
    fn from(error: E) -> Self {
        Self::of(&error.into(), StatusCode::BAD_REQUEST)
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        (self.0, Json(self.1)).into_response()
    }
}

/// A request body, parsed as a JSON object whatever its content type. An empty body counts as `{}`.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned> FromRequest<()> for Body<T> {
    type Rejection = HttpError;

    async fn from_request(request: Request, _: &()) -> HttpResult<Self> {
        let bytes = Bytes::from_request(request, &()).await.map_err(|refused| match refused.status() {
            status @ StatusCode::PAYLOAD_TOO_LARGE => HttpError::new(status, "the body is over the limit of 16 MiB"),
            status => HttpError::new(status, refused.body_text()),
        })?;
        let text = config::read_text(&bytes).ok_or_else(|| Problem::new("the body is not text"))?;
        let text = if text.trim().is_empty() { "{}" } else { &text };
        // serde would also accept an array, reading its items as the fields in order.
        if !text.trim_start().starts_with('{') {
            return Err(Problem::new("the body must be a JSON object").into());
        }
        let read = serde_json::from_str(text).map_err(|error| {
            // Keep the line and column for a syntax error, but drop them for an invalid field, where they do not help.
            let why = error.to_string();
            let position = format!(" at line {} column {}", error.line(), error.column());
            let why = why.strip_suffix(&position).filter(|_| error.is_data()).unwrap_or(&why);
            Problem::new(format!("the request is not valid: {why}"))
        });
        Ok(Self(read?))
    }
}

/// A 202 response, for a request that started or resumed a run.
pub struct Accepted<T>(pub T);

impl<T: Serialize> IntoResponse for Accepted<T> {
    fn into_response(self) -> Response {
        (StatusCode::ACCEPTED, Json(self.0)).into_response()
    }
}

/// Rewrites axum's own client errors, such as for an unknown path, as a JSON [`Failure`].
pub async fn as_json(response: Response) -> Response {
    let is_json = response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind == "application/json");
    if is_json || !response.status().is_client_error() {
        return response;
    }
    let (mut head, body) = response.into_parts();
    let said = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
    let error = if said.is_empty() { head.status.to_string() } else { String::from_utf8_lossy(&said).into_owned() };
    head.headers.remove(CONTENT_TYPE);
    head.headers.remove(CONTENT_LENGTH);
    (head.status, head.headers, Json(Failure { error, fix: None })).into_response()
}

/// Runs slow work, such as a large journal read or git, away from the threads that drive agents.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> HttpResult<T> {
    Ok(tokio::task::spawn_blocking(work).await??)
}
