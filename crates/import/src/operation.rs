//! The operations of a document, each with a name that is unique and does not depend on their order.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde_json::Value;
use toolgate_manifest::BUILT_IN_TOOLS;

use crate::document::{Document, Lenient, Reason};
use crate::route::Route;
use crate::schema::Facets;
use crate::summary::some_of;
use crate::{Summary, digest, names};

const METHODS: &str = "GET HEAD POST PUT PATCH DELETE OPTIONS TRACE QUERY";

pub struct Operation<'a> {
    pub method: String,
    /// As the document writes it.
    pub path: &'a str,
    pub route: Route,
    /// `METHOD /path`.
    pub key: String,
    pub name: String,
    pub spec: &'a Value,
    /// The path item, which holds what the operations of one path share.
    pub item: &'a Value,
}

pub fn all<'a>(document: &'a Document, summary: &mut Summary) -> Vec<Operation<'a>> {
    if !document.unread.is_empty() {
        let unread: Vec<_> = document.unread.keys().map(|it| names::clip(it, 80)).collect();
        summary.warnings.insert(format!(
            "The document refers to what was not read, so no secret that is described there is hidden: {}.",
            some_of(&unread)
        ));
    }
    let mut operations = Vec::new();
    for (path, item) in document.root.entries("paths").filter(|(path, _)| !path.starts_with("x-")) {
        let target = document.resolve(item).unwrap_or_else(|reason| {
            summary.left_out.push((path.clone(), reason));
            item
        });
        let specs: IndexMap<_, _> = [target, item].into_iter().filter_map(Value::as_object).flatten().collect();
        let item = if item.get("parameters").is_some() { item } else { target };
        for (method, spec) in specs {
            let method = method.to_ascii_uppercase();
            if !names::among(METHODS, &method) {
                continue;
            }
            let key = format!("{method} {path}");
            match document.resolve(spec) {
                Ok(spec) => {
                    let name = Some(names::safe(spec.text("operationId"))).filter(|id| !id.is_empty());
                    let route = Route::of(path);
                    let name =
                        name.unwrap_or_else(|| names::safe(&format!("{} {}", method.to_lowercase(), route.template)));
                    operations.push(Operation { method, path, route, key, name, spec, item });
                }
                Err(reason) => summary.left_out.push((key, reason)),
            }
        }
    }
    operations
}

/// Gives each operation the name of its tool.
pub fn name(operations: &mut [Operation<'_>], prefix: &str) {
    operations.iter_mut().for_each(|operation| operation.name.insert_str(0, prefix));
    let mut uses: HashMap<_, usize> = BUILT_IN_TOOLS.iter().map(|name| ((*name).to_owned(), 1)).collect();
    operations.iter().for_each(|operation| *uses.entry(operation.name.clone()).or_default() += 1);
    for Operation { name, key, .. } in operations {
        if name.len() > names::MAX_NAME_LENGTH || uses.get(name) != Some(&1) {
            *name = names::suffixed(name, &format!("_{}", digest::exact(&[&key.as_str().into()])));
        }
    }
}

impl<'a> Operation<'a> {
    pub fn id(&self) -> &'a str {
        self.spec.text("operationId")
    }

    pub fn is_safe_method(&self) -> bool {
        matches!(&*self.method, "GET" | "HEAD")
    }

    /// The summary, or else the description.
    pub fn summary(&self) -> &'a str {
        Some(self.spec.text("summary")).filter(|it| !it.trim().is_empty()).unwrap_or(self.spec.text("description"))
    }

    pub fn responses(&self, document: &'a Document, has_status: impl Fn(&str) -> bool) -> Vec<&'a Value> {
        let responses = self.spec.entries("responses").filter(|(status, _)| has_status(status));
        responses.filter_map(|(_, response)| document.resolve(response).ok()).collect()
    }

    /// What has the `schema` and examples of each response: each media type's entry, or in Swagger the response.
    pub fn answers(&self, document: &'a Document, has_status: impl Fn(&str) -> bool) -> Vec<&'a Value> {
        let responses = self.responses(document, has_status);
        if document.is_swagger {
            return responses;
        }
        responses.into_iter().flat_map(|it| it.entries("content")).map(|(_, content)| content).collect()
    }

    /// The top-level fields of its body, in any media type and any of its choices.
    pub fn body_fields(&self, document: &'a Document, parameters: &[&'a Value]) -> Vec<(&'a str, &'a Value)> {
        let body = document.resolve(self.spec.at("requestBody")).unwrap_or(&Value::Null);
        let located = |location| parameters.iter().copied().filter(move |it| it.text("in") == location);
        let mut fields: Vec<_> = located("formData").map(|it| (it.text("name"), it)).collect();
        for content in body.entries("content").map(|(_, content)| content).chain(located("body")) {
            fields.extend(Facets::of(document, content.at("schema")).properties().map(|(name, it)| (&**name, it)));
        }
        fields
    }

    /// The path's segments that hold no parameter, and the constant parts of those that do.
    pub fn constant_segments(&self) -> impl Iterator<Item = String> {
        let constant = |segment: &str| segment.split('}').filter_map(|part| part.split('{').next()).collect::<String>();
        let without_format = |text: String| text.trim_end_matches(".json").trim_end_matches(".xml").to_owned();
        self.route
            .template
            .split('/')
            .map(constant)
            .map(without_format)
            .filter(|text| text.contains(char::is_alphanumeric))
    }

    /// The first constant segment after `/api/v1` and the like.
    pub fn root(&self) -> Option<String> {
        self.constant_segments().find(|segment| !matches!(segment.trim_end_matches(char::is_numeric), "api" | "v"))
    }

    pub fn domain(&self) -> String {
        let tag = self.spec.texts("tags").map(|tag| names::brief(tag, 60)).find(|tag| !tag.is_empty());
        tag.or_else(|| self.root()).unwrap_or_else(|| "other".into())
    }

    /// The operation's own parameters replace those of its path.
    pub fn parameters(&self, document: &'a Document) -> Result<Vec<&'a Value>, Reason> {
        let mut parameters = IndexMap::new();
        for parameter in self.item.list("parameters").iter().chain(self.spec.list("parameters")) {
            let parameter = document.resolve(parameter)?;
            let (location, name) = (parameter.text("in"), parameter.text("name"));
            let name = if location == "header" { name.to_ascii_lowercase() } else { name.to_owned() };
            parameters.insert((location, name), parameter);
        }
        Ok(parameters.into_values().collect())
    }
}
