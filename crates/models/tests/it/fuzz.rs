//! Fuzzes the decoder of each API's event stream.

use std::collections::HashSet;

use toolgate_fuzz::Fuzzer;
use toolgate_models::Api;

use crate::streams::{decode, sample, split};

const WORDS: &str = r#"data: event: retry: id: [DONE] type index delta text content refusal error usage id old name arguments input
    call_id item output status incomplete message function_call tool_use tool_calls finish_reason stop length max_tokens
    text_delta thinking_delta input_json_delta content_block_start message_stop response.completed response.failed
    reasoning reasoning_details signature summary data thinking param code response.done tool_call
    reasoning_content extra_content {"index":0} {"function":{"name":"f"}} {"output_tokens":18446744073709551615}"#;

const PARTS: &str = concat!(
    r#"{"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.text","index":0,"text":"a","signature":"s"}],"#,
    r#""content":[{"type":"thinking","thinking":[{"type":"text","text":"b"}]},{"type":"text","text":"c"}]}}]}"#
);

#[tokio::test]
async fn a_stream_reads_the_same_however_it_is_split_and_gives_only_sound_turns() {
    for api in Api::ALL {
        let stream = sample(api).await;
        let with_parts = format!("data: {PARTS}\n\ndata: {PARTS}\n\n{stream}");
        Fuzzer { seeds: &[stream.replace('\n', "\r\n"), stream, with_parts], dictionary: WORDS, rounds: 300 }.bytes(
            |bytes, rng| {
                let whole = decode(api, [bytes]);
                assert_eq!(decode(api, split(bytes, rng)), whole, "{api:?}");
                let (streamed, Ok(turn)) = whole else { return false };
                assert_eq!(streamed, turn.text);
                let mut ids = HashSet::new();
                for call in &turn.calls {
                    assert!(ids.insert(&call.id) && ![&call.id, &call.name, &call.arguments].contains(&&String::new()));
                }
                true
            },
        );
    }
}
