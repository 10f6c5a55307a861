//! Request templates. A request is built from its template alone, and a value only ever fills its own placeholder.

mod body;
mod credential;
mod headers;
mod impersonation;
mod multipart;
mod pairs;
mod path;
mod value;

use std::sync::Arc;

use http::header::HeaderName;
use http::{Method, Uri};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};

use self::body::Body;
pub use self::body::Payload;
pub use self::credential::CredentialParameter;
pub(crate) use self::headers::steers_the_request;
use self::pairs::{Pairs, Sink};
use self::path::PathTemplate;
pub(crate) use self::path::{encoded_segments, placeholders, written_placeholders};
use self::value::Parameter;
pub(crate) use self::value::scalar_text;
use crate::error::{Fault, quoted};
use crate::mcp::ServerTool;
use crate::{ArgumentError, Arguments, CompileError, Identity, Impersonation, Request, Upstream};

pub(crate) const METHODS: [&str; 6] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"];

const FORM: &str = "application/x-www-form-urlencoded";
pub(crate) const URL_TOO_LONG: &str = "the arguments make the URL longer than the limit of 64 KiB";

/// All but RFC 3986's unreserved characters.
pub(crate) const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Debug)]
pub struct RequestTemplate {
    method: Method,
    /// The upstream's URL, without a final slash.
    base: String,
    path: PathTemplate,
    query: Pairs,
    headers: Vec<(HeaderName, Parameter)>,
    body: Body,
    call: Option<Arc<ServerTool>>,
    credential: Option<CredentialParameter>,
    /// The arguments whose items commas join in the path or a header.
    lists: Vec<String>,
    impersonation: Option<Impersonation>,
}

/// The faults and the mentions of arguments in a template, each with the keys that lead to it.
#[derive(Default)]
pub(crate) struct Findings {
    at: Vec<String>,
    pub faults: Vec<Fault>,
    pub mentions: Vec<(Vec<String>, Mention)>,
}

pub(crate) enum Mention {
    /// `{name}`
    InPath(String),
    /// `$name`
    AsValue(String),
    /// What follows the `$` of a constant such as `$5`.
    InConstant(String),
    /// The name in a constant such as `{name}` or `${name}`.
    InBraces(String),
}

impl Findings {
    fn under<T>(&mut self, key: impl ToString, work: impl FnOnce(&mut Self) -> T) -> T {
        self.at.push(key.to_string());
        let result = work(self);
        self.at.pop();
        result
    }

    fn fault(&mut self, message: impl Into<String>) {
        self.faults.push(Fault { at: self.at.clone(), message: message.into() });
    }

    fn mention(&mut self, mention: Mention) {
        self.mentions.push((self.at.clone(), mention));
    }

    /// Finds every fault of a request, also when its upstream is not known.
    pub fn of(request: &Request, identity: Option<&Identity>) -> Self {
        let mut findings = Self::default();
        RequestTemplate::assemble(request, "", identity, &mut findings);
        findings
    }

    fn refuse_method_override(&mut self, key: &str) {
        if key.eq_ignore_ascii_case("_method") {
            self.fault(format!("{} overrides the method in many apps; remove it and set `method`", quoted(key)));
        }
    }
}

/// Whether a template may send this header with this text.
pub fn check_constant_header(name: &str, text: &str) -> Result<(), CompileError> {
    let headers = [(name.to_owned(), text.replace('$', "$$").into())].into();
    let request = Request { method: "GET".into(), path: "/".into(), headers, ..Request::default() };
    Findings::of(&request, None).faults.into_iter().next().map_or(Ok(()), |fault| Err(fault.into()))
}

impl RequestTemplate {
    pub fn compile(request: &Request, upstream: &Upstream) -> Result<Self, CompileError> {
        let mut findings = Findings::default();
        let template = Self::assemble(request, upstream.url.as_str(), Some(&upstream.identity), &mut findings);
        findings.faults.into_iter().next().map_or(Ok(template), |fault| Err(fault.into()))
    }

    /// The result is of use only if no fault was found.
    fn assemble(request: &Request, base: &str, identity: Option<&Identity>, findings: &mut Findings) -> Self {
        let method = request.method.parse().unwrap_or_else(|_| {
            findings.under("method", |findings| findings.fault("`method` is not an HTTP method"));
            Method::GET
        });
        let path = findings.under("path", |findings| PathTemplate::compile(&request.path, findings));
        let query = findings.under("query", |findings| Pairs::compile(&request.query, request, findings));
        let headers = findings.under("headers", |findings| headers::compile(request, identity, findings));
        let body = Body::compile(request, findings);
        if let Some(credential) = &request.credential {
            findings.under("credential", |findings| credential.check(request, findings));
        }
        let impersonation = if let Some(Identity::Impersonate(it)) = identity { Some(it.clone()) } else { None };
        if let Some(impersonation) = &impersonation {
            impersonation::check_template(request, impersonation, findings);
        }
        let (call, credential) = (request.call.clone().map(Arc::new), request.credential.clone());
        let (base, lists) = (base.trim_end_matches('/').to_owned(), request.styles.lists.clone());
        Self { method, base, path, query, headers, body, call, credential, lists, impersonation }
    }

    /// The request has an absolute URI and no identity. Its body is empty if there is none to send.
    pub fn build(&self, arguments: &Arguments) -> Result<http::Request<String>, ArgumentError> {
        let mut request = http::Request::new(String::new());
        *request.method_mut() = self.method.clone();
        *request.uri_mut() = self.uri(arguments)?;
        headers::fill(&self.headers, arguments, &self.lists, request.headers_mut())?;
        self.body.fill(arguments, &mut request)?;
        if let Some(tool) = &self.call {
            request.extensions_mut().insert(tool.clone());
        }
        if let Some(credential) = &self.credential {
            request.extensions_mut().insert(credential.clone());
        }
        self.vet(request)
    }

    /// Passes a request unless it names a user to act as.
    pub(crate) fn vet(&self, request: http::Request<String>) -> Result<http::Request<String>, ArgumentError> {
        self.impersonation.iter().try_for_each(|it| impersonation::check_built(&request, it)).map(|()| request)
    }

    /// The method, and the path below the upstream's URL.
    pub fn method_and_path(&self, arguments: &Arguments) -> Result<(&Method, String), ArgumentError> {
        let mut path = String::new();
        self.path.fill(arguments, &self.lists, &mut path).map(|()| (&self.method, path))
    }

    /// The names of the arguments in the path.
    pub fn path_arguments(&self) -> impl Iterator<Item = &str> {
        self.path.arguments()
    }

    fn uri(&self, arguments: &Arguments) -> Result<Uri, ArgumentError> {
        let mut uri = String::with_capacity(self.base.len() + 128);
        uri.push_str(&self.base);
        self.path.fill(arguments, &self.lists, &mut uri)?;
        let query = self.query.write(arguments, Sink::query())?;
        if !query.is_empty() {
            uri.extend(["?", &query]);
        }
        // Every character has been encoded, so only the length can be wrong.
        Uri::try_from(uri).map_err(|_| ArgumentError(URL_TOO_LONG.to_owned()))
    }
}
