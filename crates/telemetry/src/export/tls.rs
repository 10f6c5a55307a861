//! The TLS configuration for a collector, from the PEM files that the `OTEL_` variables name.
//!
//! An error shows neither a path, which by mistake may be the key itself, nor the parser's message, which may quote it.

use std::{fs, sync::Arc};

use anyhow::{Context, Result};
use hyper_rustls::ConfigBuilderExt;
use rustls::{ClientConfig, RootCertStore, crypto::aws_lc_rs::default_provider};
use toolgate_pem::{authorities, certificates, private_key};

use super::settings::{TlsFiles, Variable};

/// Without `files` the endpoint is plain text. The configuration then trusts no CA, so the system need not have any.
pub(super) fn client_config(files: Option<&TlsFiles>) -> Result<ClientConfig> {
    let builder =
        ClientConfig::builder_with_provider(Arc::new(default_provider())).with_safe_default_protocol_versions()?;
    let Some(files) = files else {
        return Ok(builder.with_root_certificates(RootCertStore::empty()).with_no_client_auth());
    };
    let builder = match &files.ca {
        Some(ca) => builder.with_root_certificates(authorities(&ca.name, &read(ca)?)?),
        None => builder.try_with_platform_verifier().context(
            "cannot load the system's CA certificates; name the collector's CA in OTEL_EXPORTER_OTLP_CERTIFICATE",
        )?,
    };
    let Some((certificate, key)) = &files.client_certificate_and_key else { return Ok(builder.with_no_client_auth()) };
    builder
        .with_client_auth_cert(
            certificates(&certificate.name, &read(certificate)?)?,
            private_key(&key.name, &read(key)?)?,
        )
        .with_context(|| format!("{} and {} are not a usable pair", certificate.name, key.name))
}

fn read(Variable { name, value: path }: &Variable) -> Result<String> {
    let text = fs::read_to_string(path).with_context(|| format!("cannot read the file that {name} names"))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}
