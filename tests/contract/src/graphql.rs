//! GraphQL documents, variables and replies.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use apollo_compiler::ast::Type;
use apollo_compiler::executable::{Field, Selection, SelectionSet};
use apollo_compiler::request::coerce_variable_values;
use apollo_compiler::schema::ExtendedType;
use apollo_compiler::validation::Valid;
use apollo_compiler::{ExecutableDocument, Schema};
use landbot_sandbox::Exchange;
use serde_json::{Map, Value, json};

use crate::openapi::validate;
use crate::{Side, on};

/// Taken as valid: GitHub serves it, whatever a newer specification says of its deprecations.
static SCHEMA: LazyLock<Valid<Schema>> = LazyLock::new(|| {
    let schema = Schema::parse(
        crate::read_schema("graphql-16.0.0.graphql"),
        "github.graphql",
    );
    Valid::assume_valid(schema.unwrap_or_else(|faulty| faulty.partial))
});

type Document = Result<Valid<ExecutableDocument>, Vec<String>>;

fn document(text: &str) -> Arc<Document> {
    static CHECKED: LazyLock<Mutex<HashMap<String, Arc<Document>>>> = LazyLock::new(Mutex::default);
    let read = || {
        let checked = ExecutableDocument::parse_and_validate(&SCHEMA, text, "request.graphql");
        Arc::new(checked.map_err(|faulty| {
            faulty
                .errors
                .iter()
                .map(|fault| fault.error.to_string())
                .collect()
        }))
    };
    CHECKED
        .lock()
        .expect("the schema loaded")
        .entry(text.to_owned())
        .or_insert_with(read)
        .clone()
}

pub fn check(exchange: &Exchange) -> Vec<(Side, String)> {
    match check_both(exchange) {
        Ok(reply) => on(Side::Reply, reply).collect(),
        Err(request) => on(Side::Request, request).collect(),
    }
}

/// The reply's faults; or, as the error, the request's, which leave nothing to hold the reply to.
fn check_both(exchange: &Exchange) -> Result<Vec<String>, Vec<String>> {
    let request = exchange.request.as_ref().unwrap_or(&Value::Null);
    let document = document(
        request["query"]
            .as_str()
            .ok_or_else(|| vec!["there is no query".to_owned()])?,
    );
    let document = Result::as_ref(&document).map_err(Clone::clone)?;
    let complaint =
        |error: apollo_compiler::request::RequestError| vec![error.message().to_string()];
    let operation = document
        .operations
        .get(request["operationName"].as_str())
        .map_err(complaint)?;
    let given: Option<_> = serde_json::from_value(request["variables"].clone())
        .map_err(|error| vec![format!("variables: {error}")])?;
    let variables = coerce_variable_values(&SCHEMA, operation, &given.unwrap_or_default())
        .map_err(complaint)?;

    let reply = exchange.reply.as_ref().unwrap_or(&Value::Null);
    if exchange.status != 200 {
        let mut problems = validate(&json!({"$ref": "#/components/schemas/basic-error"}), reply);
        if ![401, 403, 500].contains(&exchange.status) {
            problems.push(format!("GraphQL never answers {}", exchange.status));
        }
        return Ok(problems);
    }
    let error = json!({"type": "object", "required": ["message"], "properties": {"message": {"type": "string"}, "path": {"type": "array"}}});
    let mut problems = validate(
        &json!({"type": "object", "properties": {"errors": {"type": "array", "minItems": 1, "items": error}}}),
        reply,
    );
    match (&reply["data"], &reply["errors"][0]) {
        (Value::Null, Value::Null) => {
            problems.push("there is neither data nor an error".to_owned())
        }
        (Value::Null, error) if error["type"] == "RATE_LIMITED" => {}
        // The schema cannot say that a page is too large, but the refusal does.
        (Value::Null, error) => {
            return Err(vec![format!(
                "the whole request was refused: {}",
                error["message"]
            )]);
        }
        (data, _) => {
            let shape = Shape {
                document,
                variables: json!(*variables),
            };
            problems.extend(shape.object(
                operation.object_type(),
                &[&operation.selection_set],
                data,
                "data",
            ));
        }
    }
    Ok(problems)
}

/// Compares data with what a document selects.
struct Shape<'a> {
    document: &'a ExecutableDocument,
    variables: Value,
}

impl<'a> Shape<'a> {
    fn is_left_out(&self, selection: &Selection) -> bool {
        let condition = |directive: &str| {
            let argument = selection
                .directives()
                .get(directive)?
                .specified_argument_by_name("if")?;
            argument
                .to_bool()
                .or_else(|| self.variables[argument.as_variable()?.as_str()].as_bool())
        };
        condition("skip") == Some(true) || condition("include") == Some(false)
    }

    /// The fields that `set` selects on an object of type `concrete`.
    fn fields(&self, concrete: &str, set: &'a SelectionSet) -> Vec<&'a Field> {
        if set.ty != concrete && !SCHEMA.is_subtype(&set.ty, concrete) {
            return Vec::new();
        }
        let kept = set
            .selections
            .iter()
            .filter(|selection| !self.is_left_out(selection));
        kept.flat_map(|selection| match selection {
            Selection::Field(field) => vec![&**field],
            Selection::InlineFragment(fragment) => self.fields(concrete, &fragment.selection_set),
            Selection::FragmentSpread(spread) => self.fields(
                concrete,
                &self.document.fragments[&spread.fragment_name].selection_set,
            ),
        })
        .collect()
    }

    fn object(
        &self,
        concrete: &str,
        sets: &[&'a SelectionSet],
        value: &Value,
        at: &str,
    ) -> Vec<String> {
        let Some(object) = value.as_object() else {
            return vec![format!("{at} is not an object")];
        };
        let mut wanted: HashMap<&str, Vec<&Field>> = HashMap::new();
        for field in sets.iter().flat_map(|set| self.fields(concrete, set)) {
            wanted
                .entry(field.response_key().as_str())
                .or_default()
                .push(field);
        }
        let unasked = object
            .keys()
            .filter(|key| !wanted.contains_key(key.as_str()));
        let mut problems: Vec<String> = unasked
            .map(|key| format!("{at}.{key} was not asked for"))
            .collect();
        for (key, fields) in wanted {
            problems.extend(self.field(concrete, &fields, object, &format!("{at}.{key}")));
        }
        problems.sort();
        problems
    }

    /// `fields` all have one key, and so one type.
    fn field(
        &self,
        concrete: &str,
        fields: &[&'a Field],
        object: &Map<String, Value>,
        at: &str,
    ) -> Vec<String> {
        match object.get(fields[0].response_key().as_str()) {
            None => vec![format!("{at} is missing")],
            Some(name) if fields[0].name == "__typename" && name != concrete => {
                vec![format!("{at} is {name}, not {concrete}")]
            }
            // GitHub's ids have outgrown `Int`, and it sends them all the same.
            Some(id) if fields[0].name == "databaseId" && id.is_u64() => Vec::new(),
            Some(value) => self.value(
                fields[0].ty(),
                &fields
                    .iter()
                    .map(|field| &field.selection_set)
                    .collect::<Vec<_>>(),
                value,
                at,
            ),
        }
    }

    fn value(&self, ty: &Type, sets: &[&'a SelectionSet], value: &Value, at: &str) -> Vec<String> {
        let name = ty.inner_named_type().as_str();
        let fits = match (value, &SCHEMA.types[name]) {
            (Value::Null, _) => !ty.is_non_null(),
            (Value::Array(items), _) if ty.is_list() => {
                return items
                    .iter()
                    .flat_map(|item| self.value(ty.item_type(), sets, item, &format!("{at}[]")))
                    .collect();
            }
            _ if ty.is_list() => false,
            (_, ExtendedType::Object(_)) => return self.object(name, sets, value, at),
            (_, ExtendedType::Interface(_) | ExtendedType::Union(_)) => {
                return self.any_member(name, sets, value, at);
            }
            (_, ExtendedType::Enum(choices)) => value
                .as_str()
                .is_some_and(|choice| choices.values.contains_key(choice)),
            _ => is_scalar(name, value),
        };
        if fits {
            Vec::new()
        } else {
            vec![format!("{at} is {value}, not a {ty}")]
        }
    }

    /// A reply need not say which member of an interface or union it holds, so any that fits will do.
    fn any_member(
        &self,
        name: &str,
        sets: &[&'a SelectionSet],
        value: &Value,
        at: &str,
    ) -> Vec<String> {
        let mut closest: Option<Vec<String>> = None;
        for member in members(name).iter() {
            let problems = self.object(member, sets, value, at);
            if problems.is_empty() {
                return problems;
            }
            if closest
                .as_ref()
                .is_none_or(|closest| problems.len() < closest.len())
            {
                closest = Some(problems);
            }
        }
        closest.unwrap_or_default()
    }
}

/// The object types of an interface or a union.
fn members(name: &str) -> &'static [&'static str] {
    static MEMBERS: LazyLock<HashMap<&str, Vec<&str>>> = LazyLock::new(|| {
        let mut members: HashMap<&str, Vec<&str>> = HashMap::new();
        for (name, definition) in &SCHEMA.types {
            match definition {
                ExtendedType::Union(union) => members
                    .entry(name)
                    .or_default()
                    .extend(union.members.iter().map(|member| member.as_str())),
                ExtendedType::Object(object) => {
                    for interface in &object.implements_interfaces {
                        members.entry(interface.as_str()).or_default().push(name);
                    }
                }
                _ => {}
            }
        }
        members
    });
    MEMBERS.get(name).map_or(&[], Vec::as_slice)
}

fn is_scalar(name: &str, value: &Value) -> bool {
    let formatted =
        |format: &str| validate(&json!({"type": "string", "format": format}), value).is_empty();
    match name {
        "Int" => value
            .as_i64()
            .is_some_and(|number| i32::try_from(number).is_ok()),
        "Float" => value.is_number(),
        "Boolean" => value.is_boolean(),
        "DateTime" | "GitTimestamp" => formatted("date-time"),
        "URI" => formatted("uri"),
        "GitObjectID" => value
            .as_str()
            .is_some_and(|id| id.len() == 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit())),
        _ => value.is_string(),
    }
}
