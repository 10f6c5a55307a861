//! How much memory JSON text takes once it is parsed, found out without parsing it.

/// A `serde_json::Value`, in a list that has grown by doubling or in a map's entry.
const VALUE_BYTES: usize = 112;
/// A key's string and its place in the map's index.
const KEY_BYTES: usize = 72;
/// The spare room that even the smallest map or list has.
const CONTAINER_BYTES: usize = 256;

/// An estimate that errs on the high side. Text that is not JSON gets one too.
pub fn parsed_size(json: &[u8]) -> usize {
    let (mut size, mut rest) = (VALUE_BYTES + json.len(), json);
    while let Some((byte, after)) = rest.split_first() {
        rest = after;
        match byte {
            b',' => size += VALUE_BYTES,
            b':' => size += KEY_BYTES,
            b'{' | b'[' if !matches!(rest.first(), Some(b'}' | b']')) => size += VALUE_BYTES + CONTAINER_BYTES,
            b'"' => rest = after_string(rest),
            _ => {}
        }
    }
    size
}

/// The most that a caller's JSON of this length may take once it is parsed.
pub fn parsed_size_limit(length: usize) -> usize {
    length.saturating_mul(5).max(10 << 20)
}

fn after_string(mut text: &[u8]) -> &[u8] {
    while let Some(found) = memchr::memchr2(b'"', b'\\', text) {
        let is_end = text.get(found) == Some(&b'"');
        text = text.get(found + if is_end { 1 } else { 2 }..).unwrap_or_default();
        if is_end {
            return text;
        }
    }
    &[]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_structure_costs_more_than_its_text() {
        let mut random = fastrand::Rng::with_seed(5);
        for length in 0..300 {
            let text: String =
                (0..length).filter_map(|_| random.choice(['"', '\\', '{', '[', ',', ':', 'é'])).collect();
            // Any text gets an estimate, and quoted it counts as one value.
            assert!(parsed_size(text.as_bytes()) > text.len());
            let quoted = format!("{text:?}");
            assert_eq!(parsed_size(quoted.as_bytes()), VALUE_BYTES + quoted.len(), "{quoted}");
        }
        let dense = format!("[{}0]", r#"{"a":0},"#.repeat(100_000));
        assert!(parsed_size(dense.as_bytes()) > parsed_size_limit(dense.len()));
    }
}
