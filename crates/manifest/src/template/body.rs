//! The body of a template: JSON, a form, parts, text, a file, or the arguments of an MCP server's tool.

use bytes::Bytes;
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE, HeaderValue};
use serde_json::Value;

use super::multipart::{Parts, in_quotes};
use super::pairs::{Pairs, Sink};
use super::value::{Leaf, ValueTemplate};
use super::{FORM, Findings, headers};
use crate::file::UNKNOWN_TYPE;
use crate::{ArgumentError, Arguments, File, Request};

/// The bytes that are sent for a body with files. A built request carries them as an extension, and its own body only
/// describes them, for cards and `explain`.
#[derive(Clone)]
pub struct Payload(pub Bytes);

#[derive(Debug)]
pub(super) enum Body {
    None,
    Json { template: ValueTemplate, omit_empty: bool },
    Arguments,
    Form(Pairs),
    Multipart(Parts),
    Text(Leaf),
    File(Leaf),
}

impl Body {
    pub fn compile(request: &Request, findings: &mut Findings) -> Self {
        let mut bodies = Vec::new();
        let mut add = |key: &'static str, compile: &dyn Fn(&mut Findings) -> Self| {
            let body = findings.under(key, |findings| {
                let method = &request.method;
                if matches!(method.as_str(), "GET" | "HEAD") {
                    findings.fault(format!("a {method} request cannot have a `{key}`; use `query`, or another method"));
                } else if let Some((other, _)) = bodies.first() {
                    findings.fault(format!("`{key}` and `{other}` cannot be used together; remove one"));
                }
                compile(findings)
            });
            bodies.push((key, body));
        };
        if let Some(body) = &request.body {
            add(if request.call.is_some() { "arguments" } else { "body" }, &|findings| {
                for (key, _) in body.as_object().into_iter().flatten() {
                    findings.under(key, |findings| findings.refuse_method_override(key));
                }
                Self::Json { template: ValueTemplate::compile(body, findings), omit_empty: request.omit_empty_body }
            });
        }
        if let Some(form) = &request.form {
            add("form", &|findings| Self::Form(Pairs::compile(form, request, findings)));
        }
        if let Some(parts) = &request.multipart {
            add("multipart", &|findings| Self::Multipart(Parts::compile(parts, findings)));
        }
        if let Some(text) = &request.text {
            add("text", &|findings| Self::Text(Leaf::compile(&text.as_str().into(), findings)));
        }
        if let Some(file) = &request.file {
            add("file", &|findings| {
                let leaf = Leaf::compile(&file.as_str().into(), findings);
                if matches!(leaf, Leaf::Constant(_)) {
                    findings.fault("`file` must be `$name`, of an argument with `name`, `mediaType` and `base64`");
                }
                Self::File(leaf)
            });
        }
        if request.omit_empty_body && !request.body.as_ref().is_some_and(Value::is_object) {
            let fault = "`omit_empty_body` needs a `body` that is a mapping; remove it";
            findings.under("omit_empty_body", |findings| findings.fault(fault));
        }
        bodies.pop().map_or(if request.call.is_some() { Self::Arguments } else { Self::None }, |(_, body)| body)
    }

    /// Sets the body, and the headers that describe it unless the template has set them.
    pub fn fill(&self, arguments: &Arguments, request: &mut http::Request<String>) -> Result<(), ArgumentError> {
        let json = || HeaderValue::from_static("application/json");
        let (media_type, body) = match self {
            Self::None => return Ok(()),
            Self::Json { template, omit_empty } => match template.to_json(arguments).transpose()? {
                Some(body) if !(*omit_empty && body == "{}") => (json(), body),
                _ => return Ok(()),
            },
            Self::Arguments => (json(), arguments.as_value().to_string()),
            Self::Form(form) => (HeaderValue::from_static(FORM), form.write(arguments, Sink::form())?),
            Self::Multipart(parts) => {
                let written = parts.write(arguments)?;
                request.extensions_mut().insert(Payload(written.bytes.into()));
                (written.media_type, written.description)
            }
            Self::Text(leaf) => {
                let Some(value) = leaf.given(arguments) else { return Ok(()) };
                let text = value.as_str().ok_or_else(|| leaf.refusal("is sent as text, so it must be a string"))?;
                (HeaderValue::from_static("text/plain; charset=utf-8"), text.to_owned())
            }
            Self::File(leaf) => {
                let Some(value) = leaf.given(arguments) else { return Ok(()) };
                let file =
                    File::of(value).ok_or_else(|| leaf.refusal("must be a file: `{ name, mediaType, base64 }`"))?;
                (attach(file, request).map_err(|why| leaf.refusal(why))?, file.to_string())
            }
        };
        request.headers_mut().entry(CONTENT_TYPE).or_insert(media_type);
        *request.body_mut() = body;
        Ok(())
    }
}

/// Returns the type to send it as.
fn attach(file: File<'_>, request: &mut http::Request<String>) -> Result<HeaderValue, &'static str> {
    let mut bytes = Vec::new();
    file.decode_into(&mut bytes)?;
    request.extensions_mut().insert(Payload(bytes.into()));
    // An app reads these types as parameters, which the caller could then choose freely.
    let holds_parameters = headers::is_form(file.media_type) || file.media_type.to_ascii_lowercase().contains("json");
    let media_type = if holds_parameters { UNKNOWN_TYPE } else { file.media_type };
    let header = |text: &str| HeaderValue::from_bytes(text.as_bytes()).or(Err("cannot be named in a header"));
    let disposition = header(&format!("attachment; filename={}", in_quotes(file.name)))?;
    request.headers_mut().entry(CONTENT_DISPOSITION).or_insert(disposition);
    header(media_type)
}
