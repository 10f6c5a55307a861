//! What a failure is called, and which failures are retried.

use serde_json::json;
use toolgate_models::{Api, ModelError};
use toolgate_scripted_model::Reply;

use crate::Chat;

#[tokio::test]
async fn each_failure_has_its_cause_and_a_bounded_number_of_tries() {
    let spent = |error| Reply::json(429, json!({ "error": error }));
    let refused = |status, code| Reply::json(status, json!({ "error": { "code": code, "message": "planted" } }));
    let partial = || Reply::text("Deleting.").and_call("get_page", json!({}));
    for api in Api::ALL {
        for (reply, expected, tries) in [
            (Reply::error(529, "planted"), ModelError::Overloaded, 3),
            (Reply::error(429, "planted"), ModelError::RateLimited, 3),
            (Reply::json(429, json!({})).header("retry-after", "60"), ModelError::RateLimited, 1),
            (spent(json!({ "code": "insufficient_quota" })), ModelError::SpendLimit, 1),
            (spent(json!({ "details": { "error_code": "enforced_spend_limit_reached" } })), ModelError::SpendLimit, 1),
            (Reply::error(400, "planted"), ModelError::Rejected(400), 1),
            (Reply::error(400, "prompt is too long: planted"), ModelError::ContextFull, 1),
            (refused(400, "content_filter"), ModelError::Declined, 1),
            (refused(400, "invalid_prompt"), ModelError::Declined, 1),
            (refused(400, "data_inspection_failed"), ModelError::Declined, 1),
            (refused(200, "content_filter"), ModelError::Declined, 1),
            (Reply::error(403, "Content violates usage guidelines. planted"), ModelError::Declined, 1),
            (partial().declined(), ModelError::Declined, 1),
            (Reply::error(404, "planted"), ModelError::NotFound, 1),
            (Reply::error(307, "planted").header("location", "/v1/other"), ModelError::Redirected, 1),
            (Reply::json(200, json!({ "not": "a stream" })), ModelError::Malformed, 1),
            (partial().cut_off(), ModelError::CutOff, 1),
            (partial().out_of_tokens(), ModelError::TooLong, 1),
            (partial().then_error(), ModelError::Overloaded, 1),
        ] {
            let mut chat = Chat::on(api).await;
            chat.server.always(reply);
            let error = chat.turn().await.unwrap_err();
            assert!(!format!("{error} {error:?}").contains("planted"));
            assert_eq!((error, chat.server.requests().len()), (expected, tries), "{api:?}");
        }
    }
}

#[tokio::test]
async fn a_stream_that_fails_before_any_text_is_tried_again() {
    let recovers = async |api| {
        let mut chat = Chat::on(api).await;
        chat.server.queue(Reply::call("get_page", json!({})).then_error()).queue(Reply::text("Here."));
        let turn = chat.turn().await.unwrap();
        assert_eq!((turn.text.as_str(), turn.calls.len()), ("Here.", 0));
    };
    tokio::join!(recovers(Api::Anthropic), recovers(Api::OpenaiResponses), recovers(Api::OpenaiChat));
}

#[tokio::test]
async fn a_refused_key_is_not_repeated() {
    for api in Api::ALL {
        for key in ["planted-wrong", "planted\nbroken"] {
            let mut chat = Chat::on(api).await;
            chat.endpoint.key = Some(key.into());
            let error = chat.turn().await.unwrap_err();
            assert_eq!(error, ModelError::KeyRefused);
            assert!(!format!("{error} {:?}", chat.endpoint).contains("planted"));
        }
    }
}

#[tokio::test]
async fn a_model_that_is_down_is_unreachable() {
    let mut chat = Chat::on(Api::OpenaiChat).await;
    let not_listening = tokio::net::TcpSocket::new_v4().unwrap();
    not_listening.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    chat.endpoint.url = format!("http://{}/v1?key=planted", not_listening.local_addr().unwrap()).parse().unwrap();
    let error = chat.turn().await.unwrap_err().to_string();
    assert!(error.contains("could not be reached (Connection refused") && !error.contains("planted"), "{error}");
}
