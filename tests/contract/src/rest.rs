//! REST exchanges and webhooks.

use std::sync::{LazyLock, OnceLock};

use landbot_sandbox::{Delivery, Exchange};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::openapi::{GITHUB, follow, parse, validate};
use crate::{Side, on};

const JSON: &str = "application/json";

/// Routes whose last parameter is a ref or a path, and so may hold slashes.
const OPEN_ENDED: [&str; 3] = ["/git/refs/{ref}", "/git/ref/{ref}", "/contents/{path}"];

struct Route {
    template: &'static str,
    segments: Vec<&'static str>,
    operations: OnceLock<Value>,
}

/// Sorted so that `issues/comments` is tried before `issues/{issue_number}`.
static ROUTES: LazyLock<Vec<Route>> = LazyLock::new(|| {
    let route = |template: &'static String| Route {
        template,
        segments: template.split('/').collect(),
        operations: OnceLock::new(),
    };
    let mut routes: Vec<Route> = GITHUB.paths.keys().map(route).collect();
    routes.sort_by_cached_key(|route| {
        (
            route
                .segments
                .iter()
                .map(|segment| segment.starts_with('{'))
                .collect::<Vec<_>>(),
            route.template,
        )
    });
    routes
});

type Arguments = Vec<(String, String)>;

impl Route {
    /// The path's parameters, if it fits.
    fn bind(&self, path: &str) -> Option<Arguments> {
        let open_ended = OPEN_ENDED.iter().any(|end| self.template.ends_with(end));
        let mut parts = path.splitn(
            if open_ended {
                self.segments.len()
            } else {
                usize::MAX
            },
            '/',
        );
        let mut bound = Vec::new();
        for segment in &self.segments {
            let part = parts.next()?;
            match segment
                .strip_prefix('{')
                .and_then(|name| name.strip_suffix('}'))
            {
                Some(name) if !part.is_empty() => bound.push((
                    name.to_owned(),
                    percent_decode_str(part).decode_utf8_lossy().into_owned(),
                )),
                None if *segment == part => {}
                _ => return None,
            }
        }
        parts.next().is_none().then_some(bound)
    }
}

fn find_operation(exchange: &Exchange) -> Option<(&'static Value, Arguments)> {
    let method = exchange.method.to_lowercase();
    ROUTES.iter().find_map(|route| {
        let bound = route.bind(&exchange.path)?;
        Some((
            route
                .operations
                .get_or_init(|| parse(GITHUB.paths[route.template]))
                .get(&method)?,
            bound,
        ))
    })
}

pub fn check(exchange: &Exchange) -> Vec<(Side, String)> {
    let Some((operation, bound)) = find_operation(exchange) else {
        return vec![(Side::Request, "GitHub has no such operation".to_owned())];
    };
    let parameters: Vec<Value> = operation["parameters"]
        .as_array()
        .into_iter()
        .flatten()
        .map(follow)
        .collect();
    let mut request = check_parameters(&parameters, "path", &bound);
    request.extend(check_parameters(&parameters, "query", &exchange.query));
    request.extend(check_body(
        &operation["requestBody"],
        exchange.request.as_ref(),
    ));
    on(Side::Request, request)
        .chain(on(Side::Reply, check_reply(operation, exchange)))
        .collect()
}

fn check_parameters(all: &[Value], place: &str, given: &Arguments) -> Vec<String> {
    let known: Vec<&Value> = all
        .iter()
        .filter(|parameter| parameter["in"] == place)
        .collect();
    let missing = known.iter().filter(|parameter| {
        parameter["required"] == true && given.iter().all(|(name, _)| parameter["name"] != *name)
    });
    let mut problems: Vec<String> = missing
        .map(|parameter| format!("the parameter {} is missing", parameter["name"]))
        .collect();
    for (name, text) in given {
        let Some(parameter) = known.iter().find(|parameter| parameter["name"] == *name) else {
            problems.push(format!("there is no {place} parameter {name}"));
            continue;
        };
        let mut schema = parameter["schema"].clone();
        // The schema says date-time, but its own text for this parameter prescribes search syntax.
        if name == "created" {
            schema = json!({"type": "string"});
        }
        // In a URL all is text: `7` may stand for a string or for a number.
        let typed = serde_json::from_str(text)
            .is_ok_and(|typed: Value| validate(&schema, &typed).is_empty());
        if !typed {
            problems.extend(
                validate(&schema, &json!(text))
                    .iter()
                    .map(|problem| format!("the parameter {name} {problem}")),
            );
        }
    }
    problems
}

/// The names of the properties that a schema or any of its branches describes.
fn property_names(schema: &Value) -> Vec<String> {
    let schema = follow(schema);
    let own = schema["properties"]
        .as_object()
        .into_iter()
        .flat_map(|properties| properties.keys().cloned());
    let branches = ["allOf", "anyOf", "oneOf"]
        .into_iter()
        .filter_map(|keyword| schema[keyword].as_array())
        .flatten();
    own.chain(branches.flat_map(property_names)).collect()
}

fn check_body(described: &Value, body: Option<&Value>) -> Vec<String> {
    let schema = &described["content"][JSON]["schema"];
    match body {
        None if described["required"] == true => vec!["the body is missing".to_owned()],
        None => Vec::new(),
        Some(_) if schema.is_null() => vec!["the operation takes no body".to_owned()],
        Some(body) => {
            // GitHub would ignore a misspelt field, and with it a guard such as `sha`.
            let known = property_names(schema);
            let unknown = body
                .as_object()
                .into_iter()
                .flat_map(|fields| fields.keys())
                .filter(|name| !known.contains(name));
            unknown
                .map(|name| format!("the body has no field {name}"))
                .chain(validate(schema, body))
                .collect()
        }
    }
}

/// The replies that any operation can give, though few list them.
fn general_reply(exchange: &Exchange) -> Option<Value> {
    let error = |name: &str| json!({"content": {JSON: {"schema": {"$ref": format!("#/components/schemas/{name}")}}}});
    match exchange.status {
        304 if exchange.method == "GET" => Some(json!({})),
        400 | 401 | 403 | 404 | 500 => Some(error("basic-error")),
        422 => Some(error("validation-error")),
        _ => None,
    }
}

fn check_reply(operation: &Value, exchange: &Exchange) -> Vec<String> {
    let status = exchange.status;
    let listed = operation["responses"].get(status.to_string()).map(follow);
    // Some errors are listed without their body.
    let listed = listed.filter(|reply| status < 400 || reply.get("content").is_some());
    let Some(described) = listed.or_else(|| general_reply(exchange)) else {
        return vec![format!("the operation never answers {status}")];
    };
    match (described["content"][JSON].get("schema"), &exchange.reply) {
        (Some(schema), Some(reply)) => validate(schema, reply)
            .iter()
            .map(|problem| format!("{status} {problem}"))
            .collect(),
        (Some(_), None) => vec![format!("{status} lacks its body")],
        (None, Some(_)) => vec![format!("{status} should have no body")],
        (None, None) => Vec::new(),
    }
}

pub fn check_webhook(delivery: &Delivery) -> Vec<String> {
    let name = match delivery.payload["action"].as_str() {
        Some(action) => format!("{}-{action}", delivery.event),
        None => delivery.event.clone(),
    }
    .replace('_', "-");
    let Some(described) = GITHUB.webhooks.get(&name) else {
        return vec![format!("GitHub has no webhook {name}")];
    };
    let schema = &parse(described)["post"]["requestBody"]["content"][JSON]["schema"];
    validate(schema, &delivery.payload)
        .iter()
        .map(|problem| format!("{name} {problem}"))
        .collect()
}
