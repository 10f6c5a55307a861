//! The decoders, on streams that are split, cut, damaged, or written by servers with habits of their own.

use serde_json::{Value, json};
use toolgate_models::{Api, Decoder, ModelError, ModelTurn, Piece};
use toolgate_scripted_model::Reply;

use crate::Chat;

pub fn decode<'a>(api: Api, chunks: impl IntoIterator<Item = &'a [u8]>) -> (String, Result<ModelTurn, ModelError>) {
    let (mut decoder, mut chunks, mut text) =
        (Decoder::new(api, ["old".into()].into()), chunks.into_iter(), String::new());
    loop {
        match decoder.take() {
            Some(Ok(Piece::Text(more))) => text.push_str(&more),
            Some(Ok(Piece::Done(turn))) => return (text, Ok(turn)),
            Some(Err(error)) => return (text, Err(error)),
            None => match chunks.next() {
                Some(chunk) => decoder.feed(chunk),
                None => decoder.close(),
            },
        }
    }
}

pub fn split<'a>(mut bytes: &'a [u8], random: &mut fastrand::Rng) -> impl Iterator<Item = &'a [u8]> {
    std::iter::from_fn(move || bytes.split_off(..random.usize(1..40).min(bytes.len().max(1))))
}

/// The bytes with which the scripted server says some words and makes two calls.
pub async fn sample(api: Api) -> String {
    let mut chat = Chat::on(api).await;
    chat.server.always(Reply::text("Voilà 🦀 two").and_call("a", json!({ "text": "né\n\n" })).and_raw_call("b", ""));
    chat.turn().await.unwrap();
    chat.post(&chat.last_request()).await.text().await.unwrap()
}

#[tokio::test]
async fn splits_change_nothing_and_a_cut_stream_gives_no_turn() {
    for api in Api::ALL {
        let stream = sample(api).await;
        let whole = decode(api, [stream.as_bytes()]);
        assert_eq!((whole.0.as_str(), whole.1.as_ref().unwrap().calls.len()), ("Voilà 🦀 two", 2));
        let dressed = format!("\u{feff}: hello\n\ndata: {{\"type\":\"new\"}}\n\n{stream}").replace('\n', "\r\n");
        let marks = ["message_stop", "response.completed", r#""finish_reason":"tool_calls""#];
        let end = marks.iter().find_map(|mark| stream.rfind(mark)).unwrap();
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            assert_eq!(decode(api, split(dressed.as_bytes(), &mut random)), whole, "{api:?}, seed {seed}");

            let (text, turn) = decode(api, [&stream.as_bytes()[..random.usize(..=end)]]);
            assert!(whole.0.starts_with(&text) && turn == Err(ModelError::CutOff), "{api:?}, seed {seed}");

            let mut damaged = stream.clone().into_bytes();
            damaged[random.usize(..stream.len())] = random.u8(..);
            assert_eq!(decode(api, split(&damaged, &mut random)), decode(api, [&damaged[..]]), "{api:?}, seed {seed}");
        }
    }
}

pub fn chat_stream(deltas: impl IntoIterator<Item = Value>) -> Result<ModelTurn, ModelError> {
    let choices = deltas.into_iter().map(|delta| json!({ "delta": delta })).chain([json!({ "finish_reason": "stop" })]);
    let stream: String = choices.map(|choice| format!("data: {}\n\n", json!({ "choices": [choice] }))).collect();
    decode(Api::OpenaiChat, [stream.as_bytes()]).1
}

#[test]
fn calls_are_told_apart_whatever_a_server_does_with_ids_and_indexes() {
    let (zero, one) = (Some(0), Some(1));
    for fragments in [
        vec![(zero, "x", "f", r#"{"a":1}"#), (zero, "y", "f", "{}")],
        vec![(zero, "", "f", r#"{"a":1}"#), (zero, "", "f", "{}")],
        vec![(None, "", "f", r#"{"a""#), (None, "", "", ":1}"), (None, "", "f", "{}")],
        vec![(None, "x", "f", r#"{"a""#), (None, "", "", ":1}"), (None, "y", "f", "")],
        vec![(zero, "x", "f", r#"{"a""#), (one, "y", "f", "{"), (zero, "", "", ":1}"), (one, "", "", "}")],
        vec![(zero, "x", "f", r#"{"a""#), (zero, "x", "f", ":1}"), (one, "x", "f", "")],
        vec![(zero, "old", "f", r#"{"a":1}"#), (zero, "old", "f", "{}")],
    ] {
        let deltas = fragments.iter().map(|(index, id, name, arguments)| {
            json!({ "tool_calls": [{ "index": index, "id": id, "function": { "name": name, "arguments": arguments } }] })
        });
        let calls = chat_stream(deltas).unwrap().calls;
        let read: Vec<_> = calls.iter().map(|call| (call.name.as_str(), call.arguments.as_str())).collect();
        assert_eq!(read, [("f", r#"{"a":1}"#), ("f", "{}")], "{fragments:?}");
        assert!(calls[0].id != calls[1].id && calls.iter().all(|call| !["", "old"].contains(&call.id.as_str())));
    }
}

#[test]
fn a_turn_is_bounded() {
    let words = json!({ "content": "a".repeat(1 << 20) });
    assert_eq!(chat_stream(vec![words; 5]), Err(ModelError::TooLong));
    let call = |id: u32| json!({ "tool_calls": [{ "id": id.to_string(), "function": { "name": "f" } }] });
    assert_eq!(chat_stream((0..257).map(call)), Err(ModelError::TooLong));
    let endless_line = [&b"data: "[..]].into_iter().chain(std::iter::repeat(&[b'a'; 4096][..]));
    assert_eq!(decode(Api::Anthropic, endless_line).1, Err(ModelError::TooLong));
}
