//! `require`: what `check` refuses, what a condition gives, and that its cost is bounded.

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use toolgate_manifest::{Arguments, Condition, Facts, Lookup, RuleUser, Scope, Surface, Undecided};

use crate::{HEAD, parsed, problems};

/// The rule is on line 10.
fn with_rule(rule: &str) -> String {
    format!(
        "{HEAD}  t:
    description: d
    effect: write
    input: {{ properties: {{ id: {{ type: integer }}, title: {{}} }}, required: [id] }}
    request: {{ method: POST, path: '/a/{{id}}', body: {{ title: $title }} }}
    require:
      - {rule}"
    )
}

fn judge(that: &str, arguments: &Value, response: &Value) -> Result<bool, Undecided> {
    let [name, workspace] = ["editor", "acme"].map(String::from);
    let user = RuleUser {
        name,
        admin: false,
        scope: Scope::Content,
        surface: Surface::Mcp,
        workspace,
        groups: vec!["support".into()],
    };
    let arguments = Arguments::parse(&arguments.to_string()).unwrap();
    let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1_893_456_000);
    let condition = Condition::compile(that).unwrap_or_else(|error| panic!("{that}: {error}"));
    condition.holds(Facts { arguments: &arguments, user: &user, now, response: Some(response) })
}

fn rows(table: &str) -> impl Iterator<Item = (&str, &str)> {
    table.trim().lines().map(|row| row.trim().split_once(" => ").unwrap())
}

#[test]
fn a_mistake_in_a_condition_has_its_line_and_fix() {
    let table = "
        args.id = 1 => is not CEL at its line 1, column 9
        args.id > => is not CEL
        arg.id > 1 => unknown variable `arg` (text needs quotes); did you mean `args`?
        args.title == draft => unknown variable `draft`
        args.titel == 'a' => `titel` is not an argument; did you mean `title`?
        !has(args.titel) => `titel` is not an argument
        args['titel'] == 1 => `titel` is not an argument
        !('titel' in args) => `titel` is not an argument
        user.amdin => `user` has no `amdin`; did you mean `admin`?
        args.title.startswith('a') => unknown function `startswith`; did you mean `startsWith`?
        contains(args.title, 'a') => write `value.contains(…)`
        args.title.int() > 1 => write `int(value)`
        args.title.all(true) => `all` is misused
        args.title.all(x, y > x) => unknown variable `y`
        args.title.all(x, true) && x => unknown variable `x`
        response.status == 'draft' => add `get: /the/path`
        args.title.matches('(') => fix the pattern of `matches`
        'a'.matches(args.title) => must be a constant
        'yes' => must give true or false
        Page{id: 1} == 1 => no message types";
    let long = [
        (format!("{}true", "true && ".repeat(300)), "limit of 2000 characters"),
        (format!("{}true{}", "(".repeat(900), ")".repeat(900)), "limit of 24"),
        (format!("{}1 > 0", "1+".repeat(900)), "limit of 24"),
        (format!("args.title{} > 0", ".a".repeat(900)), "limit of 24"),
    ];
    for (that, words) in rows(table).chain(long.iter().map(|(that, words)| (that.as_str(), *words))) {
        let found = problems(&with_rule(&format!("{{ that: {}, else: No. }}", json!(that))));
        assert!(found.starts_with("m:10:17: ") && found.contains(words) && !found.contains('\n'), "{that}: {found}");
    }
}

#[test]
fn a_mistake_around_a_condition_has_its_line_and_fix() {
    let table = "
        { that: true } => `else` is missing
        { that: true, else: No., got: /a } => did you mean `get`?
        { that: true, else: No., get: 'a' } => must start with `/`
        { that: true, else: No., get: '/a/{di}' } => `{di}` is not an argument
        { that: true, else: No., get: '/a/{title}' } => must be required
        { that: true, else: No., get: '/a/../b' } => `..`
        { that: true, else: No., get: '/a?id={id}' } => is a constant
        { that: true, else: No., get: '/a?id=$id' } => is a constant
        { that: true, else: No., get: '/a?q=a b' } => percent-encode
        { that: true, else: No., get: '/a?_method=DELETE' } => only reads";
    for (rule, words) in rows(table) {
        let found = problems(&with_rule(rule));
        assert!(found.starts_with("m:10:") && found.contains(words), "{rule}: {found}");
    }
    assert!(problems(&with_rule(&["{ that: true, else: No. }"; 17].join("\n      - "))).contains("at most 16"));
    let shared = HEAD.replace("identity:", "require: [{ that: args.id > 0, else: No. }], identity:");
    assert!(problems(&shared).contains("move this rule"));
}

#[test]
fn an_argument_may_serve_a_rule_alone_and_a_get_keeps_its_shape() {
    let source = with_rule("{ get: '/b/{id}?fields=a,b', that: response.title == args.title, else: No. }");
    let manifest = parsed(&source.replace("'/a/{id}', body: { title: $title }", "/a"));
    let lookup = Lookup::of_rule(&manifest.tools["t"].require[0], &manifest.upstreams["cms"]).unwrap().unwrap();
    let request = lookup.build(&Arguments::parse(r#"{"id": "../c?d"}"#).unwrap()).unwrap();
    assert_eq!(request.uri(), "https://cms.example.com/api/b/..%2Fc%3Fd?fields=a,b");
}

#[test]
fn conditions_give_what_cel_says() {
    let arguments = json!({ "id": 9007199254740993_u64, "max": u64::MAX, "tags": ["a", "b"], "none": null, "n": 1.5 });
    let response =
        json!({ "id": 9007199254740992_u64, "whole": 7.0, "secret": "hidden", "rows": [{ "by": "editor" }] });
    let table = "
        args.id == 9007199254740993 && args.id == response.id + 1 => true
        args.id == response.id => false
        args.max == 18446744073709551615u && args.max > args.id => true
        args.max == 18446744073709551614u => false
        response.whole % 2 == 1 && args.n > 1 && args.n < 2 => true
        user.name == 'editor' && !user.admin && user.scope == 'content' => true
        user.surface == 'mcp' && user.workspace == 'acme' => true
        now == timestamp('2030-01-01T01:00:00+01:00') && now.getFullYear() == 2030 => true
        timestamp('2030-01-01T00:05:00Z') > now + duration('10m') => false
        has(args.none) && args.none == null && !has(args.absent) && !('absent' in args) => true
        args.tags.all(tag, tag in ['a', 'b']) && args.tags.exists_one(tag, tag.matches('^a$')) => true
        args.tags.map(tag, tag + '!').filter(tag, tag.startsWith('b')) == ['b!'] => true
        response.rows[0].by == user.name && size(response.rows) == 1 && type(args.id) == int => true
        args.absent > 1 || true => true
        args.absent != 'publish' => Missing(\"`absent`\")
        !(args.absent == 1) => Missing(\"`absent`\")
        response[response.secret] == 1 => Unfit
        response.rows[1].by == 'a' => Unfit
        response.whole * 1.2 > 8 => MixedNumbers
        response.whole + args.n > 8 => MixedNumbers
        args.n / 2 > 8 => MixedNumbers
        double(response.whole) * 1.2 > 8 => true
        args.tags > 1 => Unfit
        args.id * args.id > 0 => Unfit
        1 / (args.id - args.id) == 0 => Unfit
        timestamp(response.secret) > now => Unfit
        response.secret => NotBoolean
        args.none => NotBoolean";
    for (that, expected) in rows(table) {
        let verdict = judge(that, &arguments, &response);
        assert_eq!(verdict.map_or_else(|why| format!("{why:?}"), |holds| holds.to_string()), expected, "{that}");
    }
}

#[test]
fn large_values_cost_a_bounded_amount() {
    let arguments = json!({ "list": (0..5_000).collect::<Vec<_>>(), "text": "x".repeat(1 << 20) });
    let doubling = format!("size([args.text]{}) > 0", ".map(a, a + a + a + a)".repeat(12));
    for that in [
        "args.list.all(a, args.list.all(b, a + b >= 0))",
        "size(args.list.map(a, args.text)) > 0",
        "[args.text].all(text, args.list.all(a, size(text + text) > 0))",
        "args.list.exists(a, args.text.contains('y')) || true",
        &doubling,
    ] {
        assert_eq!(judge(that, &arguments, &Value::Null), Err(Undecided::TooCostly), "{that}");
    }
    assert_eq!(
        judge("size(args.list.map(a, a + 1)) == 5000 && size(args.text) > 0", &arguments, &Value::Null),
        Ok(true)
    );
}

#[test]
fn the_deepest_condition_runs_on_an_ordinary_stack() {
    let nested = |depth| format!("{}args.id > 0{}", "[1].all(x, ".repeat(depth), ")".repeat(depth));
    let chained = |depth| format!("args.id{} > 0", " + 1".repeat(depth));
    for shape in [&nested as &dyn Fn(usize) -> String, &chained] {
        let deepest = (1..).map(shape).take_while(|that| Condition::compile(that).is_ok()).last().unwrap();
        assert_eq!(judge(&deepest, &json!({ "id": 1 }), &Value::Null), Ok(true), "{deepest}");
    }
}

/// A condition, with its value in three-valued logic: `None` where it cannot be evaluated.
fn any_condition(random: &mut fastrand::Rng, numbers: &[i128; 3], depth: u32) -> (String, Option<bool>) {
    if depth == 0 {
        let [left, right] = [(); 2].map(|()| random.usize(..4));
        let (sign, test): (_, fn(&i128, &i128) -> bool) =
            [("==", i128::eq as fn(&_, &_) -> _), ("!=", i128::ne), ("<", i128::lt), (">=", i128::ge)]
                [random.usize(..4)];
        let value = numbers.get(left).zip(numbers.get(right)).map(|(left, right)| test(left, right));
        return (format!("args.n{left} {sign} response.n{right}"), value);
    }
    let [(left, a), (right, b)] = [(); 2].map(|()| any_condition(random, numbers, depth - 1));
    let decided_by = |winner| if [a, b].contains(&Some(winner)) { Some(winner) } else { a.and(b) };
    match random.u8(..3) {
        0 => (format!("({left}) && ({right})"), decided_by(false)),
        1 => (format!("({left}) || ({right})"), decided_by(true)),
        _ => (format!("!({left})"), a.map(|a| !a)),
    }
}

#[test]
fn random_conditions_agree_with_a_model_on_integers_of_64_bits() {
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..200 {
        let edge =
            [0, 1 << 53, i128::from(i64::MAX), i128::from(i64::MIN) + 2, i128::from(u64::MAX) - 2][random.usize(..5)];
        let numbers = [(); 3].map(|()| edge + random.i128(-2..=2));
        let values = json!({ "n0": numbers[0], "n1": numbers[1], "n2": numbers[2] });
        let depth = random.u32(..3);
        let (that, expected) = any_condition(&mut random, &numbers, depth);
        assert_eq!(judge(&that, &values, &values).ok(), expected, "{that} on {values}");
    }
}

#[test]
fn random_text_is_refused_or_evaluated_and_never_panics() {
    let words: Vec<_> = "args.a response now user 1 0u 1e400 'é' b'a' null true ( ) [ ] { } . , : ? ! - + % == < && \
                         in has( size( .all(x, x duration( timestamp( \\ ' ` .? é"
        .split(' ')
        .collect();
    let (mut random, mut evaluated) = (fastrand::Rng::with_seed(5), 0);
    for _ in 0..1_500 {
        let that = (0..random.usize(1..6)).map(|_| words[random.usize(..words.len())]).collect::<Vec<_>>().join(" ");
        match Condition::compile(&that) {
            Ok(_) => evaluated += usize::from(judge(&that, &json!({ "a": true }), &json!([1])).is_ok()),
            Err(error) => assert!(!error.to_string().contains("a fault in toolgate"), "{that}"),
        }
    }
    assert!(evaluated > 0);
}

#[test]
fn an_unquoted_negation_is_told_to_take_quotes() {
    for rule in [
        "that: !has(args.title)\n        else: No.",
        "that: !has(args.title) || true",
        "{ that: !user.admin, else: No. }",
    ] {
        let found = problems(&with_rule(rule));
        assert!(found.contains("put the whole text in quotes"), "{rule}: {found}");
    }
}
