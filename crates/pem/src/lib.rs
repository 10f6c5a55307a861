//! Reads certificates and private keys. In each function, `pem` is the text of the file that `setting` names.

use anyhow::{Context, Result, anyhow, ensure};
use rustls::{
    RootCertStore,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

/// The CAs to trust.
pub fn authorities(setting: &str, pem: &str) -> Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates(setting, pem)? {
        roots.add(certificate).with_context(|| format!("{setting} holds a damaged certificate"))?;
    }
    Ok(roots)
}

pub fn certificates(setting: &str, pem: &str) -> Result<Vec<CertificateDer<'static>>> {
    let all = CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>().unwrap_or_default();
    ensure!(!all.is_empty(), "{setting} must be a PEM file of one or more whole certificates");
    Ok(all)
}

pub fn private_key(setting: &str, pem: &str) -> Result<PrivateKeyDer<'static>> {
    // The parser's own error may quote a line of the key.
    PrivateKeyDer::from_pem_slice(pem.as_bytes())
        .map_err(|_| anyhow!("{setting} must be a PEM file with a private key that has no passphrase"))
}
