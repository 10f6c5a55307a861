//! The parts that each API takes in a user's message or a call's result: text, and files of some types.

use serde_json::Value;

use crate::Api;

const IMAGES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const PDF: [&str; 1] = ["application/pdf"];

/// `content` is a text, or a list of parts.
pub(crate) fn check(api: Api, content: &Value) -> Result<(), String> {
    match content {
        Value::String(_) => Ok(()),
        Value::Array(parts) if !parts.is_empty() => match parts.iter().find(|part| !is_taken(api, part)) {
            Some(part) => Err(format!("this part is not allowed: {:.200}", part.to_string())),
            None => Ok(()),
        },
        _ => Err("content must be a text or a list of parts".into()),
    }
}

fn is_taken(api: Api, part: &Value) -> bool {
    let text = |pointer| part.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
    let has_source = |types: &[&str]| {
        text("/source/type") == "base64"
            && types.contains(&text("/source/media_type"))
            && is_base64(text("/source/data"))
    };
    match (api, text("/type")) {
        (Api::Anthropic | Api::Chat, "text") | (Api::Responses, "input_text") => !text("/text").trim().is_empty(),
        (Api::Anthropic, "image") => has_source(&IMAGES),
        (Api::Anthropic, "document") => has_source(&PDF),
        (Api::Responses, "input_image") => is_data_url(text("/image_url"), &IMAGES),
        (Api::Responses, "input_file") => is_data_url(text("/file_data"), &PDF) && !text("/filename").is_empty(),
        (Api::Chat, "image_url") => is_data_url(text("/image_url/url"), &IMAGES),
        (Api::Chat, "file") => is_data_url(text("/file/file_data"), &PDF) && !text("/file/filename").is_empty(),
        (Api::Chat, "input_audio") => {
            ["wav", "mp3"].contains(&text("/input_audio/format")) && is_base64(text("/input_audio/data"))
        }
        _ => false,
    }
}

fn is_data_url(url: &str, types: &[&str]) -> bool {
    let parts = url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
    parts.is_some_and(|(media_type, data)| types.contains(&media_type) && is_base64(data))
}

fn is_base64(text: &str) -> bool {
    let is_digit = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'+' || byte == b'/';
    !text.is_empty() && text.len().is_multiple_of(4) && text.trim_end_matches('=').bytes().all(is_digit)
}
