//! The importer, judged by what the manifest that it prints accepts and sends.
#![cfg(test)]

mod apps;
mod bodies;
mod caution;
mod files;
mod fixed_headers;
mod fuzz;
mod identity;
mod marks;
mod requests;
mod schemas;
mod secrets;
mod servers;
mod split;
mod targets;
mod update;
mod wildcards;

use serde_json::{Value, json};
use toolgate_import::{ImportError, Imported, Selection, Summary, Target};
use toolgate_manifest::{Arguments, InputSchema, Manifest, RequestTemplate};

fn try_import(document: &str, url: &str, selection: &Selection) -> Result<Imported, ImportError> {
    toolgate_import::import(document, &Target { url: url.parse().unwrap(), workspace: None, upstream: None }, selection)
}

/// A manifest that has passed `check`.
struct Checked {
    text: String,
    value: Value,
    manifest: Manifest,
    summary: Summary,
}

fn v3(rest: &str) -> Checked {
    Checked::of(&format!("openapi: 3.0.3\n{rest}"))
}

impl From<Imported> for Checked {
    fn from(Imported { manifest: text, summary }: Imported) -> Self {
        let manifest = Manifest::parse(&text).unwrap();
        Self { value: serde_saphyr::from_str(&text).unwrap(), text, manifest, summary }
    }
}

impl Checked {
    fn of(document: &str) -> Self {
        try_import(document, "http://app", &Selection::default()).unwrap().into()
    }

    fn names(&self) -> Vec<&str> {
        self.manifest.tools.keys().map(String::as_str).collect()
    }

    fn arguments(&self, tool: &str) -> Vec<&str> {
        let properties = self.value["tools"][tool]["input"]["properties"].as_object();
        properties.into_iter().flat_map(|it| it.keys()).map(String::as_str).collect()
    }

    fn reason(&self, operation: &str) -> &str {
        &self.summary.left_out.iter().find(|(name, _)| name.starts_with(operation)).unwrap().1
    }

    fn request(&self, name: &str, arguments: Value) -> Result<http::Request<String>, String> {
        let (tool, arguments) = (&self.manifest.tools[name], Arguments::parse(&arguments.to_string()).unwrap());
        let schema = InputSchema::compile(&self.manifest.schemas.complete(&tool.input)).unwrap();
        let template = RequestTemplate::compile(
            &tool.route().unwrap().request,
            &self.manifest.upstreams[&tool.route().unwrap().upstream],
        )
        .unwrap();
        schema.check(&arguments).and_then(|()| template.build(&arguments)).map_err(|it| it.to_string())
    }

    /// `METHOD URI BODY`, or why the arguments are refused.
    fn call(&self, name: &str, arguments: Value) -> Result<String, String> {
        let request = self.request(name, arguments)?;
        let target = request.uri().path_and_query().unwrap();
        Ok(format!("{} {target} {}", request.method(), request.body()).trim_end().to_owned())
    }

    fn sends(&self, name: &str, arguments: Value) -> String {
        self.call(name, arguments).unwrap()
    }

    fn identity(&self) -> Value {
        json!(self.value["upstreams"]["app"]["identity"])
    }
}
