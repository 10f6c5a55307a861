//! Decides which protocol version a request speaks, and checks that its headers agree with its body.

use std::borrow::Cow;

use base64::{Engine, engine::general_purpose::STANDARD};
use http::{HeaderMap, StatusCode};
use rmcp::model::{ErrorCode, ErrorData, ProtocolVersion};
use serde_json::json;

use super::{
    envelope::{CAPABILITIES_KEY, Envelope, VERSION_KEY},
    failure::Failure,
};

/// Newest first.
pub const SERVED: [ProtocolVersion; 4] = [
    ProtocolVersion::V_2026_07_28,
    ProtocolVersion::V_2025_11_25,
    ProtocolVersion::V_2025_06_18,
    ProtocolVersion::V_2025_03_26,
];

pub const VERSION_HEADER: &str = "mcp-protocol-version";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Era {
    /// Each request describes itself.
    Modern,
    /// The client opens with `initialize`.
    Legacy,
}

impl Era {
    pub fn of_request(headers: &HeaderMap, envelope: &Envelope) -> Result<Self, Failure> {
        let named = header(headers, VERSION_HEADER)?;
        let describes_itself =
            envelope.meta_version.is_some() || named.and_then(Self::of_version) == Some(Self::Modern);
        if describes_itself {
            let version = envelope.meta_version.as_deref().ok_or_else(|| missing_meta(VERSION_KEY))?;
            check_mirror(headers, VERSION_HEADER, version, true)?;
        }
        let era = match named {
            // `initialize` settles the version in its body.
            Some(version) if describes_itself || envelope.method != "initialize" => {
                Self::of_version(version).ok_or_else(|| unsupported(version))?
            }
            _ => Self::Legacy,
        };
        if describes_itself && !envelope.has_capabilities {
            return Err(missing_meta(CAPABILITIES_KEY));
        }
        // A legacy request need not have these headers, but a proxy may have routed by them if it does.
        check_mirror(headers, "mcp-method", &envelope.method, describes_itself)?;
        if let ("tools/call", Some(name)) = (envelope.method.as_str(), &envelope.name) {
            check_mirror(headers, "mcp-name", name, describes_itself)?;
        }
        if let Some(id) = envelope.task_id.as_ref().filter(|_| envelope.method.starts_with("tasks/")) {
            check_mirror(headers, "mcp-name", id, describes_itself)?;
        }
        Ok(era)
    }

    fn of_version(version: &str) -> Option<Self> {
        let served = SERVED.into_iter().find(|served| served.as_str() == version)?;
        Some(if served == ProtocolVersion::V_2026_07_28 { Self::Modern } else { Self::Legacy })
    }
}

/// The version with which to answer `initialize`.
pub fn negotiate(wanted: Option<&str>) -> ProtocolVersion {
    let wanted = wanted.filter(|wanted| Era::of_version(wanted) == Some(Era::Legacy));
    SERVED.into_iter().find(|served| Some(served.as_str()) == wanted).unwrap_or(ProtocolVersion::V_2025_11_25)
}

fn header<'h>(headers: &'h HeaderMap, name: &'static str) -> Result<Option<&'h str>, Failure> {
    let mut values = headers.get_all(name).iter();
    match (values.next().map(|value| value.to_str()), values.next()) {
        (None, _) => Ok(None),
        (Some(Ok(value)), None) => Ok(Some(value)),
        _ => Err(mismatch(name, "must be given once, in printable ASCII")),
    }
}

fn check_mirror(headers: &HeaderMap, name: &'static str, in_body: &str, required: bool) -> Result<(), Failure> {
    let Some(value) = header(headers, name)? else {
        return if required { Err(mismatch(name, "is missing")) } else { Ok(()) };
    };
    // Only a name may hold characters that a header cannot carry.
    let encoded = value.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?="));
    let value = match encoded.filter(|_| name == "mcp-name") {
        Some(encoded) => Cow::Owned(STANDARD.decode(encoded).map_err(|_| mismatch(name, "is not valid base64"))?),
        None => Cow::Borrowed(value.as_bytes()),
    };
    if value == in_body.as_bytes() { Ok(()) } else { Err(mismatch(name, "differs from the request's body")) }
}

fn mismatch(name: &str, fault: &str) -> Failure {
    Failure::bad_request(ErrorCode::HEADER_MISMATCH, format!("the header `{name}` {fault}"))
}

fn missing_meta(key: &str) -> Failure {
    Failure::bad_request(ErrorCode::INVALID_PARAMS, format!("`params._meta` needs `{key}`"))
}

fn unsupported(requested: &str) -> Failure {
    let message = format!("protocol version {requested:.32} is not served; use one of those in `data.supported`");
    let data = json!({ "supported": SERVED, "requested": requested });
    Failure::new(StatusCode::BAD_REQUEST, ErrorData::new(ErrorCode::UNSUPPORTED_PROTOCOL_VERSION, message, Some(data)))
}
