//! Turns a document and its variables into one tree of fields, and applies the limits that GitHub
//! applies before it runs anything.

use graphql_parser::query::{
    self as ast, Definition, OperationDefinition, Selection, TypeCondition,
};
use serde_json::{Map, Value, json};

use super::node::Failure;

const MOST_NODES: u64 = 500_000;
/// Also ends a fragment that spreads itself.
const DEEPEST: usize = 64;

type Selections<'a> = ast::SelectionSet<'a, &'a str>;

pub struct Field {
    pub name: String,
    /// The alias, or else the name.
    pub key: String,
    pub args: Value,
    /// The types of the fragments around it, all of which an object must have.
    pub only_on: Vec<String>,
    pub children: Vec<Field>,
}

pub struct Operation {
    pub is_mutation: bool,
    pub fields: Vec<Field>,
    /// What it costs of the hourly budget.
    pub points: u64,
}

fn malformed(message: impl Into<String>) -> Failure {
    Failure::fatal(None, message)
}

impl Operation {
    pub fn read(
        text: &str,
        wanted: Option<&str>,
        mut variables: Map<String, Value>,
    ) -> Result<Self, Failure> {
        let document =
            ast::parse_query::<&str>(text).map_err(|error| malformed(error.to_string()))?;
        let (mut operations, mut fragments) = (Vec::new(), Vec::new());
        for definition in document.definitions {
            match definition {
                Definition::Fragment(fragment) => fragments.push(fragment),
                Definition::Operation(OperationDefinition::SelectionSet(set)) => {
                    operations.push((None, false, Vec::new(), set))
                }
                Definition::Operation(OperationDefinition::Query(it)) => {
                    operations.push((it.name, false, it.variable_definitions, it.selection_set))
                }
                Definition::Operation(OperationDefinition::Mutation(it)) => {
                    operations.push((it.name, true, it.variable_definitions, it.selection_set))
                }
                Definition::Operation(OperationDefinition::Subscription(_)) => {
                    return Err(malformed("Schema is not configured for subscriptions"));
                }
            }
        }
        operations.retain(|(name, ..)| wanted.is_none() || *name == wanted);
        let [(_, is_mutation, declared, selections)] = &operations[..] else {
            return Err(malformed("The request must name exactly one operation"));
        };
        let mut reader = Reader {
            fragments,
            variables: Map::new(),
        };
        for variable in declared {
            let default = variable
                .default_value
                .as_ref()
                .map(|value| reader.value(value))
                .transpose()?;
            let value = variables
                .remove(variable.name)
                .or(default)
                .unwrap_or_default();
            if value.is_null() && matches!(variable.var_type, ast::Type::NonNullType(_)) {
                return Err(malformed(format!(
                    "Variable ${} of type {} was provided invalid value",
                    variable.name, variable.var_type
                )));
            }
            reader.variables.insert(variable.name.to_owned(), value);
        }
        let fields = reader.fields(selections, &[], 0)?;
        let mut size = Size::default();
        size.add(&fields, 1)?;
        Ok(Self {
            is_mutation: *is_mutation,
            fields,
            points: ((size.fetches + 50) / 100).max(1),
        })
    }
}

struct Reader<'a> {
    fragments: Vec<ast::FragmentDefinition<'a, &'a str>>,
    variables: Map<String, Value>,
}

impl<'a> Reader<'a> {
    fn value(&self, value: &ast::Value<'a, &'a str>) -> Result<Value, Failure> {
        Ok(match value {
            ast::Value::Variable(name) => {
                self.variables.get(*name).cloned().ok_or_else(|| {
                    malformed(format!("Variable ${name} is used but not declared"))
                })?
            }
            ast::Value::Int(number) => json!(number.as_i64()),
            ast::Value::Float(number) => json!(number),
            ast::Value::String(text) => json!(text),
            ast::Value::Boolean(flag) => json!(flag),
            ast::Value::Null => Value::Null,
            ast::Value::Enum(name) => json!(name),
            ast::Value::List(items) => items
                .iter()
                .map(|item| self.value(item))
                .collect::<Result<_, _>>()?,
            ast::Value::Object(fields) => {
                self.object(fields.iter().map(|(name, value)| (*name, value)))?
            }
        })
    }

    fn object<'v>(
        &self,
        pairs: impl Iterator<Item = (&'a str, &'v ast::Value<'a, &'a str>)>,
    ) -> Result<Value, Failure>
    where
        'a: 'v,
    {
        pairs
            .map(|(name, value)| Ok((name, self.value(value)?)))
            .collect()
    }

    fn is_left_out(&self, directives: &[ast::Directive<'a, &'a str>]) -> Result<bool, Failure> {
        for directive in directives {
            let args = self.object(
                directive
                    .arguments
                    .iter()
                    .map(|(name, value)| (*name, value)),
            )?;
            if matches!(
                (directive.name, args["if"].as_bool()),
                ("skip", Some(true)) | ("include", Some(false))
            ) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn fields(
        &self,
        selections: &Selections<'a>,
        only_on: &[String],
        depth: usize,
    ) -> Result<Vec<Field>, Failure> {
        if depth > DEEPEST {
            return Err(malformed(
                "The query is nested too deeply, or a fragment spreads itself",
            ));
        }
        let mut fields = Vec::new();
        for selection in &selections.items {
            let (condition, inner) = match selection {
                Selection::Field(ast::Field { directives, .. })
                | Selection::InlineFragment(ast::InlineFragment { directives, .. })
                | Selection::FragmentSpread(ast::FragmentSpread { directives, .. })
                    if self.is_left_out(directives)? =>
                {
                    continue;
                }
                Selection::Field(field) => {
                    fields.push(Field {
                        name: field.name.to_owned(),
                        key: field.alias.unwrap_or(field.name).to_owned(),
                        args: self
                            .object(field.arguments.iter().map(|(name, value)| (*name, value)))?,
                        only_on: only_on.to_vec(),
                        children: self.fields(&field.selection_set, &[], depth + 1)?,
                    });
                    continue;
                }
                Selection::InlineFragment(fragment) => {
                    (fragment.type_condition.as_ref(), &fragment.selection_set)
                }
                Selection::FragmentSpread(spread) => {
                    let found = self
                        .fragments
                        .iter()
                        .find(|fragment| fragment.name == spread.fragment_name);
                    let fragment = found.ok_or_else(|| {
                        malformed(format!(
                            "Fragment {} was used, but not defined",
                            spread.fragment_name
                        ))
                    })?;
                    (Some(&fragment.type_condition), &fragment.selection_set)
                }
            };
            let mut only_on = only_on.to_vec();
            only_on.extend(condition.map(|TypeCondition::On(name)| (*name).to_owned()));
            fields.extend(self.fields(inner, &only_on, depth + 1)?);
        }
        Ok(fields)
    }
}

/// GitHub's measure of a query, which supposes that every connection is full.
#[derive(Default)]
struct Size {
    nodes: u64,
    fetches: u64,
}

impl Size {
    fn add(&mut self, fields: &[Field], parents: u64) -> Result<(), Failure> {
        for field in fields {
            let page = field.page_size()?;
            if let Some(page) = page {
                self.fetches += parents;
                self.nodes += parents * page;
            }
            if self.nodes > MOST_NODES {
                let message = format!(
                    "By the time this query traverses to the {} connection, it is requesting up to {} possible nodes which exceeds the maximum limit of 500,000.",
                    field.name, self.nodes
                );
                return Err(Failure::fatal(Some("MAX_NODE_LIMIT_EXCEEDED"), message));
            }
            self.add(&field.children, parents * page.unwrap_or(1))?;
        }
        Ok(())
    }
}

impl Field {
    /// `first` or `last`, if this is a connection.
    fn page_size(&self) -> Result<Option<u64>, Failure> {
        let name = &self.name;
        let lists = self
            .children
            .iter()
            .any(|child| ["nodes", "edges"].contains(&child.name.as_str()));
        match (&self.args["first"], &self.args["last"]) {
            (Value::Null, Value::Null) if lists => Err(Failure::fatal(
                Some("MISSING_PAGINATION_BOUNDARIES"),
                format!(
                    "You must provide a `first` or `last` value to properly paginate the `{name}` connection."
                ),
            )),
            (Value::Null, Value::Null) => Ok(None),
            (size, Value::Null) | (Value::Null, size) => match size.as_u64() {
                Some(size @ 1..=100) => Ok(Some(size)),
                _ => Err(Failure::fatal(
                    Some("EXCESSIVE_PAGINATION"),
                    format!(
                        "Requesting {size} records on the `{name}` connection is outside the limit of 1 to 100."
                    ),
                )),
            },
            _ => Err(malformed(format!(
                "Passing both `first` and `last` to paginate the `{name}` connection is not supported."
            ))),
        }
    }

    pub fn text(&self, arg: &str) -> Option<&str> {
        self.args[arg].as_str()
    }

    /// Whether the filter `arg`, a value or a list of them, is absent or holds `value`.
    pub fn admits(&self, arg: &str, value: &str) -> bool {
        match &self.args[arg] {
            Value::Null => true,
            Value::Array(wanted) => wanted.iter().any(|wanted| wanted == value),
            wanted => wanted == value,
        }
    }
}
