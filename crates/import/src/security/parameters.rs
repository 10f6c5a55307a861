//! What becomes of a parameter that is named like a credential: it may repeat the identity, or be another service's.

use std::collections::{HashMap, HashSet};

use toolgate_manifest::{Reserved, plain_name as plain};

use super::Security;
use crate::document::{Document, Lenient};
use crate::names::among;
use crate::operation::Operation;
use crate::prose::{clause, subject};

/// With this many uses, a name is the app's own, whatever its description.
const MANY: usize = 3;

fn is_credential(name: &str) -> bool {
    matches!(Reserved::of(name), Some(Reserved::ApiKey | Reserved::Credential))
        && !among("authorization clientsecret", &plain(name))
}

/// The names that most operations take, each with the number of those that do.
pub(super) fn widespread(
    document: &Document,
    operations: &[Operation<'_>],
    is_declared: impl Fn(&str) -> bool,
) -> HashMap<String, usize> {
    let mut uses: HashMap<_, usize> = HashMap::new();
    for operation in operations {
        let parameters = operation.parameters(document).unwrap_or_default();
        let fields = operation.body_fields(document, &parameters).into_iter().map(|(name, _)| name);
        let names = parameters.iter().map(|it| it.text("name")).chain(fields);
        let names: HashSet<_> = names.filter(|name| is_credential(name) || is_declared(name)).map(plain).collect();
        names.into_iter().for_each(|name| *uses.entry(name).or_default() += 1);
    }
    uses.retain(|_, count| *count * 2 > operations.len());
    uses
}

const OWN: &str = "authentication auth authorization access api oauth oauth2 bearer personal token key";

/// "Authentication token" does, and "Pushover token" or "Access token of the mirror" do not.
fn describes_the_callers_own(description: &str) -> bool {
    let clause = clause(description);
    let phrase = subject(&clause);
    phrase.len() > 1 && phrase.iter().all(|word| among(OWN, word)) && clause.ends_with(phrase)
}

/// "The Slack bot token" and "Token of the device" do, however many other operations sign in by that name.
fn describes_anothers(description: &str) -> bool {
    let clause = clause(description);
    let is_neutral =
        |word: &String| among(OWN, word) || among("user valid session account current the a an your", word);
    let mut owner = clause.iter().skip_while(|word| *word != "of").skip(1).take(2);
    !subject(&clause).iter().all(is_neutral) || !owner.all(is_neutral)
}

impl Security {
    /// Whether the user's own credential belongs in this parameter. An app may pass any other on to a third party, so
    /// the document must show that it is how a caller signs in.
    pub fn repeats_identity(&self, location: &str, name: &str, description: &str) -> bool {
        let plain = plain(name);
        let scheme = self.keys.get(&plain).map(String::as_str);
        if self.identity.text("scheme") == "Basic" || (scheme.is_none() && self.declared.contains(&plain)) {
            return false;
        }
        let uses =
            self.widespread.get(&plain).copied().filter(|_| !describes_anothers(description)).unwrap_or_default();
        let is_described = describes_the_callers_own(description);
        let is_usual = uses >= MANY || (uses > 0 && description.is_empty());
        match (location, scheme) {
            ("header" | "query", Some(own)) => own == location || is_usual || is_described,
            ("header" | "query", None) => is_credential(name) && !self.has_key_header && (is_usual || is_described),
            (_, Some(own)) => own == "query" && uses > 0,
            (_, None) => {
                let is_token = Reserved::of(name) == Some(Reserved::Credential);
                is_credential(name) && !self.has_key_header && (uses >= MANY || (uses > 0 && is_token && is_described))
            }
        }
    }

    /// Whether a field of a body is data, such as another service's `apiKey`, that the app would not sign anyone in by.
    pub fn is_data(&self, name: &str, is_required: bool) -> bool {
        let plain = plain(name);
        let is_a_headers_name = name.contains('-') || plain == "authorization";
        let is_key = Reserved::of(name) == Some(Reserved::ApiKey) || plain == "clientsecret";
        match self.keys.get(&plain) {
            _ if is_a_headers_name => false,
            Some(location) => location != "query",
            // OAuth and its like let a body carry these.
            None => {
                is_required && is_key && !self.declared.contains(&plain) && !among("accesstoken privatetoken", &plain)
            }
        }
    }
}
