//! Seeded random tests of what must hold for every input.

use fastrand::Rng;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use toolgate_manifest::Arguments;
use url::Url;

use crate::{build, template};

pub fn awkward_text(rng: &mut Rng) -> String {
    let pieces: Vec<_> = ".|..|/|\\|?|#|&|=|%|%2e|%2F|+| |;|@|:|\r\n|\0|\t|\"|$a|{b}|ü|😀|x|,|[|]".split('|').collect();
    (0..rng.usize(..4)).map(|_| pieces[rng.usize(..pieces.len())]).collect()
}

#[test]
fn a_value_fills_its_own_place_and_changes_nothing_else() {
    let template = template(
        "{ method: POST, path: '/p/{a}/{b}.json', query: { first: 1, c: $c, last: 2 }, headers: { X-D: $d },
           body: { c: $c, status: draft } }",
    );
    let mut rng = Rng::with_seed(1);
    for _ in 0..5_000 {
        let [a, b, c, d] = [(); 4].map(|()| awkward_text(&mut rng));
        let arguments = json!({ "a": a, "b": b, "c": c, "d": d }).to_string();
        let unfit = [&a, &b].iter().any(|text| ["", ".", ".."].contains(&text.as_str())) || d.contains(['\n', '\0']);
        let built = build(&template, &arguments);
        assert_eq!(built.is_err(), unfit, "{arguments}");
        let Ok(request) = built else { continue };

        // This parser resolves dot segments and backslashes, as a lenient server would.
        let url = Url::parse(&request.uri().to_string()).unwrap();
        let segments: Vec<_> =
            url.path_segments().unwrap().map(|s| percent_decode_str(s).decode_utf8_lossy()).collect();
        let query: Vec<_> = url.query_pairs().map(|(key, value)| [key, value]).collect();
        let headers: Vec<_> = request.headers().iter().map(|(name, value)| (name.as_str(), value.as_bytes())).collect();
        assert_eq!((url.authority(), url.fragment()), ("cms.example.com", None));
        assert_eq!(segments, ["api", "p", &a, &format!("{b}.json")]);
        assert_eq!(query, [["first", "1"], ["c", &c], ["last", "2"]]);
        assert_eq!(headers, [("x-d", d.as_bytes()), ("content-type", b"application/json")]);
        assert_eq!(serde_json::from_str::<Value>(request.body()).unwrap(), json!({ "c": c, "status": "draft" }));
    }
}

pub fn any_value(rng: &mut Rng, depth: u8) -> Value {
    match rng.u8(..if depth == 0 { 5 } else { 7 }) {
        0 => rng.i32(..).into(),
        1 => rng.u64(..).into(),
        2 => rng.f64().into(),
        3 => awkward_text(rng).into(),
        4 => rng.bool().then(|| rng.bool()).into(),
        5 => (0..rng.u8(..4)).map(|_| any_value(rng, depth - 1)).collect(),
        _ => (0..rng.u8(..5)).map(|_| (awkward_text(rng), any_value(rng, depth - 1))).collect(),
    }
}

/// The same value, with keys in any order and small integers in any form.
fn respell(value: &Value, rng: &mut Rng) -> String {
    match value {
        Value::Object(object) => {
            let mut entries: Vec<_> =
                object.iter().map(|(k, v)| format!("{} : {}", json!(k), respell(v, rng))).collect();
            rng.shuffle(&mut entries);
            format!("{{ {} }}", entries.join(", "))
        }
        Value::Array(items) => format!("[{}]", items.iter().map(|v| respell(v, rng)).collect::<Vec<_>>().join(",")),
        _ if value.as_i64().is_some_and(|n| i32::try_from(n).is_ok()) => {
            format!("{value}{}", ["", ".0", "e0"][rng.usize(..3)])
        }
        _ => value.to_string(),
    }
}

#[test]
fn the_canonical_form_depends_on_the_value_alone_and_loses_nothing() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..2_000 {
        let value = json!({ "b": any_value(&mut rng, 3), "a": any_value(&mut rng, 3) });
        let [one, other] = [(); 2].map(|()| Arguments::parse(&respell(&value, &mut rng)).unwrap());
        assert_eq!((&one, one.canonical()), (&other, other.canonical()));
        assert_eq!(serde_json::from_str::<Value>(&one.canonical()).unwrap(), value);
    }
}
