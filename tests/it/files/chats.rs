//! Files in the assistant's chats, in each model API.

use prost::Message;
use serde_json::json;
use toolgate_proto::{self as pb, Decision};
use toolgate_scripted_model::Reply;

use super::{LARGE, PDF, TOOLS, WAV, ZIP, as_argument, base64, png, report, unlabelled};
use crate::{
    assistant_loop::fixture::{APIS, LoopFixture, decision, message},
    harness::{Answer, Topology, as_holder_of, http, on_every_topology},
};

on_every_topology!(
    each_api_is_given_the_files_that_it_takes,
    a_server_that_takes_no_images_leaves_the_chat_working,
    a_chat_holds_files_up_to_its_bound,
    a_models_file_parks_and_is_not_kept,
);

/// A PNG's first bytes, in base64.
const ANY_PNG: &str = "iVBORw0KGgo";

async fn start(topology: Topology) -> LoopFixture {
    let chat = LoopFixture::start(topology).await;
    for (name, bytes) in [("a.png", &png(300)[..]), ("a.wav", WAV), ("a.pdf", PDF), ("a.zip", ZIP)] {
        chat.fixture.app.on(&format!("/files/{name}"), unlabelled(name, bytes));
    }
    chat.fixture.app.on("/files/large", unlabelled("large.png", &png(LARGE)));
    chat.add_tool(TOOLS).await;
    chat
}

async fn speak(chat: &mut LoopFixture, api: &'static str) {
    chat.change_model(api, "").await;
    chat.add_tool(TOOLS).await;
}

fn download(id: &str) -> Reply {
    Reply::call("download", json!({ "id": id }))
}

async fn shown_bytes(chat: &LoopFixture, session: &str) -> usize {
    let request = as_holder_of(&chat.token.secret, pb::GetTranscriptRequest { session_id: session.into() });
    chat.assistant.get_transcript(request).await.unwrap().into_inner().encoded_len()
}

async fn each_api_is_given_the_files_that_it_takes(topology: Topology) {
    let mut chat = start(topology).await;
    for api in APIS {
        speak(&mut chat, api).await;
        let calls = ["a.wav", "a.pdf", "a.zip"]
            .iter()
            .fold(download("a.png"), |reply, id| reply.and_call("download", json!({ "id": id })));
        chat.model.queue(calls).queue(Reply::call("render", json!({ "id": "large" })));
        let parked = chat.run(message(api, "look")).await.waiting();
        chat.model.always(Reply::text("Seen."));
        assert_eq!(chat.run(decision(api, &parked[0], Decision::Approve)).await.end(), "finished");
        assert_eq!(chat.run(message(api, "again")).await.end(), "finished");

        let takes_audio = usize::from(api == "openai-chat");
        let given = [&png(300)[..], PDF, &png(LARGE), WAV, ZIP].map(|bytes| chat.times_told(&base64(bytes)));
        assert_eq!(given, [1, 1, 1, takes_audio, 0], "{api}");
        assert_eq!(chat.times_told(r#"You are not given the application/zip file "a.zip""#), 1);
        assert_eq!(chat.times_told("You are not given the audio/wav file"), 1 - takes_audio);
        assert_eq!(chat.model.requests().len(), 4);
        assert!(shown_bytes(&chat, api).await < 10_000);
    }
    // The last chat has audio, which the next model's API does not take.
    speak(&mut chat, APIS[0]).await;
    chat.model.queue(Reply::text("Seen."));
    assert_eq!(chat.run(message(APIS[2], "once more")).await.end(), "finished");
    assert_eq!([chat.times_told(ANY_PNG), chat.times_told("You are not given the audio/wav file")], [2, 1]);
}

async fn a_server_that_takes_no_images_leaves_the_chat_working(topology: Topology) {
    const WITHHELD: &str = "You are not given the image/png file: the model's provider refused";
    let mut chat = start(topology).await;
    for (api, status) in APIS.into_iter().zip([400, 404, 500]) {
        speak(&mut chat, api).await;
        let refusal = Reply::error(status, "image input is not supported").header("x-should-retry", "false");
        chat.model.filter(ANY_PNG, refusal);
        chat.model.queue(download("a.pdf")).queue(download("a.png")).always(Reply::text("I cannot see it."));
        assert_eq!(chat.run(message(api, "look")).await.end(), "finished");
        let requests = chat.model.requests().len();
        assert_eq!(chat.run(message(api, "again")).await.end(), "finished");
        assert_eq!(chat.model.requests().len(), requests + 1);
        assert_eq!([ANY_PNG, WITHHELD, &base64(PDF)].map(|words| chat.times_told(words)), [0, 1, 1], "{api}");
    }
    // A model that takes no file at all gets a chat in which another has read one.
    chat.model.filter(&base64(PDF), Reply::error(400, "invalid content type"));
    assert_eq!(chat.run(message(APIS[2], "once more")).await.end(), "finished");
    assert_eq!(chat.times_told("You are not given the application/pdf file"), 1);
}

async fn a_chat_holds_files_up_to_its_bound(topology: Topology) {
    let chat = start(topology).await;
    for round in ["one", "two"] {
        chat.model.queue(download("large").and_call("download", json!({ "id": "large" }))).queue(Reply::text("Seen."));
        assert_eq!(chat.run(message("chat", round)).await.end(), "finished");
    }
    assert_eq!([chat.times_told(ANY_PNG), chat.times_told("this chat has no room left for it")], [3, 1]);
}

async fn a_models_file_parks_and_is_not_kept(topology: Topology) {
    let (mut chat, report) = (start(topology).await, report(LARGE));
    for api in APIS {
        speak(&mut chat, api).await;
        chat.model.queue(Reply::call("upload", json!({ "file": as_argument(&report) }))).always(Reply::text("Done."));
        let parked = chat.run(message(api, "upload")).await.waiting();
        let url = format!("{}/api/ai/assistant/actions?status=pending", chat.fixture.stack.url());
        let listed = Answer::to(http().get(url).bearer_auth(&chat.token.secret)).await;
        let file = json!({ "name": "report.txt", "mediaType": "text/plain", "size": LARGE });
        assert!(listed.body.contains(&format!(r#""files":[{file}]"#)) && listed.body.len() < 3000, "{listed:.3000?}");
        let steps = chat.run(decision(api, &parked[0], Decision::Approve)).await.steps();
        assert_eq!(steps, ["card approved", "text Done.", "finished"]);
        assert!(chat.fixture.app.last().body.contains(&report));
        assert_eq!(chat.times_told("The chat keeps only its size."), 1);
        assert!(chat.model.requests()[1].to_string().len() < 20_000 && shown_bytes(&chat, api).await < 10_000);
    }
    assert_eq!(chat.sent().len(), APIS.len());
}
