//! An event's body as it is stored: as it is or, for a plain read, compressed. Either way the same bytes are signed.

use lz4_flex::block::{compress_prepend_size_with_dict, decompress_size_prepended_with_dict, uncompressed_size};

/// In a statement on `events`, what [`unpack`] takes. It is one column, since a subquery can give no more.
pub const STORED: &str = "CASE WHEN length(body) = 0 THEN packed ELSE body END";
/// In a statement on `events`, the most that an event takes as a message.
pub const SIZE: &str = "CAST(CASE WHEN length(body) = 0 THEN 1024 ELSE length(body) END AS BIGINT)";

/// No body begins with this.
const PACKED: u8 = 1;
/// Far more than a plain read's body takes.
const MAX_UNPACKED_BYTES: usize = 64 << 10;
/// What most reads have in common. Stored events refer to it, so it must never change.
const DICTIONARY: &[u8] = concat!(
    r#"","source":"grpc","client":"","traceId":"","arguments":{"","recordCount":{"workspace":"","stream":"o"#,
    r#"thers","sequence":,"time":"20Z","action":{"id":"act_0","time":"20Z","source":"mcp","workspace":"","u"#,
    r#"ser":"","tokenId":"tok_0","tool":"get_","risk":"low","effect":"read","status":"auto_run","argumentNa"#,
    r#"mes":["id"],"argumentsDigest":"","resultSummary":"HTTP 200,  bytes","durationMs":0}}"#,
)
.as_bytes();

pub fn pack(body: &[u8]) -> Vec<u8> {
    [&[PACKED], &*compress_prepend_size_with_dict(body, DICTIONARY)].concat()
}

/// What cannot be decompressed is given as it is, and then fails like any other damaged body.
pub fn unpack(stored: Vec<u8>) -> Vec<u8> {
    let packed = stored.strip_prefix(&[PACKED]);
    let packed = packed.filter(|packed| uncompressed_size(packed).is_ok_and(|(size, _)| size <= MAX_UNPACKED_BYTES));
    packed.and_then(|packed| decompress_size_prepended_with_dict(packed, DICTIONARY).ok()).unwrap_or(stored)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_dictionary_is_the_one_that_stored_events_refer_to() {
        assert_eq!(crate::keys::name_key(str::from_utf8(DICTIONARY).unwrap()), 5_081_564_804_525_038_413);
    }

    #[test]
    fn a_body_comes_back_exactly_and_a_damaged_one_causes_no_panic() {
        let mut random = fastrand::Rng::with_seed(20);
        for _ in 0..2000 {
            let mut body = DICTIONARY[random.usize(..200)..].to_vec();
            for _ in 0..random.usize(..40) {
                body.insert(random.usize(..body.len()), random.u8(32..));
            }
            let mut packed = pack(&body);
            assert_eq!(unpack(packed.clone()), body);
            assert_eq!(unpack(body.clone()), body);
            let place = random.usize(..packed.len());
            packed[place] = random.u8(..);
            assert!(unpack(packed).len() <= MAX_UNPACKED_BYTES);
        }
    }
}
