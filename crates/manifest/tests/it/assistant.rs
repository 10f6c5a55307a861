//! The `assistant` section, and what its views make of a URL.

use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use toolgate_manifest::{AssistantSettings, Manifest, ModelApi};

use crate::{HEAD, parsed, problems};

const TOOLS: &str = "
  get:
    description: d
    effect: read
    input:
      properties: { id: { $ref: '#/$defs/id' }, site: { type: string }, raw: { type: boolean }, tags: { type: array } }
      required: [id]
      $defs: { id: { type: integer } }
    request: { method: GET, path: '/pages/{id}', query: { site: $site, raw: $raw, tag: $tags } }
  put: { description: d, effect: write, request: { method: PUT, path: /a } }
  hidden: { description: d, effect: read, surfaces: [mcp], request: { method: GET, path: /a } }
";

fn source(section: &str) -> String {
    format!("{HEAD}{TOOLS}assistant: {{ {section} }}")
}

/// As a service has it, after the registry has stored it.
fn settings(section: &str) -> AssistantSettings {
    Manifest::from_stored(&parsed(&source(section)).to_stored()).unwrap().assistant
}

#[test]
fn the_model_is_read_with_the_name_of_its_key() {
    assert_eq!(settings(""), AssistantSettings::default());
    let model = "model: { api: openai-chat, url: 'http://127.0.0.1:11434/v1', name: m, key: { env: MODEL_KEY } }";
    let read = settings(&format!("{model}, instructions: Be brief., transcript_ttl: 2d"));
    let model = read.model.unwrap();
    assert_eq!((model.api, model.key_variable.as_deref()), (ModelApi::OpenaiChat, Some("MODEL_KEY")));
    assert_eq!((read.instructions.as_deref(), read.transcript_ttl), (Some("Be brief."), Duration::from_hours(48)));
}

#[test]
fn each_mistake_is_reported_once_and_no_key_is_repeated() {
    let rows = "model: { api: antropic, url: 'http://m', name: m } => did you mean `anthropic`?
        model: { api: anthropic, name: m } => `url` is missing
        model: { api: anthropic, url: 'http://a:hunter2@m', name: m } => without a user name or password
        model: { MODEL, key: hunter2 } => `{ env: NAME }`
        model: { MODEL, key: { hunter2 } } => `{ env: NAME }`
        model: { MODEL, key: { env: KEY, value: hunter2 } } => `{ env: NAME }`
        model: { MODEL, key: { env: sk-hunter2 } } => not the key itself
        model: { MODEL, key: { env: TOOLGATE_MASTER_KEY } } => does not start with `TOOLGATE_`
        model: { MODEL, headers: { Authorization: Bearer hunter2 } } => `{ env: NAME }`
        model: { MODEL, headers: { api-key: hunter2 } } => `{ env: NAME }`
        model: { MODEL, headers: { team: { env: TOOLGATE_MASTER_KEY } } } => does not start with `TOOLGATE_`
        model: { MODEL, headers: { 'team: hunter2' } } => not a header's name
        model: { MODEL, headers: { team: hunter2é } } => ASCII characters
        model: { MODEL, headers: { team: a, Team: hunter2 } } => already given
        model: { MODEL, headers: { Host: hunter2 } } => how the request is carried
        model: { MODEL, headers: [hunter2] } => a mapping
        model: { MODEL, key: { env: KEY }, headers: { X-Api-Key: { env: OTHER } } } => where `key` is sent
        model: { MODEL, body: { messages: [] } } => holds the chat
        model: { MODEL, body: { Tools: [] } } => do not pass the gate
        model: { MODEL, body: { stream: false } } => streamed answer
        model: { MODEL, body: { store: null } } => keep chats at the provider
        model: { MODEL, body: { max_tokens: 0 } } => a whole number
        model: { MODEL, body: { max_completion_tokens: 9 } } => output limit is `max_tokens`
        model: { MODEL, body: { max_tokens: 9 }, max_output_tokens: 9 } => a second time
        model: { MODEL, max_output_tokens: many } => a whole number
        transcript_ttl: 30 => a duration with its unit
        veiws: [] => did you mean `views`?
        views: [{ url: /a }] => `type` is missing
        views: [{ url: 'https://app/a', type: t }] => a path with no host
        views: [{ url: '/#/a', type: t }] => no `#`
        views: [{ url: '/page-{id}', type: t }] => a whole segment
        views: [{ url: '/{id}?a={id}', type: t }] => `id` only once
        views: [{ url: '/{id}', type: t, tool: gett }] => unknown tool `gett`; did you mean `get`?
        views: [{ url: /a, type: t, tool: put }] => whose `effect` is `read`
        views: [{ url: /a, type: t, tool: hidden }] => on the `assistant` surface
        views: [{ url: '/{site}', type: t, tool: get }] => the tool requires `id`
        views: [{ url: '/{stie}/{id}', type: t, tool: get }] => did you mean `site`?
        views: [{ url: '/{tags}/{id}', type: t, tool: get }] => a list or object";
    for (section, message) in rows.lines().map(|row| row.trim().split_once(" => ").unwrap()) {
        let found = problems(&source(&section.replace("MODEL,", "api: anthropic, url: 'http://m', name: m,")));
        assert!(found.lines().count() == 1 && found.contains(message) && !found.contains("hunter2"), "{found}");
    }
}

#[test]
fn the_first_view_that_fits_gives_the_resource_and_typed_arguments() {
    let settings = settings(
        "views: [
          { url: '/pages/{id}', type: page, tool: get },
          { url: '/pages/*', type: form },
          { url: '/post.php?action=edit&post={id}&raw={raw}', type: post, tool: get },
          { url: '/{id}/on/{site}', type: copy, tool: get },
          { url: '/{site}/in/{section}', type: section },
          { url: /, type: home } ]",
    );
    let rows = r#"/pages/7 => page 7 {"id":7}
        https://app.example/pages/7/?tab=2#top => page 7 {"id":7}
        /pages/18446744073709551615 => page 18446744073709551615 {"id":18446744073709551615}
        /pages/18446744073709551616 => form - {}
        /pages/new => form - {}
        /post.php?raw=true&x=1&post=9007199254740993&action=edit => post 9007199254740993 {"id":9007199254740993,"raw":true}
        /post.php?action=trash&post=1&raw=true => none
        /post.php?action=edit&post=1&post=2&raw=true => none
        /3/on/007 => copy 3 {"id":3,"site":"007"}
        /a/in/b%2Fc => section b/c {"section":"b/c","site":"a"}
        https://app.example => home - {}
        /pages/7/more => none
        pages/7 => none
        about:blank => none"#;
    for (url, wanted) in rows.lines().map(|row| row.trim().split_once(" => ").unwrap()) {
        let found = settings.view_of(url).map_or("none".to_owned(), |view| {
            let id = view.resource_id.as_deref().unwrap_or("-");
            format!("{} {id} {}", view.resource_type, view.arguments.canonical())
        });
        assert_eq!(found, wanted, "{url}");
    }
    assert_eq!(settings.view_of(""), None);
}

#[test]
fn any_encoded_text_comes_back_as_it_was() {
    let settings = settings("views: [{ url: '/a/{name}?b={other}', type: t }]");
    let (mut random, letters) = (fastrand::Rng::with_seed(1), Vec::from_iter("aé/?#&=%+{}* \\\n\"7".chars()));
    for _ in 0..500 {
        let text: String = (0..random.usize(1..12)).map(|_| letters[random.usize(..letters.len())]).collect();
        let encoded = utf8_percent_encode(&text, NON_ALPHANUMERIC);
        let view = settings.view_of(&format!("/a/{encoded}?b={encoded}")).unwrap();
        assert_eq!(view.arguments.as_value(), &serde_json::json!({ "name": text, "other": text }));
    }
}
