//! A result's blocks as MCP content. Every version that is served has all four kinds.

use std::io::Write;

use base64::{prelude::BASE64_STANDARD, write::EncoderWriter};
use toolgate_proto::{Block, File, ToolResult};

/// Room for the text twice, for the escapes of ordinary JSON, and for each file as bytes and as base64.
pub fn written_size(result: &ToolResult) -> usize {
    result.text.len() * 9 / 4 + file_bytes(result) * 7 / 3 + 256 * (1 + result.files.len())
}

pub fn file_bytes(result: &ToolResult) -> usize {
    result.files.iter().map(|file| file.data.len()).sum()
}

/// Appends the list of blocks to `out`. The notes come last, as one block.
pub fn write(out: &mut Vec<u8>, result: &ToolResult, action_id: &str) -> serde_json::Result<()> {
    let notes = result.notes.join("\n");
    let blocks = result.blocks().into_iter().chain((!result.notes.is_empty()).then_some(Block::Text(&notes)));
    for (place, block) in blocks.enumerate() {
        out.push(if place == 0 { b'[' } else { b',' });
        match block {
            Block::Text(text) => {
                out.extend_from_slice(br#"{"type":"text","text":"#);
                serde_json::to_writer(&mut *out, text)?;
            }
            Block::File(file) if file.is_image() => {
                out.extend_from_slice(br#"{"type":"image","#);
                write_file(out, file, "data")?;
            }
            Block::File(file) if file.media_type.starts_with("audio/") => {
                out.extend_from_slice(br#"{"type":"audio","#);
                write_file(out, file, "data")?;
            }
            Block::File(file) => {
                out.extend_from_slice(br#"{"type":"resource","resource":{"uri":"#);
                serde_json::to_writer(&mut *out, &uri(file, action_id, place))?;
                out.push(b',');
                write_file(out, file, "blob")?;
                out.push(b'}');
            }
        }
        out.push(b'}');
    }
    out.push(b']');
    Ok(())
}

fn write_file(out: &mut Vec<u8>, file: &File, key: &str) -> serde_json::Result<()> {
    out.extend_from_slice(br#""mimeType":"#);
    serde_json::to_writer(&mut *out, &file.media_type)?;
    out.extend_from_slice(format!(r#","{key}":""#).as_bytes());
    let mut encoder = EncoderWriter::new(out, &BASE64_STANDARD);
    encoder.write_all(&file.data).and_then(|()| encoder.finish()).map_err(serde_json::Error::io)?.push(b'"');
    Ok(())
}

/// It only names the file, and nothing can be read from it. Clients take its last segment for the file's name.
fn uri(file: &File, action_id: &str, place: usize) -> String {
    let name = url::form_urlencoded::byte_serialize(file.name.as_bytes()).collect::<String>().replace('+', "%20");
    format!("toolgate://answers/{action_id}/{place}/{}", if name.is_empty() { "file" } else { &name })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn text_and_files_keep_their_order() {
        let file = |media_type: &str, text_offset| File {
            name: "a b".into(),
            media_type: media_type.into(),
            data: vec![0, 1].into(),
            text_offset,
            ..Default::default()
        };
        let files = vec![file("image/png", 0), file("audio/wav", 3), file("image/tiff", 3)];
        let result = ToolResult { text: "one\ntwo".into(), files, notes: vec!["note".into()], ..Default::default() };
        let mut out = Vec::new();
        write(&mut out, &result, "act_1").unwrap();
        let resource = json!({ "uri": "toolgate://answers/act_1/3/a%20b", "mimeType": "image/tiff", "blob": "AAE=" });
        let expected = json!([
            { "type": "image", "mimeType": "image/png", "data": "AAE=" },
            { "type": "text", "text": "one" },
            { "type": "audio", "mimeType": "audio/wav", "data": "AAE=" },
            { "type": "resource", "resource": resource },
            { "type": "text", "text": "two" },
            { "type": "text", "text": "note" },
        ]);
        assert_eq!(serde_json::from_slice::<Value>(&out).unwrap(), expected);
    }
}
