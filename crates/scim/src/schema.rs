//! The attributes of users and groups. The enterprise extension is read as one complex attribute, named by its URN.

use std::sync::LazyLock;

use scim_v2::{
    filter::AttrPath,
    models::scim_schema::get_schemas,
    schema_urns::{ENTERPRISE_USER, GROUP, SCHEMA, USER},
};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    User,
    Group,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Attribute {
    pub name: String,
    pub r#type: String,
    pub multi_valued: bool,
    pub required: bool,
    pub case_exact: bool,
    pub mutability: String,
    pub sub_attributes: Vec<Attribute>,
}

/// An attribute, after those that it is inside of.
pub(crate) type Path = Vec<&'static Attribute>;

/// The standard's schemas of a user, its extension and a group, as they are served.
pub(crate) static SCHEMAS: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let standard = get_schemas(vec!["user", "enterprise_user", "group"]).unwrap_or_default();
    let mut schemas = json!(standard);
    for (place, value) in [
        // The RFC's text requires a group's name, though its schema does not.
        ("/2/attributes/0/required", json!(true)),
        ("/2/attributes/1/subAttributes/1/referenceTypes", json!(["User"])),
        ("/2/attributes/1/subAttributes/2/canonicalValues", json!(["User"])),
    ] {
        schemas.pointer_mut(place).into_iter().for_each(|stated| *stated = value.clone());
    }
    let mut schemas: Vec<_> = schemas.as_array().cloned().unwrap_or_default();
    schemas.iter_mut().filter_map(|schema| schema.get_mut("schemas")).for_each(|named| *named = json!([SCHEMA]));
    schemas
});

static ROOTS: LazyLock<[Attribute; 2]> = LazyLock::new(|| {
    let own = |index: usize| {
        let attributes = SCHEMAS.get(index).and_then(|schema| schema.get("attributes"));
        attributes.and_then(|attributes| Vec::deserialize(attributes).ok()).unwrap_or_default()
    };
    let common = || {
        let time = |name| json!({ "name": name, "type": "dateTime" });
        let meta = [time("created"), time("lastModified"), json!({ "name": "resourceType" })];
        let attributes = json!([
            { "name": "id", "caseExact": true, "mutability": "readOnly" },
            { "name": "externalId", "caseExact": true },
            { "name": "meta", "type": "complex", "mutability": "readOnly", "subAttributes": meta },
        ]);
        Vec::deserialize(attributes).unwrap_or_default()
    };
    let complex = |name: &str, parts: Vec<Vec<Attribute>>| Attribute {
        name: name.into(),
        r#type: "complex".into(),
        sub_attributes: parts.into_iter().flatten().collect(),
        ..Attribute::default()
    };
    let extension = complex(ENTERPRISE_USER, vec![own(1)]);
    [complex(USER, vec![common(), own(0), vec![extension]]), complex(GROUP, vec![common(), own(2)])]
});

impl Kind {
    pub const ALL: [Self; 2] = [Self::User, Self::Group];

    pub fn name(self) -> &'static str {
        match self {
            Self::User => "User",
            Self::Group => "Group",
        }
    }

    pub fn endpoint(self) -> &'static str {
        match self {
            Self::User => "Users",
            Self::Group => "Groups",
        }
    }

    /// The whole resource as one complex attribute, named by its schema's URN.
    pub(crate) fn root(self) -> &'static Attribute {
        let [user, group] = &*ROOTS;
        if self == Self::User { user } else { group }
    }
}

impl Attribute {
    pub fn child(&self, name: &str) -> Option<&Self> {
        self.sub_attributes.iter().find(|child| child.name.eq_ignore_ascii_case(name))
    }

    /// Where `path` leads from this attribute.
    pub fn resolve(&'static self, AttrPath { uri, name, sub_attr }: &AttrPath) -> Option<Path> {
        let extension = match uri {
            Some(uri) if uri.eq_ignore_ascii_case(&self.name) => None,
            // A URN alone parses as a URN and a name.
            Some(uri) if self.child(uri).is_none() => return self.child(&format!("{uri}:{name}")).map(|it| vec![it]),
            Some(uri) => self.child(uri),
            // Entra names `manager` without its extension.
            None => self.child(ENTERPRISE_USER).filter(|_| self.child(name).is_none()),
        };
        let attribute = extension.unwrap_or(self).child(name)?;
        let sub_attribute = sub_attr.as_ref().map_or(Some(None), |name| attribute.child(name).map(Some))?;
        Some(extension.into_iter().chain([attribute]).chain(sub_attribute).collect())
    }

    /// A password is taken, and forgotten.
    pub fn is_stored(&self) -> bool {
        !matches!(self.mutability.as_str(), "readOnly" | "writeOnly")
    }
}
