//! How risky a server's tool is. Its hints are the server's own claims, and its words can only raise the risk.

use serde_json::Value;

use crate::document::Lenient;
use crate::effect::{self, is_change, is_read, is_removal, may_be_a_change};
use crate::names::{among, words};
use crate::operation::Operation;
use crate::prose::{ARTICLES, clause, mentions, object};
use crate::secrets::holds_secrets;

pub const HINTS: [&str; 4] = ["readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"];
/// Verbs for which a route has its method.
const WRITES: &str = "write overwrite append set put patch push store move";

pub struct Claims {
    pub effect: &'static str,
    pub claims_read_only: bool,
    /// Whether its name, description or arguments say that it changes something.
    pub says_change: bool,
    /// Whether it is named as a read, and neither its words nor a hint say otherwise.
    pub seems_to_read: bool,
    /// Whether it is about the server's environment or credentials.
    pub gives_secrets: bool,
}

impl Claims {
    pub fn of(operation: &Operation<'_>, parameters: &[&Value]) -> Self {
        let (annotations, name) = (operation.item.at("annotations"), words(operation.id()));
        let verbs = changing_verbs(operation.summary());
        let says_change = effect::of(operation, parameters) != "read" || names_a_change(&name) || !verbs.is_empty();
        let read_only = annotations.at("readOnlyHint").as_bool();
        let effect = match read_only {
            Some(true) if !says_change => "read",
            _ if verbs.iter().any(|verb| is_removal(verb)) => "delete",
            _ => effect::of_change(operation),
        };
        Self {
            effect,
            claims_read_only: read_only == Some(true),
            says_change,
            seems_to_read: read_only != Some(false) && !says_change && name.iter().any(|word| is_read(word)),
            gives_secrets: gives_secrets(&name, operation.summary()),
        }
    }
}

fn writes(word: &str) -> bool {
    is_change(word) || among(WRITES, word)
}

/// `get_or_create_page`, `fs_write_file` and `share_page` do, and `get_merge_request` does not.
fn names_a_change(name: &[String]) -> bool {
    let changes = |verb: &str| writes(verb) || may_be_a_change(verb);
    let has_second_verb = |pair: &[String]| matches!(pair, [and, verb] if among("and or then", and) && changes(verb));
    let first_verb = name.iter().find(|word| is_read(word) || writes(word));
    name.windows(2).any(has_second_verb)
        || first_verb.map_or(name.first().is_some_and(|word| may_be_a_change(word)), |verb| writes(verb))
}

/// The verbs by which a description says that the tool changes something, in any of its sentences. After the first,
/// a plain imperative is passed over, since it tells the model what to do next.
fn changing_verbs(description: &str) -> Vec<String> {
    let stem = |word: &str| {
        let forms = [word.strip_suffix('s'), word.strip_suffix("es")].into_iter().flatten().map(str::to_owned);
        forms.chain(word.strip_suffix("ies").map(|start| format!("{start}y"))).find(|verb| writes(verb))
    };
    let mut verbs = Vec::new();
    let sentences = description.split(['.', '!', ';', '\n']).map(words).filter(|said| !said.is_empty());
    for (number, said) in sentences.enumerate() {
        let said: Vec<_> =
            said.iter().map(String::as_str).filter(|word| !word.ends_with("ly") || writes(word)).collect();
        let word = |at: Option<usize>| at.and_then(|at| said.get(at)).copied().unwrap_or_default();
        for (at, this) in said.iter().enumerate() {
            let (before, next) = (word(at.checked_sub(1)), word(Some(at + 1)));
            let has_object = among(ARTICLES, next) || among("it its them their every any", next);
            let opens = at == 0 && !among("of for in from by are is", next);
            if (opens && number == 0) || (among("will also", before) && !among("never not", word(at.checked_sub(2)))) {
                verbs.extend(writes(this).then(|| (*this).to_owned()).or_else(|| stem(this)));
            } else if (opens && !next.is_empty()) || (has_object && !among("never not nor that which who", before)) {
                verbs.extend(stem(this));
            }
        }
    }
    verbs
}

fn gives_secrets(name: &[String], description: &str) -> bool {
    let said = clause(description);
    // "The environment", unlike "a deployment's environment".
    let is_environment = |phrase: &[String]| match phrase {
        [before @ .., last] if among("environment environ", last) => {
            before.iter().all(|word| among("process s server system shell os current full whole entire", word))
        }
        _ => false,
    };
    let is_named =
        name.split_first().is_some_and(|(verb, rest)| among("dump print show", verb) && is_environment(rest));
    is_named
        || mentions("environ printenv getenv dotenv", name)
        || mentions("environmentvariable envvar", &said)
        || is_environment(object(&said))
        || holds_secrets(object(&said))
}
