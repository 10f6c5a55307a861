//! `toolgate demo` with a model given by flags.

use serde_json::{Value, json};
use toolgate_scripted_model::{Reply, ScriptedModel};

use crate::{
    first_minute::{assert_fits_a_screen, recipes::blocks_under},
    harness::{Process, http, toolgate},
};

#[tokio::test]
async fn the_documented_request_reaches_the_model_that_the_flags_name() {
    let (folder, model) = (tempfile::tempdir().unwrap(), ScriptedModel::start("openai-chat").await);
    model.require_key("key");
    model.queue(Reply::call("get_current_resource", json!({}))).queue(Reply::text("Bicycles."));
    let command = toolgate(&["demo", "--cms-listen", "127.0.0.1:0", "--model-api", "openai-chat"])
        .args(&["--model-url", &model.url(), "--model", "a: model # 1", "--model-key-env", "KEY"])
        .args(&["--model-header", "team=a=b", "--model-header-env", "api-key=KEY", "--model-max-output-tokens", "99"])
        .env("TOOLGATE_DATA", folder.path())
        .on_free_ports();
    command.clone().fails_with(&["needs KEY in its environment"]).await;
    let command = command.env("KEY", "key");
    command.clone().args(&["--model-body", r#"{"store":true}"#]).fails_with(&["`store`", "remove it"]).await;
    command.clone().args(&["--model-header", "team"]).fails_with(&["--model-header has no `=`"]).await;
    model.allow_field("seed");
    let demo = Process::start("demo", command.args(&["--model-body", r#"{"seed":1}"#])).await;

    assert_fits_a_screen(&demo.stdout());
    assert!(demo.stdout().contains("The chat with your model") && !demo.stdout().contains("needs a model"));
    let recipe = blocks_under("The chat").pop().unwrap().replace("http://127.0.0.1:7400", &demo.url("http"));
    let making = Vec::from_iter(recipe.split_once("$(toolgate ").unwrap().1.split(')').next().unwrap().split(' '));
    let token = toolgate(&making).env("TOOLGATE_DATA", folder.path()).ok().await.stdout;
    let words = shlex::split(&recipe[recipe.find("curl").unwrap()..].replace("\\\n", "")).unwrap();
    let mut body: Value = serde_json::from_str(words.last().unwrap()).unwrap();
    let send = async |body: &Value| {
        let request = http().post(&words[2]).bearer_auth(token.trim()).json(body);
        request.send().await.unwrap().text().await.unwrap()
    };
    let events = send(&body).await;
    assert!(events.contains(r#"\"resourceType\":\"page\""#) && events.contains("Bicycles."), "{events}");
    assert_eq!(model.requests()[0]["model"], "a: model # 1");
    assert_eq!([&model.requests()[0]["max_tokens"], &model.requests()[0]["seed"]], [99, 1]);
    assert_eq!([model.header("team"), model.header("api-key")], [["a=b"], ["key"]]);

    body["messages"][0]["content"] = json!("And who wrote it?");
    model.queue(Reply::text("Nobody."));
    let events = send(&body).await;
    assert!(events.contains("Nobody."), "{events}");
}
