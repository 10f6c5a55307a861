//! The read of a rule or a target, compiled.

use http::Uri;
use serde_json::{Map, Value};
use url::form_urlencoded;

use crate::template::{URL_TOO_LONG, scalar_text};
use crate::{ArgumentError, Arguments, CompileError, Request, RequestTemplate, Rule, Target, Upstream, mcp};

pub struct Lookup {
    template: RequestTemplate,
    query: Option<String>,
}

impl Lookup {
    /// `None` if the rule reads nothing.
    pub fn of_rule(rule: &Rule, upstream: &Upstream) -> Option<Result<Self, CompileError>> {
        let target = Target { get: rule.get.clone()?, call: rule.call.clone(), ..Target::default() };
        Some(Self::of_target(&target, upstream))
    }

    pub fn of_target(target: &Target, upstream: &Upstream) -> Result<Self, CompileError> {
        let template = RequestTemplate::compile(&target.request(), upstream)?;
        Ok(Self { template, query: split_get(&target.get).1.map(String::from) })
    }

    /// The request has no identity on it yet. Two reads have the same URI only if they read the same thing.
    pub fn build(&self, arguments: &Arguments) -> Result<http::Request<String>, ArgumentError> {
        let mut request = self.template.build(arguments)?;
        let of_call = (request.method() == mcp::METHOD).then(|| as_query(request.body())).filter(|it| !it.is_empty());
        if let Some(query) = self.query.as_ref().or(of_call.as_ref()) {
            let uri = format!("{}{}{query}", request.uri(), if request.uri().query().is_some() { '&' } else { '?' });
            *request.uri_mut() = Uri::try_from(uri).map_err(|_| ArgumentError(URL_TOO_LONG.into()))?;
        }
        self.template.vet(request)
    }
}

fn as_query(arguments: &str) -> String {
    let mut arguments: Map<String, Value> = serde_json::from_str(arguments).unwrap_or_default();
    arguments.sort_keys();
    let pairs =
        arguments.iter().map(|(key, value)| (key, scalar_text(value).unwrap_or_else(|| value.to_string().into())));
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}

pub(crate) fn split_get(get: &str) -> (Request, Option<&str>) {
    let (path, query) = get.split_once('?').map_or((get, None), |(path, query)| (path, Some(query)));
    (Request { method: "GET".into(), path: path.into(), ..Request::default() }, query)
}
