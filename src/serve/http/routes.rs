//! Builds the router and its OpenAPI document together, from the types of the handlers.

use std::sync::{Arc, LazyLock};

use axum::extract::{FromRequest, Path, Query};
use axum::response::IntoResponse;
use axum::routing::{MethodFilter, get, on};
use axum::{Json, Router};
use http::Method;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use super::wire::{Accepted, Body, Failure, HttpResult};

/// The one route that needs no token.
pub const HEALTH: &str = "/health";

#[derive(Default)]
pub struct Routes {
    router: Router,
    listed: Vec<Listing>,
}

struct Listing {
    method: Method,
    path: &'static str,
    name: &'static str,
    summary: &'static str,
    describe: fn(&mut Operation<'_>),
}

impl Routes {
    /// `route` is a method and a path, as in `GET /runs`.
    pub fn add<State, In, Marker, Out, Handler, Handling>(
        mut self,
        route: &'static str,
        summary: &'static str,
        state: &State,
        handler: Handler,
    ) -> Self
    where
        State: Clone + Send + Sync + 'static,
        In: Described + FromRequest<(), Marker> + Send + 'static,
        Marker: 'static,
        Out: Described + IntoResponse + 'static,
        Handler: Fn(State, In) -> Handling + Clone + Send + Sync + 'static,
        Handling: Future<Output = HttpResult<Out>> + Send + 'static,
    {
        let (method, path) = route.split_once(' ').expect("a route has a method and a path");
        let method = method.parse::<Method>().expect("a route's method is valid");
        let state = state.clone();
        let filter = MethodFilter::try_from(method.clone()).expect("a route's method is a usual one");
        self.router = self.router.route(path, on(filter, move |input: In| handler(state, input)));
        let name = std::any::type_name::<Handler>().rsplit("::").next().unwrap_or_default();
        self.listed.push(Listing { method, path, name, summary, describe: <(In, Out)>::describe });
        self
    }

    /// Adds `/openapi.json` and returns the router. The document is built on the first request for it.
    pub fn finish(self) -> Router {
        let Self { router, listed } = self;
        let document = Arc::new(LazyLock::new(move || document(&listed)));
        router.route("/openapi.json", get(move || async move { Json(Value::clone(&document)) }))
    }
}

fn document(listed: &[Listing]) -> Value {
    let settings = SchemaSettings::draft2020_12().with(|it| it.definitions_path = "/components/schemas".into());
    let mut read = settings.clone().into_generator();
    let mut written = settings.for_serialize().into_generator();
    let mut paths = json!({});
    for Listing { method, path, name, summary, describe } in listed {
        let json = json!({"operationId": name, "summary": summary, "parameters": [], "responses": {}});
        let mut operation = Operation { json, read: &mut read, written: &mut written };
        describe(&mut operation);
        let refused = "400 not valid, 401 no or wrong token, 404 unknown, 409 not now, 413 over 16 MiB";
        operation.responds::<Failure>("4XX", refused, "application/json");
        if *path == HEALTH {
            operation.json["security"] = json!([]);
        }
        paths[path][method.as_str().to_lowercase()] = operation.json;
    }
    let mut schemas = read.take_definitions(true);
    schemas.extend(written.take_definitions(true));
    json!({
        "openapi": "3.1.0",
        "info": {"title": "omni", "version": env!("CARGO_PKG_VERSION"), "description": env!("CARGO_PKG_DESCRIPTION")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}, "schemas": schemas},
    })
}

pub struct Operation<'a> {
    json: Value,
    read: &'a mut SchemaGenerator,
    written: &'a mut SchemaGenerator,
}

impl Operation<'_> {
    /// Adds each field of `T` as a parameter. `place` is OpenAPI's `in`: "path", "query" or "header".
    pub fn takes<T: JsonSchema>(&mut self, place: &str) {
        let fields = T::json_schema(self.read);
        for (name, schema) in fields.get("properties").and_then(Value::as_object).into_iter().flatten() {
            let parameter = json!({"name": name, "in": place, "required": place == "path", "schema": schema});
            self.json["parameters"].as_array_mut().into_iter().for_each(|all| all.push(parameter.clone()));
        }
    }

    pub fn responds<T: JsonSchema>(&mut self, status: &str, description: &str, content_type: &str) {
        let content = json!({content_type: {"schema": self.written.subschema_for::<T>()}});
        self.json["responses"][status] = json!({"description": description, "content": content});
    }
}

/// A handler's input or output type, which can describe itself in the OpenAPI document.
pub trait Described {
    fn describe(operation: &mut Operation<'_>);
}

impl Described for () {
    fn describe(_: &mut Operation<'_>) {}
}

impl<A: Described, B: Described> Described for (A, B) {
    fn describe(operation: &mut Operation<'_>) {
        A::describe(operation);
        B::describe(operation);
    }
}

impl<T: JsonSchema> Described for Path<T> {
    fn describe(operation: &mut Operation<'_>) {
        operation.takes::<T>("path");
    }
}

impl<T: JsonSchema> Described for Query<T> {
    fn describe(operation: &mut Operation<'_>) {
        operation.takes::<T>("query");
    }
}

impl<T: JsonSchema> Described for Body<T> {
    fn describe(operation: &mut Operation<'_>) {
        let required = T::json_schema(operation.read).get("required").is_some();
        let content = json!({"application/json": {"schema": operation.read.subschema_for::<T>()}});
        operation.json["requestBody"] = json!({"required": required, "content": content});
    }
}

impl<T: JsonSchema> Described for Json<T> {
    fn describe(operation: &mut Operation<'_>) {
        operation.responds::<T>("200", "Done", "application/json");
    }
}

impl<T: JsonSchema> Described for Accepted<T> {
    fn describe(operation: &mut Operation<'_>) {
        operation.responds::<T>("202", "The run goes on in the background", "application/json");
    }
}
