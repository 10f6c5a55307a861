//! What holds for random catalogs and queries.

use fastrand::Rng;
use serde_json::{Value, json};
use toolgate_search::{Effect, Found, Index, Tool, Visible};

/// Some share a start or an end, so that near spellings are tried.
const NOUNS: &str = "page pages pager pageant pagoda pagination homepage webpage issue ticket label tag user account \
    hook webhook state close my report reporter Seite Seiten 記事 公開 страницу";
const HARMLESS_VERBS: &str = "get list show create add edit close rename publish find what which";
const DESTRUCTIVE_VERBS: &str = "delete remove cancel unpin clear löschen";

struct Made {
    name: String,
    description: String,
    effect: Effect,
    input: Value,
}

fn word(rng: &mut Rng, words: &str) -> String {
    rng.choice(words.split(' ').collect::<Vec<_>>()).unwrap().into()
}

/// Some are numbered, and so rare.
fn nouns(rng: &mut Rng, most: usize) -> String {
    let noun = |rng: &mut Rng| word(rng, NOUNS) + &if rng.bool() { rng.u8(..40).to_string() } else { String::new() };
    (0..rng.usize(1..=most)).map(|_| noun(rng)).collect::<Vec<_>>().join(" ")
}

fn catalog(rng: &mut Rng) -> Vec<Made> {
    let tools = rng.choice([3, 20, 150]).unwrap();
    let made = |number| {
        let effect = rng.choice([Effect::Read, Effect::Change, Effect::Delete]).unwrap();
        let verb = word(rng, if effect == Effect::Delete { DESTRUCTIVE_VERBS } else { HARMLESS_VERBS });
        Made {
            name: format!("{verb}_{}_{number}", word(rng, NOUNS)),
            description: format!("{verb} {}. {}", nouns(rng, 3), nouns(rng, 6)),
            input: json!({ "properties": { nouns(rng, 1): { "enum": [nouns(rng, 2)] } } }),
            effect,
        }
    };
    (0..tools).map(made).collect()
}

fn index<'a>(tools: impl Iterator<Item = &'a Made>) -> Index {
    let tool = |Made { name, description, effect, input }: &'a Made| Tool {
        name,
        title: "",
        domain: "",
        description,
        effect: *effect,
        input,
    };
    Index::new(tools.map(tool), &Value::Null)
}

fn all(count: usize) -> Visible {
    (0..count).map(|_| true).collect()
}

#[test]
fn hidden_tools_change_no_result_order_or_count() {
    for seed in 0..30 {
        let rng = &mut Rng::with_seed(seed);
        let (tools, share) = (catalog(rng), rng.f32());
        let shown: Vec<_> = (0..tools.len()).filter(|_| rng.f32() < share).collect();
        let visible = (0..tools.len()).map(|place| shown.contains(&place)).collect();
        let (whole, part) = (index(tools.iter()), index(shown.iter().map(|place| &tools[*place])));
        for _ in 0..30 {
            let query = match rng.u8(..6) {
                0 => rng.choice(&tools).unwrap().name.clone(),
                1 => nouns(rng, 120),
                2 => format!("{} {}", word(rng, DESTRUCTIVE_VERBS), nouns(rng, 2)),
                3 => nouns(rng, 2),
                _ => format!("{} {}", word(rng, HARMLESS_VERBS), nouns(rng, 3)),
            };
            let Found { best, total } = part.search(&query, &all(shown.len()));
            let alone = Found { best: best.into_iter().map(|place| shown[place]).collect(), total };
            assert_eq!(whole.search(&query, &visible), alone, "seed {seed}: {query}");
        }
    }
}

#[test]
fn a_harmless_verb_gets_a_destructive_tool_first_only_if_nothing_else_matches() {
    for seed in 0..30 {
        let rng = &mut Rng::with_seed(seed);
        let tools = catalog(rng);
        let (index, visible) = (index(tools.iter()), all(tools.len()));
        let deletes = |place: &usize| tools[*place].effect == Effect::Delete;
        for _ in 0..30 {
            let query = format!("{} the {}", word(rng, HARMLESS_VERBS), nouns(rng, 3));
            let Found { best, total } = index.search(&query, &visible);
            if best.first().is_some_and(deletes) {
                assert!(best.len() == total && best.iter().all(deletes), "seed {seed}: {query}");
            }
        }
    }
}

#[test]
fn a_tool_comes_first_for_its_name() {
    for seed in 0..20 {
        let tools = catalog(&mut Rng::with_seed(seed));
        let (index, visible) = (index(tools.iter()), all(tools.len()));
        for (place, tool) in tools.iter().enumerate() {
            assert_eq!(index.search(&tool.name, &visible).best[0], place, "seed {seed}: {}", tool.name);
        }
    }
}
