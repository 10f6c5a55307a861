//! All that is concluded about one operation before it is written as a tool.

use serde_json::Value;

use crate::document::{Document, Lenient, Reason};
use crate::mcp::Claims;
use crate::operation::Operation;
use crate::schema::Facets;
use crate::secrets::{Finder, Secrets};
use crate::{Sensitive, Summary, effect, marks, sensitive};

pub struct Judgement {
    pub effect: &'static str,
    pub kinds: Vec<Sensitive>,
    pub secrets: Secrets,
    pub is_likely_read: bool,
    has_schema: bool,
    /// Set for the tool of an MCP server.
    pub claims: Option<Claims>,
}

impl Judgement {
    /// Fails for an operation of a sensitive kind that was not asked for.
    pub fn of<'a>(
        document: &'a Document,
        operation: &Operation<'a>,
        parameters: &[&Value],
        finder: &mut Finder<'a>,
        asked_for: &[Sensitive],
    ) -> Result<Self, Reason> {
        let claims = document.is_mcp().then(|| Claims::of(operation, parameters));
        let effect = claims.as_ref().map_or_else(|| effect::of(operation, parameters), |it| it.effect);
        let is_likely_read = claims.as_ref().map_or_else(|| effect::is_likely_read(operation), |it| it.seems_to_read);
        let mut secrets = finder.secrets(operation)?;
        secrets.is_whole |= claims.as_ref().is_some_and(|it| it.gives_secrets);
        // Many servers give no hints, and `get_user` is high risk there without being about roles.
        let is_change = effect != "read" && !(claims.is_some() && is_likely_read);
        let mut kinds = sensitive::kinds(document, operation, parameters, is_change);
        let is_only_its_answer = secrets.is_whole && kinds.is_empty();
        if secrets.is_whole && !kinds.contains(&Sensitive::Credentials) {
            kinds.insert(0, Sensitive::Credentials);
        }
        let unasked: Vec<_> = kinds.iter().filter(|it| !asked_for.contains(it)).map(|it| it.name()).collect();
        if !unasked.is_empty() {
            let concerns = format!("it concerns {}", unasked.join(" and "));
            let why = if is_only_its_answer { "its whole answer is a secret" } else { &concerns };
            return Err(format!("{why}; ask for it with --include-sensitive {}", unasked.join(",")));
        }
        let answers = operation.answers(document, |status| status.starts_with('2') || status == "default");
        let describes = |answer: &&Value| {
            let facets = Facets::of(document, answer.at("schema"));
            facets.properties().next().is_some()
                || facets.map_values().next().is_some()
                || facets.types().any(|it| it != "object" && it != "array")
        };
        let has_schema = operation.method == "HEAD" || (answers.iter().any(describes) && !secrets.has_unread_part);
        Ok(Self { effect, kinds, secrets, is_likely_read, has_schema, claims })
    }

    /// Says what a person should know of the tool as it now stands.
    pub fn report(&self, name: &str, tool: &Value, summary: &mut Summary) {
        if !self.secrets.fields.is_empty() {
            let fields: Vec<_> = self.secrets.fields.iter().map(String::as_str).collect();
            summary.secrets.push((name.to_owned(), fields.join(", ")));
        }
        if tool.text("effect") == "read" && tool.text("sends_to") == marks::ANYONE {
            summary.sending_reads.push(name.to_owned());
        }
        let claims_read_only = self.claims.as_ref().is_some_and(|it| it.claims_read_only);
        summary.claimed_reads.extend((claims_read_only && tool.text("effect") == "read").then(|| name.to_owned()));
        let list = match (tool.text("effect"), tool.at("request").text("method")) {
            ("read", _) if !self.has_schema => &mut summary.undescribed,
            ("read", _) => return,
            _ if claims_read_only && self.effect != "read" => &mut summary.changing_gets,
            (_, "GET" | "HEAD") => &mut summary.changing_gets,
            _ if self.is_likely_read => &mut summary.likely_reads,
            _ => return,
        };
        list.push(name.to_owned());
    }
}
