//! The tools and shared schemas that a document gives, less every operation that `check` would refuse.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Map, Value, json};
use toolgate_manifest::{MAX_TOOLS, Manifest, mcp};

use crate::document::{Document, Lenient, Reason};
use crate::judgement::Judgement;
use crate::operation::Operation;
use crate::schema::{Naming, Schemas};
use crate::secrets::Finder;
use crate::security::Security;
use crate::target::Targets;
use crate::tool::{Builder, drop_target};
use crate::unseen::spelt;
use crate::wildcard::Routes;
use crate::{ImportError, Selection, Summary, digest, fixed_headers, marks, names, references, who_am_i, yaml};

pub struct Draft {
    /// The tools, grouped by domain.
    pub tools: Map<String, Value>,
    pub schemas: Map<String, Value>,
    pub identity: Value,
    pub privileges: Option<Value>,
    namespace: String,
    /// By operation.
    pub judgements: HashMap<String, Judgement>,
    pub summary: Summary,
}

pub fn operation_of(tool: &Value) -> &str {
    tool.at("imported").text("operation")
}

/// How the summary names what is left out. A server's tool goes by its own name.
fn label(operation: &str, name: &str) -> String {
    let own = operation.strip_prefix(mcp::METHOD).map(str::trim_start);
    own.map_or_else(|| format!("{operation} ({name})"), str::to_owned)
}

/// Digests of what the schema means, and of how it is written.
pub fn schema_digest(schema: &Value) -> String {
    format!("{}-{}", digest::meaning(&[schema]), digest::exact(&[schema]))
}

/// Why the app may refuse the identity as it is written.
fn identity_warnings(security: &Security, unsent: &BTreeSet<(String, String)>) -> Vec<String> {
    let guess = "No security scheme of the document fits a header or the query. Check the upstream's `identity`.";
    let further = unsent.iter().map(|(location, name)| {
        let fix = fixed_headers::offer(location, name, &security.identity);
        let fix =
            fix.unwrap_or("; a user has one credential for each app, so a proxy must add it if the app insists".into());
        format!("The document also requires `{name}` to sign in, which is not sent{fix}.")
    });
    security.is_guess.then(|| guess.to_owned()).into_iter().chain(further).collect()
}

impl Draft {
    pub fn of(
        document: &Document,
        operations: &[Operation<'_>],
        selection: &Selection,
        naming: Naming,
        mut summary: Summary,
    ) -> Result<Self, ImportError> {
        // The tools of a server have no routes, and so no way of signing in and no targets.
        let routed = if document.is_mcp() { &[] } else { operations };
        let security = Security::of(document, routed);
        selection.headers.check(&security.identity)?;
        let namespace = naming.namespace.clone();
        let (mut schemas, mut finder) = (Schemas::new(document, naming), Finder::new(document));
        let mut domains: indexmap::IndexMap<String, Vec<(&String, Value)>> = indexmap::IndexMap::new();
        let (mut judgements, mut targets) = (HashMap::new(), Targets::new(document, routed, &security, selection));
        let routes = Routes::of(document, routed);
        let mut unsent: BTreeSet<_> = security.unsent.iter().cloned().collect();
        for operation in operations {
            if !selection.takes(operation) {
                summary.filtered_out += 1;
                continue;
            }
            let built = operation.parameters(document).and_then(|parameters| {
                if document.is_mcp() {
                    operation.item.at("objection").as_str().map_or(Ok(()), Err)?;
                }
                let judgement = Judgement::of(document, operation, &parameters, &mut finder, &selection.sensitive)?;
                let builder = Builder::new(document, operation, &security, &selection.headers, &mut schemas);
                if document.is_mcp() {
                    return Ok((builder.build_call(&judgement)?, judgement));
                }
                let target_of = |request: &Value| targets.find(operation, request, &routes, &mut finder);
                Ok((builder.build(&parameters, &judgement, &routes, target_of)?, judgement))
            });
            match built {
                Ok(((tool, remarks), judgement)) => {
                    summary.notes.extend(remarks.notes);
                    unsent.extend(remarks.unsent);
                    judgements.insert(operation.key.clone(), judgement);
                    domains.entry(tool.text("domain").to_owned()).or_default().push((&operation.name, tool));
                }
                Err(reason) => summary.left_out.push((label(&operation.key, &operation.name), reason)),
            }
        }
        if !summary.is_update {
            unsent.retain(|(_, name)| selection.headers.get(name).is_none());
            summary.warnings.extend(identity_warnings(&security, &unsent));
        }
        // The gate takes a refusal on this route for a dead credential, so it must work with the identity alone.
        let needs_more = !selection.headers.is_empty() || !unsent.is_empty() || security.query_key.is_some();
        let privileges = who_am_i::privileges(document, routed, |operation| {
            let is_met = |it: &&Value| {
                let (location, name) = (it.text("in"), it.text("name"));
                !it.flag("required") || security.is_identity(location, name)
            };
            let takes_nothing = operation.parameters(document).is_ok_and(|all| all.iter().all(is_met));
            takes_nothing && !needs_more && !selection.excludes(operation)
        });
        let shared = schemas.finish();
        let dropped = shared.dropped_patterns.iter().map(|pattern| names::clip(pattern, 80));
        summary.notes.extend(
            dropped.map(|it| format!("the pattern `{it}` cannot be matched in linear time, so only the app checks it")),
        );
        let mut tools: Map<_, _> = domains.into_values().flatten().map(|(name, tool)| (name.clone(), tool)).collect();
        tools.values_mut().for_each(|tool| marks::set(tool, &shared.schemas));
        let mut draft = Self {
            tools,
            schemas: shared.schemas,
            identity: security.identity,
            privileges,
            namespace,
            judgements,
            summary,
        };
        draft.leave_out(&HashMap::new(), shared.broken);
        if draft.tools.len() > MAX_TOOLS {
            let filters = if document.is_mcp() { "--tool" } else { "--tag or --path" };
            return Err(ImportError(format!("a workspace has at most 10,000 tools; choose some with {filters}")));
        }
        Ok(draft)
    }

    /// A server's tools have no tags, so the upstream's name is their domain.
    pub fn set_missing_domains(&mut self, upstream: &str) {
        for keys in self.tools.values_mut().filter_map(Value::as_object_mut).filter(|it| !it.contains_key("domain")) {
            keys.shift_insert(1, "domain".into(), upstream.into());
        }
    }

    /// Leaves out these tools, those that reach these schemas, and then the schemas that no tool reaches.
    fn leave_out(&mut self, tools: &HashMap<String, Reason>, schemas: Vec<(String, Reason)>) {
        let broken = references::spread(&self.schemas, schemas);
        self.tools.retain(|name, tool| {
            let reason = tools.get(name).or_else(|| references::named_in(tool).iter().find_map(|it| broken.get(*it)));
            self.summary.left_out.extend(reason.map(|it| (label(operation_of(tool), name), it.clone())));
            reason.is_none()
        });
        let reached = references::reached(&self.schemas, self.tools.values());
        self.schemas.retain(|name, _| reached.contains(name));
    }

    /// The manifest's text, under `head`. Whatever tool `check` finds fault with is left out.
    pub fn checked(&mut self, head: &str) -> Result<String, ImportError> {
        loop {
            let mut text = head.to_owned();
            let mut owners = Vec::new();
            self.write(&mut text, &mut owners);
            let Err(problems) = Manifest::parse(&text) else { return self.refuse_if_empty().map(|()| text) };
            let line_starts: Vec<_> = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
            let (mut tools, mut schemas) = (HashMap::new(), Vec::new());
            for (line, message) in problems.by_line() {
                let at = line_starts.get(line.saturating_sub(1)).copied().unwrap_or_default();
                let owner =
                    owners.partition_point(|(start, ..)| *start <= at).checked_sub(1).and_then(|it| owners.get(it));
                let reason = format!("a manifest cannot express it: {message}");
                match owner {
                    Some((_, "tools", name)) => drop(tools.insert(name.clone(), reason)),
                    Some((_, _, name)) => schemas.push((name.clone(), reason)),
                    None => return Err(ImportError(format!("the manifest would not be valid: {message}"))),
                }
            }
            // A tool is first tried without its target.
            tools.retain(|name, _| !self.tools.get_mut(name).is_some_and(drop_target));
            self.leave_out(&tools, schemas);
        }
    }

    /// Checks it apart from the manifest that it goes into, since only the upstream's protocol makes a difference.
    pub fn check_alone(&mut self) -> Result<(), ImportError> {
        let protocol = if self.summary.is_mcp { "mcp" } else { "http" };
        let upstream = json!({ "url": "http://app", "protocol": protocol, "identity": { "type": "credential" } });
        self.checked(&format!("workspace: w\nupstreams: {{ app: {upstream} }}\n")).map(drop)
    }

    fn refuse_if_empty(&self) -> Result<(), ImportError> {
        if !self.tools.is_empty() {
            return Ok(());
        }
        let loss = if self.summary.is_update { ", so every imported tool would be removed" } else { "" };
        let reasons =
            self.summary.left_out.iter().map(|(name, reason)| format!("\nleft out {}: {}", spelt(name), spelt(reason)));
        let kind = if self.summary.is_mcp { "tool" } else { "operation" };
        Err(ImportError(format!("no {kind} is left to import{loss}{}", reasons.collect::<String>())))
    }

    /// Notes where each tool and schema starts.
    fn write(&self, text: &mut String, owners: &mut Vec<(usize, &'static str, String)>) {
        for (section, entries) in [("tools", &self.tools), ("schemas", &self.schemas)] {
            if !entries.is_empty() {
                text.push_str(&format!("\n{section}:"));
            }
            let mut domain = "";
            for (name, entry) in entries {
                if entry.text("domain") != domain {
                    domain = entry.text("domain");
                    text.push_str(&format!("\n  # --- {} ---\n", yaml::scalar(&json!(domain))));
                }
                text.push('\n');
                owners.push((text.len(), section, name.clone()));
                yaml::entry(text, 2, name, entry);
            }
        }
    }

    /// What a later update needs in order to tell a deletion from a new operation, and an edit from a change.
    pub fn record(&self, document: &Document, selection: &Selection) -> Map<String, Value> {
        let operations: Value = self.tools.values().map(operation_of).collect();
        let schemas: Value = self.schemas.iter().map(|(name, schema)| (name.clone(), schema_digest(schema))).collect();
        let text = |text: &str| (!text.is_empty()).then(|| json!(text));
        let parts = [
            ("title", text(document.title())),
            ("namespace", text(&self.namespace)),
            ("selection", Some(json!(selection))),
            ("marked", Some(json!(true))),
            ("operations", Some(operations)),
            ("schemas", Some(schemas)),
        ];
        parts.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
    }
}
