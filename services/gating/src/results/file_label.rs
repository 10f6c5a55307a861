//! A file's media type and name, in forms that are safe to pass on. Neither is taken on the app's word alone.

use std::sync::LazyLock;

use http::{HeaderMap, header::CONTENT_DISPOSITION};
use infer::MatcherType;
use mime::Mime;
use percent_encoding::percent_decode_str;
use regex::Regex;
use toolgate_policy::text::cut_short;
use toolgate_secrets::pattern;

const UNKNOWN_TYPE: &str = "application/octet-stream";
const MOST_TYPE_BYTES: usize = 127;
const MOST_NAME_CHARACTERS: usize = 200;

static ENCODED_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i);\s*filename\*\s*=\s*utf-8'[^']*'([^;\s]+)"));
static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?i);\s*filename\s*=\s*(?:"([^"]*)"|([^;]+))"#));
static UNSEEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\p{Cc}\p{Cf}]"));

/// The bytes decide. A label counts only where they say nothing, and never makes an image, a PDF or a page of them.
pub(super) fn media_type_of(bytes: &[u8], claimed: &str) -> String {
    let claimed = claimed.parse::<Mime>().ok().filter(|it| it.essence_str().len() <= MOST_TYPE_BYTES);
    let claimed = claimed.as_ref().map_or(UNKNOWN_TYPE, Mime::essence_str);
    let is_shown = ["image/", "text/", "multipart/", "message/"].iter().any(|kind| claimed.starts_with(kind))
        || ["html", "/xml", "+xml", "script", "pdf"].iter().any(|word| claimed.contains(word));
    let found = infer::get(bytes).filter(|found| found.matcher_type() != MatcherType::Text);
    match found.map(|found| found.mime_type()).unwrap_or(if is_shown { UNKNOWN_TYPE } else { claimed }) {
        // These containers may hold sound alone.
        "video/webm" if claimed.starts_with("audio/") => "audio/webm",
        "video/mp4" if claimed.starts_with("audio/") => "audio/mp4",
        "audio/x-wav" | "audio/wave" => "audio/wav",
        "audio/x-flac" => "audio/flac",
        "audio/m4a" => "audio/mp4",
        "audio/mp3" => "audio/mpeg",
        other => other,
    }
    .into()
}

/// The name in `Content-Disposition`, as the app wrote it.
pub(super) fn name_in(headers: &HeaderMap) -> Option<String> {
    let header = String::from_utf8_lossy(headers.get(CONTENT_DISPOSITION)?.as_bytes());
    if let Some(encoded) = ENCODED_NAME.captures(&header).and_then(|found| found.get(1)) {
        return Some(percent_decode_str(encoded.as_str()).decode_utf8_lossy().into());
    }
    NAME.captures(&header).and_then(|found| found.get(1).or(found.get(2))).map(|name| name.as_str().into())
}

/// One short line, with no folder and no character that cannot be seen.
pub(super) fn plain_name(name: &str) -> String {
    let name = UNSEEN.replace_all(name.rsplit(['/', '\\']).next().unwrap_or_default(), "");
    cut_short(name.trim_start_matches(['.', ' ']).trim(), MOST_NAME_CHARACTERS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bytes_decide_the_type() {
        for (bytes, claimed, expected) in [
            (&b"\x89PNG\r\n\x1a\n\0"[..], "application/octet-stream", "image/png"),
            (b"\xff\xd8\xff\xe0\0", "text/html", "image/jpeg"),
            (b"RIFF\0\0\0\0WAVEfmt ", "", "audio/wav"),
            (b"%PDF-1.7", "image/png", "application/pdf"),
            (b"\0\x07\x07", "image/png", UNKNOWN_TYPE),
            (b"<svg>\0</svg>", "image/svg+xml", UNKNOWN_TYPE),
            (b"<html>\0</html>", "application/xhtml+xml", UNKNOWN_TYPE),
            (b"\0\x07\x07", "Application/X-Parquet; v=2", "application/x-parquet"),
            (b"\0\x07\x07", "no type", UNKNOWN_TYPE),
        ] {
            assert_eq!(media_type_of(bytes, claimed), expected, "{claimed}");
        }
    }

    #[test]
    fn a_name_is_only_a_name() {
        for (header, expected) in [
            ("attachment; filename=a.png", "a.png"),
            (r#"inline; filename="a; b.png"; size=3"#, "a; b.png"),
            (r#"inline; filename="e.png"; filename*=UTF-8''%C3%A9.png"#, "é.png"),
            ("attachment; filename*=utf-8''..%2F..%2F.a%0A%E2%80%AEgnp.exe", "agnp.exe"),
        ] {
            let headers = HeaderMap::from_iter([(CONTENT_DISPOSITION, header.parse().unwrap())]);
            assert_eq!(plain_name(&name_in(&headers).unwrap()), expected);
        }
    }
}
