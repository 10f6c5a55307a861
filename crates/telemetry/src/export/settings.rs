//! Reads the standard `OTEL_` variables that say whether, where and how spans are exported.
//!
//! The OTLP library ignores a value that it cannot use. Here such a value is an error, which names the variable and
//! never quotes the value, as a URL or a header may hold a secret.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use http::{
    HeaderMap, HeaderName, HeaderValue, Uri,
    uri::{Builder, Scheme},
};
use opentelemetry_otlp::{OTEL_EXPORTER_OTLP_ENDPOINT, OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT, Protocol};
use percent_encoding::percent_decode_str;

/// A variable that is set.
pub(super) struct Variable {
    pub(super) name: String,
    pub(super) value: String,
}

pub(super) struct Settings {
    pub(super) protocol: Protocol,
    /// For HTTP, it includes the path to which spans are posted.
    pub(super) endpoint: Uri,
    pub(super) headers: HeaderMap,
    pub(super) timeout: Duration,
    /// `None` for an `http://` endpoint.
    pub(super) tls: Option<TlsFiles>,
}

/// The variables that name PEM files.
pub(super) struct TlsFiles {
    /// Without it, the system's CAs are trusted.
    pub(super) ca: Option<Variable>,
    pub(super) client_certificate_and_key: Option<(Variable, Variable)>,
}

impl Settings {
    /// Returns `None` if spans are not to be exported. `lookup` returns a variable's value.
    pub(super) fn read(lookup: impl Fn(&str) -> Option<String>) -> Result<Option<Self>> {
        let keyword = |name| lookup(name).map(|value| value.trim().to_ascii_lowercase());
        // The variable for traces takes precedence over the one for all signals.
        let otlp = |suffix: &str| {
            let names = [format!("OTEL_EXPORTER_OTLP_TRACES_{suffix}"), format!("OTEL_EXPORTER_OTLP_{suffix}")];
            names.into_iter().find_map(|name| Some(Variable { value: lookup(&name)?, name }))
        };
        match keyword("OTEL_SDK_DISABLED").as_deref() {
            Some("true") => return Ok(None),
            Some("false") | None => {}
            Some(_) => bail!("OTEL_SDK_DISABLED must be `true` or `false`"),
        }
        match keyword("OTEL_TRACES_EXPORTER").as_deref() {
            Some("none") => return Ok(None),
            None if otlp("ENDPOINT").is_none() => return Ok(None),
            Some("otlp") | None => {}
            Some(_) => bail!("OTEL_TRACES_EXPORTER must be `otlp` or `none`; toolgate has no other exporter"),
        }
        check_sampler(lookup("OTEL_TRACES_SAMPLER"), lookup("OTEL_TRACES_SAMPLER_ARG"))?;
        let protocol = otlp("PROTOCOL").map_or(Ok(Protocol::Grpc), protocol)?;
        let endpoint = endpoint(otlp("ENDPOINT"), protocol)?;
        Ok(Some(Self {
            protocol,
            headers: otlp("HEADERS").map(headers).transpose()?.unwrap_or_default(),
            timeout: otlp("TIMEOUT").map_or(Ok(OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT), timeout)?,
            tls: tls_files(&endpoint, ["CERTIFICATE", "CLIENT_CERTIFICATE", "CLIENT_KEY"].map(otlp))?,
            endpoint,
        }))
    }
}

/// The SDK reads these two itself, and would keep every trace if it could not use one.
fn check_sampler(name: Option<String>, ratio: Option<String>) -> Result<()> {
    let Some(name) = name else { return Ok(()) };
    match name.strip_prefix("parentbased_").unwrap_or(&name) {
        "always_on" | "always_off" => Ok(()),
        "traceidratio" if ratio.is_none_or(|ratio| ratio.parse().is_ok_and(|n: f64| (0.0..=1.0).contains(&n))) => {
            Ok(())
        }
        "traceidratio" => bail!("OTEL_TRACES_SAMPLER_ARG must be a number from 0 to 1, such as 0.05"),
        _ => bail!(
            "OTEL_TRACES_SAMPLER must be `always_on`, `always_off` or `traceidratio`, or one after `parentbased_`"
        ),
    }
}

fn protocol(Variable { name, value }: Variable) -> Result<Protocol> {
    match value.trim().to_ascii_lowercase().as_str() {
        "grpc" => Ok(Protocol::Grpc),
        "http/protobuf" => Ok(Protocol::HttpBinary),
        "http/json" => Ok(Protocol::HttpJson),
        _ => bail!("{name} must be `grpc`, `http/protobuf` or `http/json`"),
    }
}

fn endpoint(variable: Option<Variable>, protocol: Protocol) -> Result<Uri> {
    let is_grpc = protocol == Protocol::Grpc;
    let default = if is_grpc { "http://localhost:4317" } else { "http://localhost:4318" };
    let Variable { name, value } =
        variable.unwrap_or_else(|| Variable { name: OTEL_EXPORTER_OTLP_ENDPOINT.into(), value: default.into() });
    let is_usable = |url: &Uri| matches!(url.scheme_str(), Some("http" | "https")) && url.host() != Some("");
    let url = value.parse().ok().filter(is_usable);
    let url = url.with_context(|| format!("{name} must be an http:// or https:// URL, such as {default}"))?;
    // The endpoint for traces is used as it is, while the one for all signals is a base URL for HTTP.
    if is_grpc || name != OTEL_EXPORTER_OTLP_ENDPOINT {
        return Ok(url);
    }
    let query = url.query().map(|query| format!("?{query}")).unwrap_or_default();
    let path = format!("{}/v1/traces{query}", url.path().trim_end_matches('/'));
    Ok(Builder::from(url).path_and_query(path).build()?)
}

fn headers(Variable { name, value }: Variable) -> Result<HeaderMap> {
    let header = |pair: &str| {
        let (name, value) = pair.split_once('=')?;
        let mut value = HeaderValue::from_bytes(&Vec::from_iter(percent_decode_str(value.trim()))).ok()?;
        value.set_sensitive(true);
        Some((HeaderName::try_from(name.trim()).ok()?, value))
    };
    let headers: Option<_> = value.split(',').filter(|pair| !pair.trim().is_empty()).map(header).collect();
    headers
        .with_context(|| format!("{name} must be a list such as `api-key=KEY,team=web`, with values percent-encoded"))
}

/// Zero, which the standard reads as no limit, is refused: one silent connection would then end all export.
fn timeout(Variable { name, value }: Variable) -> Result<Duration> {
    let milliseconds = value.trim().parse::<u32>().ok().filter(|milliseconds| *milliseconds > 0);
    let milliseconds = milliseconds.with_context(|| format!("{name} must be a number of milliseconds above zero"))?;
    Ok(Duration::from_millis(milliseconds.into()))
}

fn tls_files(endpoint: &Uri, [ca, certificate, key]: [Option<Variable>; 3]) -> Result<Option<TlsFiles>> {
    if endpoint.scheme() != Some(&Scheme::HTTPS) {
        return match ca.or(certificate).or(key) {
            Some(Variable { name, .. }) => bail!("{name} is set, but the collector's endpoint is not an https:// URL"),
            None => Ok(None),
        };
    }
    let client_certificate_and_key = match (certificate, key) {
        (Some(Variable { name, .. }), None) => bail!("{name} needs OTEL_EXPORTER_OTLP_CLIENT_KEY"),
        (None, Some(Variable { name, .. })) => bail!("{name} needs OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE"),
        (certificate, key) => certificate.zip(key),
    };
    Ok(Some(TlsFiles { ca, client_certificate_and_key }))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `line` holds `NAME=VALUE` pairs, in whose names `_` at the start stands for `OTEL_EXPORTER_OTLP_`.
    fn read(line: &str) -> Result<Option<Settings>> {
        Settings::read(|wanted| {
            let wanted = wanted.trim_start_matches("OTEL_EXPORTER_OTLP");
            line.split(' ').find_map(|pair| Some(pair.strip_prefix(wanted)?.strip_prefix('=')?.to_owned()))
        })
    }

    // Reading settings opens no connection.
    #[test]
    fn the_endpoint_follows_the_standards_precedence_and_paths() {
        for (line, expected) in [
            ("", None),
            ("_PROTOCOL=grpc", None),
            ("OTEL_SDK_DISABLED=TRUE _ENDPOINT=wrong OTEL_TRACES_EXPORTER=zipkin", None),
            ("OTEL_TRACES_EXPORTER=none _ENDPOINT=wrong", None),
            ("OTEL_TRACES_EXPORTER=otlp", Some("http://localhost:4317/")),
            ("OTEL_TRACES_EXPORTER=otlp _PROTOCOL=http/json", Some("http://localhost:4318/v1/traces")),
            ("OTEL_SDK_DISABLED=false _ENDPOINT=https://a.invalid", Some("https://a.invalid/")),
            ("_PROTOCOL=http/protobuf _ENDPOINT=http://a.invalid/otlp/", Some("http://a.invalid/otlp/v1/traces")),
            ("_PROTOCOL=http/protobuf _ENDPOINT=http://a.invalid?b=c", Some("http://a.invalid/v1/traces?b=c")),
            ("_PROTOCOL=http/json _ENDPOINT=wrong _TRACES_ENDPOINT=http://b.invalid", Some("http://b.invalid/")),
        ] {
            let endpoint = read(line).unwrap().map(|settings| settings.endpoint.to_string());
            assert_eq!(endpoint.as_deref(), expected, "{line}");
        }
    }

    #[test]
    fn the_sdks_samplers_are_accepted() {
        for sampler in ["always_off", "parentbased_always_on", "traceidratio", "parentbased_traceidratio"] {
            let line = format!("OTEL_TRACES_SAMPLER={sampler} OTEL_TRACES_SAMPLER_ARG=0.05 _ENDPOINT=http://a.invalid");
            assert!(read(&line).unwrap().is_some(), "{sampler}");
        }
    }

    #[test]
    fn an_unusable_value_is_refused_by_its_variables_name_and_is_not_quoted() {
        for (line, words) in [
            ("OTEL_SDK_DISABLED=planted", "OTEL_SDK_DISABLED must"),
            ("OTEL_TRACES_EXPORTER=otlp,planted", "OTEL_TRACES_EXPORTER must"),
            ("OTEL_TRACES_SAMPLER=planted", "OTEL_TRACES_SAMPLER must"),
            ("OTEL_TRACES_SAMPLER=traceidratio OTEL_TRACES_SAMPLER_ARG=5%", "OTEL_TRACES_SAMPLER_ARG must"),
            ("OTEL_TRACES_SAMPLER=parentbased_traceidratio OTEL_TRACES_SAMPLER_ARG=5", "OTEL_TRACES_SAMPLER_ARG must"),
            ("_PROTOCOL=grpc _TRACES_PROTOCOL=planted", "OTLP_TRACES_PROTOCOL must"),
            ("_TRACES_ENDPOINT=planted:4317", "OTLP_TRACES_ENDPOINT must"),
            ("_TRACES_ENDPOINT=ftp://planted", "OTLP_TRACES_ENDPOINT must"),
            ("_ENDPOINT=http:// _PROTOCOL=http/json", "OTLP_ENDPOINT must"),
            ("_HEADERS=a=b,planted", "OTLP_HEADERS must"),
            ("_HEADERS=a=planted%0A", "OTLP_HEADERS must"),
            ("_TIMEOUT=10s", "OTLP_TIMEOUT must"),
            ("_TIMEOUT=0", "OTLP_TIMEOUT must"),
            ("_CLIENT_KEY=planted", "OTLP_CLIENT_KEY needs"),
            ("_CLIENT_CERTIFICATE=planted", "OTLP_CLIENT_CERTIFICATE needs"),
            ("_ENDPOINT=http://a.invalid _CERTIFICATE=planted", "OTLP_CERTIFICATE is set"),
        ] {
            let error = format!("{:#}", read(&format!("{line} _ENDPOINT=https://a.invalid")).err().expect(line));
            assert!(error.contains(words) && !error.contains("planted"), "{line}: {error}");
        }
    }
}
