//! Undoes a reply's `Content-Encoding`. Some apps compress although toolgate does not ask for it.

use std::io::Read;

use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use http::{HeaderMap, header::CONTENT_ENCODING};
use ruzstd::decoding::StreamingDecoder;
use tokio::time::Instant;
use toolgate_policy::{BodyFault, Reply};

use super::{
    response::{MAX_ANSWER_BYTES, SMALL_ANSWER_BYTES},
    slots::Slot,
};

const MOST_ENCODINGS: usize = 2;
/// What RFC 9659 allows in HTTP.
const ZSTD_WINDOW_BYTES: u64 = 8 << 20;
/// The first seven bits of a Brotli stream whose window may be 1 GiB. RFC 7932 does not allow it.
const BROTLI_LARGE_WINDOW: u8 = 0x11;

/// The limits on an answer's size apply to it as it is after decoding.
pub(super) async fn decoded(Reply { status, headers, body }: Reply, slot: &Slot<'_>, deadline: Instant) -> Reply {
    let body = match body {
        Ok(bytes) if !bytes.is_empty() => match undo_all(&headers, &bytes, SMALL_ANSWER_BYTES) {
            Err(BodyFault::TooLarge) if !slot.allow_large_answer(MAX_ANSWER_BYTES, deadline).await => {
                Err(BodyFault::CutOff)
            }
            Err(BodyFault::TooLarge) => undo_all(&headers, &bytes, MAX_ANSWER_BYTES),
            small => small,
        }
        .map(|decoded| decoded.unwrap_or(bytes)),
        body => body,
    };
    Reply { status, headers, body }
}

/// `None` if the headers name no encoding.
fn undo_all(headers: &HeaderMap, bytes: &[u8], most: usize) -> Result<Option<Vec<u8>>, BodyFault> {
    let values = headers.get_all(CONTENT_ENCODING).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
    let names = values.collect::<Vec<_>>().join(",").to_ascii_lowercase();
    // Some servers put the charset here, or say `none`. Clients take such a body as it is.
    let is_compression = |name: &&str| !["", "identity", "none", "binary", "utf-8", "utf8"].contains(name);
    let mut decoded: Option<Vec<u8>> = None;
    for (count, name) in names.rsplit(',').map(str::trim).filter(is_compression).enumerate() {
        if count == MOST_ENCODINGS {
            return Err(BodyFault::Undecodable);
        }
        decoded = Some(undo(name, decoded.as_deref().unwrap_or(bytes), most)?);
    }
    Ok(decoded)
}

fn undo(name: &str, mut bytes: &[u8], most: usize) -> Result<Vec<u8>, BodyFault> {
    // Room that stays unused takes no memory, whereas growing would copy.
    let mut decoded = Vec::with_capacity(most + 1);
    let mut read = |decoder: &mut dyn Read| {
        let room = (most + 1 - decoded.len()) as u64;
        decoder.take(room).read_to_end(&mut decoded).or(Err(BodyFault::Undecodable))?;
        if decoded.len() > most { Err(BodyFault::TooLarge) } else { Ok(()) }
    };
    match name {
        "gzip" | "x-gzip" => read(&mut MultiGzDecoder::new(bytes))?,
        "deflate" => read(&mut ZlibDecoder::new(bytes))?,
        "br" if bytes.first().is_some_and(|first| first & 0x7f != BROTLI_LARGE_WINDOW) => {
            read(&mut brotli_decompressor::Decompressor::new(bytes, 8 << 10))?;
        }
        // The decoder reads one frame, and a body may have several.
        "zstd" => {
            while !bytes.is_empty() {
                let frame = StreamingDecoder::new_with_max_window_size(&mut bytes, ZSTD_WINDOW_BYTES);
                read(&mut frame.or(Err(BodyFault::Undecodable))?)?;
            }
        }
        _ => return Err(BodyFault::Undecodable),
    }
    Ok(decoded)
}
