//! Each mistake of a manifest is reported once, with its position and its fix.

use serde_json::{Value, json};

use crate::{HEAD, problems};

/// Lays each row's keys over the sound mapping at `pointer`. A row is `keys => message`; `null` removes a key.
fn each_gives_one_problem(pointer: &str, rows: &str) {
    let mut wrong = Vec::new();
    for (keys, message) in rows.trim().lines().map(|row| row.trim().split_once(" => ").unwrap()) {
        let mut manifest: Value = serde_saphyr::from_str(HEAD).unwrap();
        manifest["tools"] = json!({ "t": {
            "description": "d",
            "effect": "write",
            "input": { "required": ["id", "tags"], "properties": { "id": {}, "title": {}, "tags": { "type": "object" }, "2fa": {} } },
            "request": { "method": "POST", "path": "/pages", "body": { "title": "$title" } },
        } });
        if !pointer.starts_with("/tools/") {
            manifest["tools"]["t"]["audit_values"] = json!(["id", "tags", "2fa"]);
        }
        let target = manifest.pointer_mut(pointer).unwrap().as_object_mut().unwrap();
        target.extend(serde_saphyr::from_str::<serde_json::Map<_, _>>(&format!("{{ {keys} }}")).unwrap());
        target.retain(|_, value| !value.is_null());
        let problems = problems(&manifest.to_string());
        if problems.lines().count() != 1 || !problems.contains(message) || problems.contains("hunter2") {
            wrong.push(format!("{keys}\n{problems}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn at_the_top() {
    each_gives_one_problem(
        "",
        "workspace: null => `workspace` is missing
        workspace: 'a b' => `a b` cannot be a name
        workspace: 7 => must be text; put it in quotes
        billing: {} => unknown key `billing`; use one of: workspace,
        limits: { calls_per_minute: 0 } => a whole number from 1
        limits: { answer_bytes: 8388609 } => from 1000 to 8388608
        tools: { call_read_tool: { description: d, effect: read, request: { method: GET, path: / } } } => reserved
        tools: { a: { description: d, effect: read, request: { method: GET, path: / }, result: { total: 'a b' } } } => a header's name
        tools: { a: { description: d, effect: write, request: { method: POST, path: / }, result: { next: Link } } } => repeat a change
        limits: { approval_ttl: 60 } => a duration with its unit
        limits: { assistant_messages: { cuont: 1 } } => did you mean `count`?
        limits: { budgets: [{ effects: [delte], count: 1, per: 1h }] } => delete
        limits: { budgets: [{ effects: [delete], per: 1h }] } => `count` is missing
        limits: { budgets: [{ effects: [delete], count: 1, per: 32d }] } => 31
        limits: { budgets: [{ effects: [], count: 1, per: 1h }] } => effect
        audit: { keep_for: 90 } => a duration with its unit
        audit: { arguments: all } => use one of: names, full
        tools: [a] => `tools` must be a mapping
        upstreams: null => there is no upstream
        upstreams: { a: &u { url: 'http://a', identity: { type: credential } }, b: *u } => name one of: a, b
        tools: { a.b: { description: d, effect: read, request: { method: GET, path: / } } } => cannot be a name
        tools: { search_tools: { description: d, effect: read, request: { method: GET, path: / } } } => reserved",
    );
}

#[test]
fn in_the_marks_for_untrusted_text() {
    assert!(problems(&format!("{HEAD}trust: {{ known: [*@acme.example] }}")).contains("put the pattern in quotes"));
    each_gives_one_problem(
        "",
        "trust: { known: ['*'] } => `*` cannot be a known destination; write a whole value, or one of
        trust: { known: ['https://acme.example*'] } => cannot be a known destination
        trust: { known: ['@acme.example'] } => put `*` before the `@`
        trust: { known: [7] } => put it in quotes
        trust: { forget_after: 12 } => a duration with its unit
        trust: { allways: true } => did you mean `always`?",
    );
    each_gives_one_problem(
        "/tools/t",
        "sends_to: title => `anyone`, or a list of arguments in brackets
        sends_to: [titel] => did you mean `title`?
        sends_to: [tag.id] => did you mean `tags`?
        sends_to: [tags.owner] => `input` declares no field `owner`, so name the whole argument
        sends_to: ['tags[0]'] => leave out the brackets
        result: { vouches: [$.email] } => can never match
        untrusted: true => put `untrusted` under this tool's `result`
        result: { untrusted: maybe } => `true` or `false`",
    );
}

#[test]
fn in_an_upstream() {
    each_gives_one_problem(
        "/upstreams/cms",
        "url: cms.example.com => a full `http://` or `https://` URL
        url: 'ftp://cms' => a full `http://`
        url: 'https://admin:hunter2@cms' => without a user name or password
        url: 'https://cms/?key=hunter2' => without `?` or `#`
        url: 'https://cms/#a' => without `?` or `#`
        url: 'https://{host}/' => no placeholder
        timeout: 301s => from 1ms to 5m
        identity: null => `identity` is missing
        identity: none => a mapping with a `type`
        identity: { type: none } => serves `read` tools only
        identity: { type: credentials, scheme: Bearer } => did you mean `credential`?
        identity: { type: credential, audience: a } => unknown key `audience`
        identity: { type: credential, scheme: 'Bearer hunter2' } => one word
        identity: { type: credential, header: Host } => a header for credentials
        identity: { type: assertion } => `audience` is missing
        privileges: { path: '/users/{id}' } => `{id}` is not an argument
        privileges: { path: /me, keep: [a], drop: [b] } => cannot be used together",
    );
}

#[test]
fn in_a_tool() {
    each_gives_one_problem(
        "/tools/t",
        "description: null, descripton: d => unknown key `descripton`; did you mean `description`?
        description: ' ' => not empty
        effect: publsh => did you mean `publish`?
        effect: publish => needs `confirm`
        effect: delete, surfaces: [mcp] => needs `confirm`
        confirm: local => is low risk
        effect: bulk, confirm: exempt => with its reason
        effect: bulk, confirm: { exempt: '' } => not empty
        effect: bulk, confirm: true => one of: local, route, human
        effect: bulk, confirm: route, request: { method: POST, path: /, body: $tags } => `body` must be a mapping
        effect: bulk, confirm: route, request: { method: GET, path: / } => use a method that has one
        effect: bulk, confirm: route, request: { method: PUT, path: /, body: { confirm: true } } => remove `confirm`
        effect: read, request: { method: delete, path: / } => `effect` cannot be `read`
        surfaces: [] => at least one item
        surfaces: mcp => must be a list
        admin: 'yes' => `true` or `false`
        upstream: cmss => did you mean `cms`?
        audit_values: [id], preview: { summary: '{tags}' } => nothing uses the argument `2fa`
        require: [] => `require` must be a list of rules
        audit_values: [ID] => `ID` is not an argument; did you mean `id`?
        preview: { effects: ['Publish {page}'] } => `page` is not an argument; use one of: id, title
        result: { keep: ['items[0].id'] } => leave out the brackets
        result: { drop: [$.salary] } => one dot between them
        result: { drop: ['pay*'] } => one whole key
        result: { hide: ['a, b'] } => an item of its own
        result: { reveal: [a..b] } => can never match
        result: { mask: [emails] } => did you mean `email`?
        result: { failed_when: args.id == 1 } => sees only `response`
        result: { failed_when: 'response.ok ==' } => `failed_when`
        result: { forbidden: empty } => on `read` tools only",
    );
}

#[test]
fn in_a_schema() {
    each_gives_one_problem(
        "/tools/t/input",
        "type: array => must be `object`
        properties: null, propertys: { title: {} } => did you mean `properties`?
        properties: [title] => `properties` must be of type object
        id: { type: string } => an argument goes under `properties`
        $defs: { a: { item: { type: string } } } => did you mean `items`?
        required: id => `required` must be of type array
        required: [titel] => did you mean `title`?
        required: [], properties: { title: {}, confirm: {} } => no argument may be named `confirm`
        $schema: 'http://json-schema.org/draft-07/schema#' => remove this `$schema`
        $defs: { a: { type: strng } } => the schema's `type` must be one of:
        $defs: { a: { items: { maxLenght: 3 } } } => did you mean `maxLength`?
        $defs: { a: { anyOf: [{ nullable: true }] } } => list \"null\" in `type`
        $defs: { a: { maximum: ten } } => `maximum` must be of type number
        $defs: { a: { $ref: 'https://schemas.invalid/a' } } => a remote `$ref` is never fetched
        $defs: { a: { $ref: '#/$defs/b' } } => leads nowhere
        required: [], properties: { title: { pattern: '(' } } => not a usable regular expression
        required: [], properties: { title: { pattern: '^(?!a)' } } => not a usable regular expression",
    );
}

#[test]
fn in_a_request() {
    each_gives_one_problem(
        "/tools/t/request",
        "method: PSOT => did you mean `POST`?
        method: GET => a GET request cannot have a `body`
        path: pages => must start with `/`
        path: '/a?b=1' => put parameters under `query`
        path: '/a#b' => cannot hold `#`
        path: /a/../b => `.` or `..` segment
        path: /a/%2E%2e => `.` or `..` segment
        path: //other/a => empty segment
        path: '/%2{id}' => starts no escape
        path: '/{id' => brace without its partner
        path: '/${id}' => remove the `$`
        path: /pages/$id => write `{id}`
        path: '/pages/:id' => write `{id}`
        path: '/{slug}' => `{slug}` is not an argument
        path: '/{title}' => must be required
        path: '/{tags}' => must have the type string
        body: { a: [$titel] } => `$titel` is not an argument; did you mean `title`?
        body: { a: ['{title}'] } => write `$title`
        query: { a: '${title}' } => write `$title`
        headers: { X-A: '{{title}}' } => write `$title`
        body: { a: $2fa } => start its name with a letter
        body: { a: 1e30 } => too large to keep exact
        body: { _method: DELETE } => overrides the method
        query: { _method: $title } => overrides the method
        query: { filter: { a: $id } } => `filter[name]`
        query: { a: null } => `a` has no value
        headers: { Authorization: hunter2 } => says who the user is
        headers: { cookie: a } => says who the user is
        headers: { X_API_KEY: $id } => says who the user is
        headers: { Host: a } => carried or routed
        headers: { Content-Length: 1 } => carried or routed
        headers: { Transfer-Encoding: a } => carried or routed
        headers: { X-HTTP-Method-Override: a } => carried or routed
        headers: { X-Forwarded-Host: $id } => cannot take an argument
        headers: { Content-Type: $id } => constant JSON type
        headers: { Content-Type: application/x-www-form-urlencoded } => constant JSON type
        headers: { 'a b': c } => not a valid name
        headers: { a: \"b\\nc\" } => line break",
    );
}

#[test]
fn all_are_reported_together_in_the_order_of_the_file() {
    let source = format!(
        "{HEAD}  a:
    description: é
    description: again
    effect: publsh
    input: {{ properties: {{ title: {{ title: é, minLength: x }} }} }}
    request:
      method: POST
      path: /a/{{id}}
      body: {{ list: [1, $titel] }}
  b: {{ effect: read, reqest: {{}} }}
"
    );
    let expected = "\
m:6:5: `description` is already given on line 5; remove or rename one
m:7:13: tool `a`: `effect` cannot be `publsh`; did you mean `publish`?
m:8:58: tool `a`: the schema's `minLength` must be of type integer, not a string
m:11:13: tool `a`: `{id}` is not an argument; use one of: title
m:12:25: tool `a`: `$titel` is not an argument; did you mean `title`?
m:13:3: tool `b`: `description` is missing; add it under `b`
m:13:22: tool `b`: unknown key `reqest`; did you mean `request`?";
    for saved in [source.clone(), format!("\u{feff}{}", source.replace('\n', "\r\n"))] {
        assert_eq!(problems(&saved), expected);
    }
}

#[test]
fn in_the_yaml_itself() {
    for (source, start) in [
        ("", "m:1:1: a manifest is a mapping"),
        ("# nothing\n- a", "m:1:1: a manifest is a mapping"),
        ("workspace: a\nedition: b: c", "m:2:11: this is not valid YAML"),
        ("workspace: a\nedition: *b", "m:2:10: this is not valid YAML"),
        ("workspace: a\n---\nworkspace: b", "m:3:1: a manifest is one YAML document"),
        ("workspace: !env NAME", "m:1:17: YAML reads a leading `!` as a tag"),
        ("workspace: a\naudit: { keep: 1, or so }", "m:2:19: unknown key `or so`; inside `{ }`, text with a comma"),
    ] {
        let problems = problems(source);
        assert!(problems.starts_with(start), "{source}: {problems}");
    }
}

#[test]
fn a_repeated_key_is_never_dropped_silently() {
    for body in ["{ 1: a, 1: b }", "{ 1: a, k: b, k: c }", "{ <<: { k: a, k: b } }", "{ 1: a, '1': b }"] {
        let tool = format!("{{ description: d, effect: write, request: {{ method: PUT, path: /, body: {body} }} }}");
        let problems = problems(&format!("{HEAD}  t: {tool}"));
        assert!(problems.starts_with("m:4:") && problems.contains("is already given"), "{body}: {problems}");
    }
}
