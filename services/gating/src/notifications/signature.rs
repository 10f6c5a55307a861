//! The signature of Standard Webhooks.

use aws_lc_rs::hmac;
use base64::{Engine, prelude::BASE64_STANDARD};

const KEY_BYTES: std::ops::RangeInclusive<usize> = 24..=64;

/// The header `webhook-signature`. `secrets` holds several while one replaces another. `None` if any is not a key.
pub(super) fn sign(secrets: &str, id: &str, timestamp: i64, body: &str) -> Option<String> {
    let signed = format!("{id}.{timestamp}.{body}");
    let signatures = secrets.split_whitespace().map(|secret| {
        let key = BASE64_STANDARD.decode(secret.strip_prefix("whsec_").unwrap_or(secret)).ok();
        let key = hmac::Key::new(hmac::HMAC_SHA256, &key.filter(|key| KEY_BYTES.contains(&key.len()))?);
        Some(format!("v1,{}", BASE64_STANDARD.encode(hmac::sign(&key, signed.as_bytes()))))
    });
    Some(signatures.collect::<Option<Vec<_>>>()?.join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_key_signs_and_a_weak_or_damaged_one_signs_nothing() {
        let key = |bytes: &[u8]| format!("whsec_{}", BASE64_STANDARD.encode(bytes));
        let with = |secrets: &str| sign(secrets, "msg_1", 1, "{}");
        let (old, new) = (key(&[1; 24]), key(&[2; 64]));
        assert_eq!(with(&format!("{old}\n{new}")), Some(format!("{} {}", with(&old).unwrap(), with(&new).unwrap())));
        assert_ne!(with(&old), with(&new));
        for secrets in [key(&[1; 23]), key(&[1; 65]), format!("{old} password")] {
            assert_eq!(with(&secrets), None, "{secrets}");
        }
    }
}
