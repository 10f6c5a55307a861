//! An app and its routes. A route's template is compiled at first use, once per manifest.

use std::sync::{Arc, OnceLock};

use http::{HeaderValue, Uri, header::CONTENT_TYPE};
use indexmap::IndexMap;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value, json};
use toolgate_manifest::{self as manifest, Arguments, Condition, RequestTemplate, Undecided, mcp};
use toolgate_secrets::{Context, HIDDEN, Redactor, is_secret_name};

use crate::{refusal::Refusal, text::cut_short};

const MOST_PATH_CHARACTERS: usize = 1000;

pub struct Upstream {
    pub name: String,
    pub origin: String,
    /// What each user's stored credential is bound to, if it takes one.
    pub binding: Option<String>,
    pub settings: manifest::Upstream,
}

impl Upstream {
    /// A request's path as the manifest's author sees it, without the path of this upstream's URL.
    pub fn below<'p>(&self, path: &'p str) -> &'p str {
        path.strip_prefix(self.settings.url.path().trim_end_matches('/')).unwrap_or(path)
    }
}

pub struct Route {
    pub upstream: Arc<Upstream>,
    pub result: manifest::ResultShape,
    pub(super) request: manifest::Request,
    template: OnceLock<Result<RequestTemplate, String>>,
    failed_when: OnceLock<Option<Box<Condition>>>,
}

impl Route {
    pub(super) fn new(upstream: Arc<Upstream>, request: manifest::Request, mut result: manifest::ResultShape) -> Self {
        result.mask.extend(&upstream.settings.mask);
        result.mask.sort();
        result.mask.dedup();
        Self { upstream, result, request, template: OnceLock::new(), failed_when: OnceLock::new() }
    }

    /// The condition under which a 2xx answer is a failure, if the manifest gives one.
    pub fn failed_when(&self) -> Option<Result<&Condition, Undecided>> {
        let source = self.result.failed_when.as_ref()?;
        let condition = self.failed_when.get_or_init(|| Condition::compile(source).ok().map(Box::new));
        Some(condition.as_deref().ok_or(Undecided::Unfit))
    }

    pub fn is_untrusted(&self) -> bool {
        self.result.is_untrusted(Some(&self.upstream.settings))
    }

    /// Equal while the route reads the same thing and vouches for the same fields. `None` if it vouches for none.
    pub fn voucher(&self) -> Option<String> {
        let Self { upstream, request, result, .. } = self;
        let marks = || json!([upstream.settings.url, request, result.vouches, self.is_untrusted()]);
        (!result.vouches.is_empty()).then(|| marks().to_string())
    }

    /// What it calls, on an MCP upstream.
    pub fn server_tool(&self) -> Option<&mcp::ServerTool> {
        self.request.call.as_ref()
    }

    /// The query's template, as the manifest spells it.
    pub fn query(&self) -> &IndexMap<String, Value> {
        &self.request.query
    }

    /// Whether the path is that of one object, which a later change can undo, and not of a list or a shared endpoint.
    pub fn names_object(&self) -> bool {
        names_object(&self.request)
    }

    /// The address of the object that these arguments name, if the path is that of one.
    pub(crate) fn object(&self, arguments: &Arguments) -> Option<Uri> {
        self.names_object().then(|| self.build(arguments).ok()).flatten().map(|request| request.into_parts().0.uri)
    }

    /// The request for these arguments, with no identity on it yet.
    pub(crate) fn build(&self, arguments: &Arguments) -> Result<http::Request<String>, Refusal> {
        self.template()?.build(arguments).map_err(Refusal::invalid)
    }

    fn template(&self) -> Result<&RequestTemplate, Refusal> {
        let compile = || RequestTemplate::compile(&self.request, &self.upstream.settings).map_err(|e| e.to_string());
        self.template.get_or_init(compile).as_ref().map_err(Refusal::broken_catalog)
    }

    /// Such as `DELETE /repos/acme/api`. Each argument that is or holds a secret, or masked data, is hidden whole.
    pub fn method_and_path(&self, arguments: &Arguments) -> Option<String> {
        if let Some(tool) = self.server_tool() {
            return Some(format!("{} /{}/{}", mcp::METHOD, self.upstream.name, tool.name));
        }
        let (template, redactor) = (self.template().ok()?, Redactor::new([], &self.result.mask));
        let mut shown = arguments.clone();
        for name in template.path_arguments() {
            let holds_secret = |text: &str| redactor.hide(text, Context::Any).is_some();
            let is_secret = is_secret_name(name)
                || self.result.hide.iter().any(|path| path.eq_ignore_ascii_case(name))
                || match arguments.get(name)? {
                    Value::String(text) => holds_secret(text),
                    list => list.is_array() && holds_secret(&list.to_string()),
                };
            if is_secret {
                shown.insert(name, HIDDEN.into());
            }
        }
        let (method, mut path) = template.method_and_path(&shown).ok()?;
        if path.contains('%') {
            path = path.replace(&utf8_percent_encode(HIDDEN, NON_ALPHANUMERIC).to_string(), HIDDEN);
        }
        Some(format!("{method} {}", cut_short(&path, MOST_PATH_CHARACTERS)))
    }

    /// The same request with `confirm` in its JSON body, for a route that has a dry run.
    pub(crate) fn build_with_confirm(
        &self,
        arguments: &Arguments,
        confirm: bool,
    ) -> Result<http::Request<String>, Refusal> {
        let mut request = self.build(arguments)?;
        let mut body: Map<_, _> = match request.body().as_str() {
            "" => Map::new(),
            body => {
                serde_json::from_str(body).map_err(|_| Refusal::invalid("this tool's body must be a JSON object"))?
            }
        };
        body.insert("confirm".into(), confirm.into());
        *request.body_mut() = Value::Object(body).to_string();
        request.headers_mut().entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
        Ok(request)
    }
}

fn names_object(manifest::Request { method, path, query, .. }: &manifest::Request) -> bool {
    let last = path.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    let is_plural = last.ends_with('s') && !last.ends_with("ss") && !last.ends_with("us");
    match (method.as_str(), path.contains('{')) {
        (mcp::METHOD, _) => false,
        // `POST /issues/{id}/comments` adds to a list, whereas `POST /issues/{id}/status` sets something.
        ("POST", has_argument) => has_argument && !is_plural,
        // In `DELETE /pages?id=7` it is the query that names the object.
        (_, has_argument) => has_argument || query.is_empty(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_or_a_shared_endpoint_is_no_object() {
        for (line, expected) in [
            ("PATCH /repos/{owner}/{repo}", true),
            ("PUT /repos/{owner}/{repo}/topics", true),
            ("POST /posts/{id}", true),
            ("POST /posts/{id}/status", true),
            ("POST /posts/{id}/access/", true),
            ("PUT /settings", true),
            ("POST /payments", false),
            ("POST /graphql", false),
            ("POST /accounts/{id}/payments/", false),
            ("DELETE /pages id", false),
        ] {
            let mut words = line.split(' ').map(String::from);
            let (method, path) = (words.next().unwrap(), words.next().unwrap());
            let query = words.map(|name| (name, Value::from("$id"))).collect();
            assert_eq!(
                names_object(&manifest::Request { method, path, query, ..Default::default() }),
                expected,
                "{line}"
            );
        }
    }
}
