//! GitHub's OpenAPI description. It is 13 MB, so only the parts in use are parsed and compiled.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use jsonschema::{Draft, Validator};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

type Unparsed = HashMap<String, &'static RawValue>;

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
pub struct Description {
    pub paths: Unparsed,
    #[serde(rename = "x-webhooks")]
    pub webhooks: Unparsed,
    components: HashMap<String, Unparsed>,
}

pub static GITHUB: LazyLock<Description> = LazyLock::new(|| {
    serde_json::from_str(crate::read_schema("openapi-24.0.0.json").leak())
        .expect("the OpenAPI description is JSON")
});

pub fn parse(raw: &RawValue) -> Value {
    serde_json::from_str(raw.get()).expect("a part of valid JSON is valid")
}

/// The component that `value` refers to, or else `value` itself.
pub fn follow(value: &Value) -> Value {
    let target = value["$ref"]
        .as_str()
        .and_then(|to| to.strip_prefix("#/components/")?.split_once('/'));
    target.map_or_else(
        || value.clone(),
        |(kind, name)| parse(GITHUB.components[kind][name]),
    )
}

/// Turns an OpenAPI 3.0 schema into JSON Schema, and adds what it refers to to `definitions`.
fn translate(schema: &Value, definitions: &mut Map<String, Value>) -> Value {
    if let Some(name) = schema["$ref"].as_str().and_then(|to| to.rsplit('/').next()) {
        if !definitions.contains_key(name) {
            // Taken first, because a schema may refer to itself.
            definitions.insert(name.to_owned(), Value::Null);
            definitions[name] = translate(&follow(schema), definitions);
        }
        return json!({"$ref": format!("#/definitions/{name}")});
    }
    let Some(keywords) = schema.as_object() else {
        return schema.clone();
    };
    let mut plain = Map::new();
    for (keyword, value) in keywords {
        let value = match (keyword.as_str(), value) {
            ("description" | "example" | "examples" | "nullable", _) => continue,
            ("properties", Value::Object(each)) => each
                .iter()
                .map(|(name, inner)| (name, translate(inner, definitions)))
                .collect(),
            ("allOf" | "anyOf" | "oneOf", Value::Array(each)) => each
                .iter()
                .map(|inner| translate(inner, definitions))
                .collect(),
            ("items" | "additionalProperties" | "not", _) => translate(value, definitions),
            _ => value.clone(),
        };
        plain.insert(keyword.clone(), value);
    }
    // Unlike `anyOf`, this reports the fault within a value, not merely that it has one.
    if schema["nullable"] == true {
        json!({"if": {"type": "null"}, "else": plain})
    } else {
        Value::Object(plain)
    }
}

fn compile(schema: &Value) -> Validator {
    let mut definitions = Map::new();
    let root = translate(schema, &mut definitions);
    let options = jsonschema::options()
        .with_draft(Draft::Draft7)
        .should_validate_formats(true)
        // GitHub's own addresses for bots, `NAME[bot]@...`, fail the strict form.
        .with_format("email", |address: &str| address.contains('@'));
    options
        .build(&json!({"allOf": [root], "definitions": definitions}))
        .expect("GitHub's schemas compile")
}

/// The ways in which `value` breaks `schema`.
pub fn validate(schema: &Value, value: &Value) -> Vec<String> {
    validate_with(schema.to_string(), || compile(schema), value)
}

/// As [`validate`], for a schema that is compiled once for each `key`.
pub fn validate_with(
    key: String,
    compile: impl FnOnce() -> Validator,
    value: &Value,
) -> Vec<String> {
    static COMPILED: LazyLock<Mutex<HashMap<String, Arc<Validator>>>> =
        LazyLock::new(Mutex::default);
    let validator = {
        let mut compiled = COMPILED.lock().expect("no schema failed to compile");
        compiled
            .entry(key)
            .or_insert_with(|| Arc::new(compile()))
            .clone()
    };
    if validator.is_valid(value) {
        return Vec::new();
    }
    let describe = |error: jsonschema::ValidationError<'_>| {
        // The whole of a faulty object would bury the message.
        let brief = error.instance().is_object() || error.instance().is_array();
        let message = if brief {
            error.masked().to_string()
        } else {
            error.to_string()
        };
        format!("at '{}': {message}", error.instance_path())
    };
    validator.iter_errors(value).map(describe).collect()
}
