//! The TLS configuration for a collector, from the PEM files that the `OTEL_` variables name.
//!
//! An error shows neither a path, which by mistake may be the key itself, nor the parser's message, which may quote it.

use std::{fs, sync::Arc};

use anyhow::{Context, Result};
use hyper_rustls::ConfigBuilderExt;
use rustls::{
    ClientConfig, RootCertStore,
    crypto::aws_lc_rs::default_provider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

use super::settings::{TlsFiles, Variable};

/// Without `files` the endpoint is plain text. The configuration then trusts no CA, so the system need not have any.
pub(super) fn client_config(files: Option<&TlsFiles>) -> Result<ClientConfig> {
    let builder =
        ClientConfig::builder_with_provider(Arc::new(default_provider())).with_safe_default_protocol_versions()?;
    let Some(files) = files else {
        return Ok(builder.with_root_certificates(RootCertStore::empty()).with_no_client_auth());
    };
    let builder = match &files.ca {
        Some(ca) => builder.with_root_certificates(roots(ca)?),
        None => builder.try_with_platform_verifier().context(
            "cannot load the system's CA certificates; name the collector's CA in OTEL_EXPORTER_OTLP_CERTIFICATE",
        )?,
    };
    let Some((certificate, key)) = &files.client_certificate_and_key else { return Ok(builder.with_no_client_auth()) };
    builder
        .with_client_auth_cert(certificates(certificate)?, private_key(key)?)
        .with_context(|| format!("{} and {} are not a usable pair", certificate.name, key.name))
}

fn roots(file: &Variable) -> Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    let (_, damaged) = roots.add_parsable_certificates(certificates(file)?);
    (damaged == 0).then_some(roots).with_context(|| format!("{} holds a damaged certificate", file.name))
}

fn certificates(file: &Variable) -> Result<Vec<CertificateDer<'static>>> {
    let parsed: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(read(file)?.as_bytes()).collect();
    let certificates = parsed.ok().filter(|certificates| !certificates.is_empty());
    certificates.with_context(|| format!("{} must name a PEM file of one or more whole certificates", file.name))
}

fn private_key(file: &Variable) -> Result<PrivateKeyDer<'static>> {
    let key = PrivateKeyDer::from_pem_slice(read(file)?.as_bytes()).ok();
    key.with_context(|| format!("{} must name a PEM file with a private key that has no passphrase", file.name))
}

fn read(Variable { name, value: path }: &Variable) -> Result<String> {
    let text = fs::read_to_string(path).with_context(|| format!("cannot read the file that {name} names"))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}
