//! The keywords of JSON Schema under which further schemas are found.

/// Keywords that hold a schema or a list of them.
pub(crate) const APPLICATORS: &[&str] = &[
    "additionalProperties",
    "allOf",
    "anyOf",
    "contains",
    "contentSchema",
    "else",
    "if",
    "items",
    "not",
    "oneOf",
    "prefixItems",
    "propertyNames",
    "then",
    "unevaluatedItems",
    "unevaluatedProperties",
];
/// Keywords that map names to schemas.
pub(crate) const SCHEMA_MAPS: &[&str] =
    &["$defs", "definitions", "dependentSchemas", "patternProperties", "properties"];
