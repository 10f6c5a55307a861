//! A chat goes on after a content filter has refused a part of it.

use serde_json::json;
use toolgate_proto::Decision::Approve;
use toolgate_scripted_model::Reply;

use super::fixture::{APIS, LoopFixture, decision, message};
use crate::harness::{self, Topology, on_every_topology};

on_every_topology!(
    a_refused_message_is_not_sent_again,
    a_chat_that_already_holds_a_refused_message_takes_the_next,
    a_refused_result_is_withheld_and_the_model_still_learns_how_its_call_ended,
    a_chat_starts_over_if_what_was_once_taken_is_now_refused,
);

const WORD: &str = "Forbidden";
const ANSWERED: [&str; 2] = ["text Yes.", "finished"];

fn filtered() -> Reply {
    Reply::json(400, json!({ "error": { "code": "content_filter", "message": "Filtered." } }))
}

/// What the scripted model puts in each turn's reasoning.
fn reasoning(api: &str) -> &'static str {
    if api == "anthropic" { "redacted_thinking" } else { "sealed by" }
}

async fn a_refused_message_is_not_sent_again(topology: Topology) {
    let mut setup = LoopFixture::start(topology).await;
    for api in APIS {
        setup.change_model(api, "\nlimits: { assistant_messages: { count: 100 } }").await;
        setup.model.always(Reply::text("Yes."));
        setup.run(message(api, "Hello")).await;
        let refusals = [filtered(), Reply::default().declined(), Reply::text("Forbidden too").declined()];
        for (round, refusal) in refusals.into_iter().enumerate() {
            setup.model.filter(WORD, refusal);
            assert_eq!(setup.run(message(api, &format!("{WORD} {round}"))).await.end(), "failed model_declined");
            assert_eq!(setup.run(message(api, &format!("Next {round}"))).await.steps(), ANSWERED, "{api}");
            assert_eq!([WORD, "Hello", reasoning(api)].map(|words| setup.times_told(words)), [0, 1, round + 1]);
        }
        assert_eq!(setup.model.requests().len(), 7);
        assert_eq!(setup.transcript(api).await.unwrap()[2..4], ["user Forbidden 0", "user Next 0"]);
    }
}

/// A refusal that names no filter stores what earlier releases stored for every refusal.
async fn a_chat_that_already_holds_a_refused_message_takes_the_next(topology: Topology) {
    let mut setup = LoopFixture::start(topology).await;
    for (api, later_refusal) in APIS.into_iter().zip([filtered(), Reply::error(400, "No."), filtered()]) {
        setup.change_model(api, "").await;
        setup.model.always(Reply::text("Yes."));
        setup.run(message(api, "Hello")).await;
        setup.model.filter(WORD, Reply::error(400, "No."));
        for text in ["Forbidden", "Forbidden again"] {
            assert_eq!(setup.run(message(api, text)).await.end(), "failed model_rejected");
        }
        setup.model.filter(WORD, later_refusal);
        assert_eq!(setup.run(message(api, "Next")).await.steps(), ANSWERED, "{api}");
        let before = setup.model.requests().len();
        assert_eq!(setup.run(message(api, "Last")).await.steps(), ANSWERED, "{api}");
        assert_eq!(setup.model.requests().len(), before + 1);
        assert_eq!(["Next", reasoning(api)].map(|words| setup.times_told(words)), [1, 2]);
    }
}

async fn a_refused_result_is_withheld_and_the_model_still_learns_how_its_call_ended(topology: Topology) {
    let mut setup = LoopFixture::start(topology).await;
    setup.fixture.app.on("/pages/1", harness::Reply::json(200, json!({ "title": WORD })));
    for api in APIS {
        setup.change_model(api, "").await;
        setup.model.filter(WORD, filtered());
        setup.model.queue(Reply::call("get_page", json!({ "id": "1" })));
        assert_eq!(setup.run(message(api, "Read it")).await.end(), "failed model_declined");
        setup.model.queue(Reply::call("delete_page", json!({ "id": "1" }))).always(Reply::text("Yes."));
        let action = setup.run(message(api, "Delete it")).await.waiting().remove(0);
        assert_eq!(
            setup.run(decision(api, &action, Approve)).await.steps(),
            ["card approved", "failed model_declined"]
        );
        assert_eq!(setup.run(message(api, "Is it gone?")).await.steps(), ANSWERED, "{api}");
        let told = ["This call's result is left out", r#""status":"awaiting_user_approval""#, r#""status":"approved""#];
        assert_eq!(told.map(|words| setup.times_told(words)), [1, 1, 1], "{api}");
    }
}

async fn a_chat_starts_over_if_what_was_once_taken_is_now_refused(topology: Topology) {
    let mut setup = LoopFixture::start(topology).await;
    for api in APIS {
        setup.change_model(api, "").await;
        setup.model.queue(Reply::call("get_page", json!({ "id": WORD }))).always(Reply::text("Yes."));
        setup.run(message(api, "Hello")).await;
        setup.model.filter(WORD, filtered());
        for text in ["First", "Second"] {
            assert_eq!(setup.run(message(api, text)).await.end(), "failed model_declined");
        }
        for text in ["Third", "Fourth"] {
            assert_eq!(setup.run(message(api, text)).await.steps(), ANSWERED, "{api}");
        }
        let told = ["The chat up to here is left out", "Hello", "Third", reasoning(api)];
        assert_eq!(told.map(|words| setup.times_told(words)), [1, 0, 1, 1], "{api}");
    }
}
