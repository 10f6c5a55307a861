//! Fuzzes the manifest reader, the reader of arguments, and the requests that a template builds from them.

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use toolgate_fuzz::Fuzzer;
use toolgate_manifest::{Arguments, InputSchema, Manifest, RequestTemplate};
use url::Url;

use crate::{HEAD, compiled};

const TOOL: &str = "  t:
    description: d
    effect: write
    input: { properties: { a: {}, b: { type: array }, c: {}, d: {}, e: {}, f: {} }, required: [a, b] }
    request:
      method: POST
      path: '/p/{a}/{b}.json'
      query: { first: 1, c: $c, 'e[status]': draft, e: $e, f: $f, last: 2 }
      styles: { e: deep, f: pipe }
      headers: { X-D: $d }
      body: { c: $c, status: draft, inner: [$e] }
";
const ARGUMENTS: [&str; 3] = [
    r#"{"a":"x","b":["y",2],"c":["z",1.5],"d":"w","e":{"k":"v","n":{"m":[1,{"o":true}]}},"f":["p","q"]}"#,
    r#"{"a":9007199254740993,"b":"\u00e9\ud83d\ude00","c":null,"d":["a","b"],"e":{"s":null},"f":{"k":7.0}}"#,
    r#"{ "a": "a/b", "b": [true] }"#,
];
const ARGUMENT_WORDS: &str =
    "a b c d e f status Status status] [status] first last _method ../ %2F %0d%0a | &last=3 $a {b}";

fn numbers_as_floats(value: &Value) -> Value {
    match value {
        Value::Number(number) => number.as_f64().into(),
        Value::Array(items) => items.iter().map(numbers_as_floats).collect(),
        Value::Object(members) => members.iter().map(|(key, value)| (key, numbers_as_floats(value))).collect(),
        other => other.clone(),
    }
}

#[test]
fn arguments_mean_what_they_mean_to_serde_json_and_their_canonical_form_is_stable() {
    Fuzzer { seeds: &ARGUMENTS, dictionary: ARGUMENT_WORDS, rounds: 5_000 }.text(|text, _| {
        let Ok(arguments) = Arguments::parse(text) else { return false };
        let plain = if text.trim_ascii().is_empty() { json!({}) } else { text.parse().unwrap() };
        assert_eq!(numbers_as_floats(arguments.as_value()), numbers_as_floats(&plain));
        let again = Arguments::parse(&arguments.canonical()).unwrap();
        assert_eq!((&again, again.canonical()), (&arguments, arguments.canonical()));
        true
    });
}

/// A value, or each item of a list, as text.
fn texts(value: &Value) -> Vec<String> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter();
    items.filter(|item| !item.is_null()).map(|item| item.as_str().map_or(item.to_string(), String::from)).collect()
}

#[test]
fn a_built_request_keeps_its_shape() {
    let template = compiled(&format!("{HEAD}{TOOL}"));
    Fuzzer { seeds: &ARGUMENTS, dictionary: ARGUMENT_WORDS, rounds: 5_000 }.text(|text, _| {
        let Ok(arguments) = Arguments::parse(text) else { return false };
        let Ok(request) = template.build(&arguments) else { return false };
        let given = |name| texts(&arguments.as_value()[name]);

        let url = Url::parse(&request.uri().to_string()).unwrap();
        assert_eq!((request.method().as_str(), url.authority(), url.fragment()), ("POST", "cms.example.com", None));
        let segments = url.path_segments().unwrap().map(|segment| percent_decode_str(segment).decode_utf8().unwrap());
        assert_eq!(Vec::from_iter(segments), ["api", "p", &given("a")[0], &(given("b").join(",") + ".json")]);

        let query: Vec<_> = url.query_pairs().collect();
        let sent = |name: &str| {
            let pairs = query.iter().filter(|(key, _)| key.to_lowercase().starts_with(name));
            pairs.map(|(_, value)| value.to_string()).collect::<Vec<_>>()
        };
        assert_eq!([sent("first"), sent("e[status]"), sent("last")], [["1"], ["draft"], ["2"]]);
        assert_eq!(sent("c"), given("c"));
        assert!(
            query.iter().all(|(key, _)| key.starts_with("e[") || ["first", "c", "e", "f", "last"].contains(&&**key))
        );

        let headers = request.headers();
        assert!(headers.keys().all(|name| name == "x-d" || name == "content-type"));
        let values = headers.get_all("x-d").iter().map(|value| str::from_utf8(value.as_bytes()).unwrap());
        assert_eq!(Vec::from_iter(values), given("d"));
        assert!(!given("d").concat().contains(['\r', '\n', '\0']));

        let mut body = json!({ "status": "draft", "inner": Vec::from_iter(arguments.get("e")) });
        body.as_object_mut().unwrap().extend(arguments.get("c").map(|c| ("c".into(), c.clone())));
        assert_eq!(request.body().parse::<Value>().unwrap(), body);
        true
    });
}

const MANIFEST_WORDS: &str = r##"$a $c $$ {a} {b} ${a} %2e %2E%2e % %4 // /* */ &x *x <<: !!binary --- ? - | > ~ .inf 0x1 0s 999999999h
    $ref $defs #/$defs/A {"$ref":"#"} {"$ref":"#/$defs/A"} allOf pattern required default enum type array object form body
    query headers styles spread deep comma Host Cookie _method GET DELETE confirm human preview result keep drop timeout
    require admin editions schemas audit_values"##;

#[test]
fn a_manifest_is_refused_with_a_place_or_is_usable_and_stays_within_its_upstream() {
    let yaml = [format!("{HEAD}{TOOL}"), crate::files::documented_example().into()];
    let json = yaml.each_ref().map(|yaml| serde_saphyr::from_str::<Value>(yaml).unwrap().to_string());
    let calls = [ARGUMENTS[0], r#"{"a":"e","b":"2e","id":"2e"}"#].map(|call| Arguments::parse(call).unwrap());
    Fuzzer { seeds: &[yaml, json].concat(), dictionary: MANIFEST_WORDS, rounds: 300 }.text(|text, _| {
        let manifest = match Manifest::parse(text) {
            Ok(manifest) => manifest,
            Err(problems) => {
                // The reader's thread turns a panic into this message.
                assert!(!problems.to_string().contains("a fault in toolgate"));
                assert!(problems.to_string().lines().all(|line| line.starts_with("manifest:")), "{problems}");
                return false;
            }
        };
        assert_eq!(Manifest::from_stored(&manifest.to_stored()).unwrap(), manifest);
        for tool in manifest.tools.values() {
            InputSchema::compile(&manifest.schemas.complete(&tool.input)).unwrap();
            InputSchema::compile(&manifest.schemas.listed().complete(&manifest.schemas.list_input(&tool.input)))
                .unwrap();
            manifest.schemas.read_integers(&tool.input, &mut Arguments::parse(r#"{"a":["1"],"id":"2"}"#).unwrap());
            let Some(route) = tool.route() else { continue };
            let upstream = &manifest.upstreams[&route.upstream];
            let template = RequestTemplate::compile(&route.request, upstream).unwrap();
            for request in calls.iter().filter_map(|call| template.build(call).ok()) {
                let url = Url::parse(&request.uri().to_string()).unwrap();
                assert!(url.as_str().starts_with(upstream.url.as_str().trim_end_matches('/')), "{url}");
                assert_eq!(url.origin(), upstream.url.origin());
                assert_eq!(url.path().matches('/').count(), request.uri().path().matches('/').count(), "{url}");
                assert!(["host", "authorization", "cookie"].iter().all(|name| !request.headers().contains_key(*name)));
            }
        }
        true
    });
}

#[test]
fn a_condition_gets_from_an_answer_what_the_whole_would_give_it() {
    let named = toolgate_manifest::Condition::compile("response.a == response.b || has(response.c)").unwrap();
    Fuzzer { seeds: &ARGUMENTS, dictionary: ARGUMENT_WORDS, rounds: 3_000 }.bytes(|text, _| {
        let Ok(mut whole) = serde_json::from_slice::<Value>(text) else {
            drop(named.read_response(text));
            return false;
        };
        whole.as_object_mut().into_iter().for_each(|all| all.retain(|key, _| ["a", "b", "c"].contains(&&**key)));
        assert_eq!(named.read_response(text), Ok(whole));
        true
    });
}
