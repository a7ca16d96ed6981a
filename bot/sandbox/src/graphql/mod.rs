//! GraphQL: a small executor over objects that are resolved as they are asked for.
//!
//! It carries no schema. A field that it lacks is an error, and the contract tests hold documents
//! and replies to GitHub's schema.

mod checks;
mod document;
mod execute;
mod mutations;
mod node;
mod pull;
mod repository;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use self::document::Operation;
use self::execute::Executor;
use crate::auth::Who;
use crate::http::call::{Answer, Call, Refusal, Reply, ok};
use crate::world::World;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    query: String,
    variables: Option<Map<String, Value>>,
    operation_name: Option<String>,
}

pub fn serve(world: &mut World, call: &Call) -> Answer {
    if matches!(call.who, Who::Anonymous | Who::App) {
        return Err(Refusal::new(
            401,
            "This endpoint requires you to be authenticated.",
        ));
    }
    let request: Request = call.json()?;
    let variables = request.variables.unwrap_or_default();
    let operation =
        match Operation::read(&request.query, request.operation_name.as_deref(), variables) {
            Ok(operation) => operation,
            Err(failure) => return ok(json!({"errors": [failure.json(&[])]})),
        };
    // One point is charged for every request, by the server.
    let now = world.now();
    world.credentials.quota(&call.who, "graphql", now).used += operation.points - 1;
    let (body, wrote) = Executor::run(world, &call.who, &operation)
        .ok_or_else(|| Refusal::new(502, "This may be the result of a timeout"))?;
    Ok(Reply {
        wrote,
        ..Reply::json(200, body)
    })
}
