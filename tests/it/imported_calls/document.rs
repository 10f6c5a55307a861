//! What a Swagger 2.0 or OpenAPI 3 document says of an operation. It shares no code with the importer.

use std::collections::BTreeMap;

use serde_json::Value;

use super::sample::list;

const METHODS: [&str; 8] = ["get", "put", "post", "delete", "patch", "head", "options", "trace"];

pub struct Document(Value);

pub struct Body<'a> {
    pub media_type: &'a str,
    pub schema: &'a Value,
}

pub fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|_| {
        let budget = serde_saphyr::budget! { max_nodes: 10_000_000, max_events: 20_000_000 };
        let options = serde_saphyr::options! { budget: budget, strict_booleans: true };
        serde_saphyr::from_str_with_options(text, options).unwrap()
    })
}

impl Document {
    pub fn read(file: &str) -> Self {
        Self(parse(&std::fs::read_to_string(file).unwrap()))
    }

    /// Each as `METHOD /path`.
    pub fn operations(&self) -> impl Iterator<Item = String> {
        self.0["paths"].as_object().unwrap().iter().flat_map(|(path, item)| {
            let methods = METHODS.iter().filter(|method| item.get(method).is_some());
            methods.map(move |method| format!("{} {path}", method.to_uppercase()))
        })
    }

    /// What comes before each operation's own path.
    pub fn base_path(&self) -> &str {
        let server = self.0["servers"][0]["url"].as_str().unwrap_or_default();
        let path = server.split_once("://").map_or(server, |(_, rest)| rest.find('/').map_or("", |at| &rest[at..]));
        self.0["basePath"].as_str().unwrap_or(path).trim_end_matches('/')
    }

    /// The path item, and the operation in it.
    fn levels(&self, operation: &str) -> [&Value; 2] {
        let (method, path) = operation.split_once(' ').unwrap();
        [&self.0["paths"][path], &self.0["paths"][path][method.to_lowercase()]]
    }

    pub fn resolve<'a>(&'a self, value: &'a Value) -> &'a Value {
        let Some(to) = value["$ref"].as_str() else { return value };
        let pointer = percent_encoding::percent_decode_str(&to[1..]).decode_utf8_lossy();
        // One real document refers to a schema that it lacks.
        self.resolve(self.0.pointer(&pointer).unwrap_or(&Value::Null))
    }

    /// By name, for a `location` such as `query`.
    pub fn parameters(&self, operation: &str, location: &str) -> BTreeMap<&str, &Value> {
        let all = self.levels(operation).into_iter().flat_map(|level| list(&level["parameters"]));
        let here = all.map(|parameter| self.resolve(parameter)).filter(|parameter| parameter["in"] == location);
        here.map(|parameter| (parameter["name"].as_str().unwrap(), parameter)).collect()
    }

    /// One for each media type that the operation takes.
    pub fn bodies(&self, operation: &str) -> Vec<Body<'_>> {
        let [_, own] = self.levels(operation);
        if let Some(parameter) = self.parameters(operation, "body").into_values().next() {
            let types = list(own.get("consumes").unwrap_or(&self.0["consumes"])).iter().filter_map(Value::as_str);
            let types = types.clone().chain(types.count().eq(&0).then_some("*/*"));
            return types.map(|media_type| Body { media_type, schema: &parameter["schema"] }).collect();
        }
        let content = self.resolve(&own["requestBody"])["content"].as_object().into_iter().flatten();
        content.map(|(media_type, about)| Body { media_type, schema: &about["schema"] }).collect()
    }

    /// The different schemas of its successful answers.
    pub fn answers(&self, operation: &str) -> Vec<&Value> {
        let [_, own] = self.levels(operation);
        let responses = own["responses"].as_object().into_iter().flatten();
        let successes = responses.filter(|(status, _)| status.starts_with('2') || *status == "default");
        let contents = successes.map(|(_, response)| self.resolve(response)).flat_map(|response| {
            response["content"].as_object().into_iter().flat_map(|it| it.values()).chain([response])
        });
        let mut schemas: Vec<_> = contents.filter_map(|content| content.get("schema")).collect();
        schemas.dedup();
        schemas
    }

    pub fn requires_body(&self, operation: &str) -> bool {
        let [_, own] = self.levels(operation);
        let mut bodies = self.parameters(operation, "body").into_values().chain([self.resolve(&own["requestBody"])]);
        bodies.any(|body| body["required"] == true)
    }

    /// Whether the document says that this parameter carries a credential.
    pub fn is_credential(&self, name: &str) -> bool {
        let schemes = self.0.get("securityDefinitions").unwrap_or(&self.0["components"]["securitySchemes"]);
        schemes.as_object().into_iter().flatten().any(|(_, scheme)| scheme["name"] == name)
    }

    /// The members that a client may write, through `allOf`.
    pub fn members<'a>(&'a self, schema: &'a Value) -> BTreeMap<&'a str, &'a Value> {
        let schema = self.resolve(schema);
        let own = schema["properties"].as_object().into_iter().flatten().map(|(name, inner)| (name.as_str(), inner));
        let inherited = list(&schema["allOf"]).iter().flat_map(|part| self.members(part));
        inherited.chain(own).filter(|(_, inner)| !self.is_read_only(inner)).collect()
    }

    fn is_read_only(&self, schema: &Value) -> bool {
        schema["readOnly"] == true || self.resolve(schema)["readOnly"] == true
    }

    /// Checks types, choices and members: enough to show that the tool's schema is still the document's.
    pub fn check(&self, schema: &Value, value: &Value) -> Result<(), String> {
        let schema = self.resolve(schema);
        let has_type = |name: &Value| match name.as_str().unwrap_or_default() {
            "string" => value.is_string() || schema["format"] == "int-or-string",
            "integer" => value.is_i64(),
            "number" => value.is_number(),
            "boolean" => value.is_boolean(),
            "array" => value.is_array(),
            "object" => value.is_object(),
            _ => value.is_null(),
        };
        let is_missing = |name: &Value| {
            let name = name.as_str().unwrap();
            value.is_object() && value.get(name).is_none() && !self.is_read_only(&schema["properties"][name])
        };
        let branches = list(schema.get("oneOf").unwrap_or(&schema["anyOf"]));
        if schema.get("type").is_some_and(|types| !list(types).iter().chain([types]).any(has_type))
            || schema.get("enum").is_some_and(|choices| !list(choices).contains(value))
            || list(&schema["required"]).iter().any(is_missing)
            || !(branches.is_empty() || branches.iter().any(|branch| self.check(branch, value).is_ok()))
        {
            return Err(format!("{value} does not fit {schema}"));
        }
        for (name, inner) in value.as_object().into_iter().flatten() {
            if self.is_read_only(&schema["properties"][name]) {
                return Err(format!("the read-only {name} is sent"));
            }
            self.check(&schema["properties"][name], inner)?;
        }
        list(value).iter().try_for_each(|item| self.check(&schema["items"], item))?;
        list(&schema["allOf"]).iter().try_for_each(|part| self.check(part, value))
    }
}
