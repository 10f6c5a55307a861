//! PATCH: RFC 7644, section 3.5.2. All of a request's operations apply, or none.

use scim_v2::filter::PatchPath;
use serde_json::{Map, Value};

use crate::{
    Error, Filter, Kind, MemberChanges, Resource,
    filter::MAX_FILTER_BYTES,
    resource::{MAX_RESOURCE_BYTES, member, normalize, normalize_item},
    schema::{Attribute, Path},
};

/// Entra sends one for each member.
const MAX_OPERATIONS: usize = 10_000;
/// Of those on anything but members, each of which goes over the whole resource.
const MAX_EDITS: usize = 200;

pub struct Patch {
    kind: Kind,
    edits: Vec<Edit>,
    pub members: MemberChanges,
}

#[derive(Clone, Copy, PartialEq)]
enum Op {
    Add,
    Replace,
    Remove,
}

struct Edit {
    op: Op,
    path: Path,
    /// Which items of the list on the path are meant.
    items: Option<Filter>,
    value: Value,
}

impl Patch {
    pub fn read(kind: Kind, body: &Value) -> Result<Self, Error> {
        let syntax = |detail| Error::bad_request("invalidSyntax", detail);
        let operations = member(body, "Operations").and_then(Value::as_array).filter(|list| !list.is_empty());
        let operations = operations.ok_or_else(|| syntax("a patch needs a list of Operations"))?;
        let mut patch = Self { kind, edits: Vec::new(), members: MemberChanges::default() };
        let too_many = || Error::new(413, "a patch has at most 10,000 operations, and 200 on anything but members");
        if operations.len() > MAX_OPERATIONS {
            return Err(too_many());
        }
        for operation in operations {
            let op = match member(operation, "op").and_then(Value::as_str).map(str::to_lowercase).as_deref() {
                Some("add") => Op::Add,
                Some("replace") => Op::Replace,
                Some("remove") => Op::Remove,
                _ => return Err(syntax("an operation's op is add, replace or remove")),
            };
            let path = member(operation, "path").filter(|path| !path.is_null() && *path != "");
            match (path, op, member(operation, "value")) {
                (None, Op::Remove, _) => return Err(Error::bad_request("noTarget", "a remove needs a path")),
                (None, _, Some(Value::Object(values))) => {
                    for (name, value) in values {
                        // As in a PUT, what cannot be set is passed over. Okta sends a group's id along with its name.
                        match patch.target(name) {
                            Ok(Some((path, items))) if path.iter().all(|step| step.is_stored()) => {
                                patch.push(Edit { op, path, items, value: value.clone() })?;
                            }
                            _ => {}
                        }
                    }
                }
                (None, ..) => return Err(Error::invalid_value("without a path, the value is an object of attributes")),
                (Some(_), Op::Add | Op::Replace, None) => {
                    return Err(Error::invalid_value("the operation needs a value"));
                }
                (Some(path), _, value) => match patch.target(path.as_str().unwrap_or_default())? {
                    Some((path, _)) if path.iter().any(|step| step.mutability == "readOnly") => {
                        return Err(Error::bad_request("mutability", "this attribute is read-only"));
                    }
                    Some((path, items)) if path.iter().all(|step| step.is_stored()) => {
                        patch.push(Edit { op, path, items, value: value.cloned().unwrap_or_default() })?;
                    }
                    _ => {}
                },
            }
            if patch.edits.len() > MAX_EDITS {
                return Err(too_many());
            }
        }
        Ok(patch)
    }

    /// `None` for an attribute of an unknown extension. Refusing it would also refuse a deactivation beside it.
    fn target(&self, text: &str) -> Result<Option<(Path, Option<Filter>)>, Error> {
        let unknown =
            || Error::bad_request("invalidPath", format!("a {} has no attribute at {text:.200}", self.kind.name()));
        let parsed = (text.len() <= MAX_FILTER_BYTES).then(|| text.parse().ok()).flatten().ok_or_else(unknown)?;
        let (named, selection) = match &parsed {
            PatchPath::Attr(named) => (named, None),
            PatchPath::Value(selection) => (&selection.attr, Some(selection)),
        };
        let root = self.kind.root();
        let Some(mut path) = root.resolve(named) else {
            let is_foreign = |uri: &String| !uri.eq_ignore_ascii_case(&root.name) && root.child(uri).is_none();
            return if named.uri.as_ref().is_some_and(is_foreign) { Ok(None) } else { Err(unknown()) };
        };
        let Some(selection) = selection else { return Ok(Some((path, None))) };
        let list = *path.last().filter(|list| list.multi_valued).ok_or_else(unknown)?;
        path.extend(selection.sub_attr.as_ref().map(|name| list.child(name).ok_or_else(unknown)).transpose()?);
        Ok(Some((path, Some(Filter::of_items(list, &selection.filter)?))))
    }

    fn push(&mut self, edit: Edit) -> Result<(), Error> {
        let Some(members) = edit.path.first().filter(|first| first.name == "members") else {
            // A value may be copied into every item of a list, before the result is measured.
            if edit.value.to_string().len() > MAX_RESOURCE_BYTES {
                return Err(Error::invalid_value("a value is over the limit of 16 KiB"));
            }
            self.edits.push(edit);
            return Ok(());
        };
        let unserved =
            || Error::bad_request("invalidPath", r#"name members in the value, or remove members[value eq "ID"]"#);
        let given = normalize(members, &edit.value)?.unwrap_or_default();
        let ids =
            given.as_array().into_iter().flatten().filter_map(|item| item.get("value")?.as_str().map(String::from));
        match (edit.op, &edit.items) {
            _ if edit.path.len() > 1 => return Err(unserved()),
            (Op::Remove, Some(items)) => self.members.remove(items.listed_values().ok_or_else(unserved)?),
            (_, Some(_)) => return Err(unserved()),
            (Op::Remove, None) if edit.value.is_null() => self.members.clear(),
            // Entra's way. By the RFC's letter this would empty the group.
            (Op::Remove, None) => self.members.remove(ids.collect()),
            (Op::Add, None) => self.members.add(ids.collect()),
            (Op::Replace, None) => {
                self.members.clear();
                self.members.add(ids.collect());
            }
        }
        Ok(())
    }

    /// Applies all but the changes to members.
    pub fn apply(&self, mut resource: Resource) -> Result<Resource, Error> {
        for edit in &self.edits {
            edit.apply(&mut resource.attributes, &edit.path)?;
            resource.check("mutability")?;
        }
        Ok(resource)
    }
}

impl Edit {
    fn apply(&self, object: &mut Map<String, Value>, path: &[&Attribute]) -> Result<(), Error> {
        let Some((attribute, rest)) = path.split_first() else { return Ok(()) };
        let held = object.get_mut(&attribute.name).map(Value::take).unwrap_or_default();
        let changed = match attribute.multi_valued {
            true => self.on_list(attribute, held, rest)?,
            false => self.on_item(attribute, held, rest)?,
        };
        match normalize(attribute, &changed)? {
            Some(value) => object.insert(attribute.name.clone(), value),
            None => object.shift_remove(&attribute.name),
        };
        Ok(())
    }

    fn on_item(&self, attribute: &Attribute, held: Value, rest: &[&Attribute]) -> Result<Value, Error> {
        let mut object = if let Value::Object(object) = held { object } else { Map::new() };
        match (self.op, &self.value) {
            _ if !rest.is_empty() => self.apply(&mut object, rest)?,
            (Op::Remove, _) => return Ok(Value::Null),
            // Sub-attributes that the value does not name stay as they are.
            (op, Value::Object(given)) if attribute.r#type == "complex" => {
                for (name, value) in given {
                    let path = Vec::from_iter(attribute.child(name));
                    Edit { op, path: Vec::new(), items: None, value: value.clone() }.apply(&mut object, &path)?;
                }
            }
            (_, value) => return Ok(value.clone()),
        }
        Ok(object.into())
    }

    fn on_list(&self, attribute: &Attribute, held: Value, rest: &[&Attribute]) -> Result<Value, Error> {
        let mut list = if let Value::Array(list) = held { list } else { Vec::new() };
        let before = list.clone();
        if self.items.is_none() && rest.is_empty() {
            let given = normalize(attribute, &self.value)?.and_then(|mut list| list.as_array_mut().map(std::mem::take));
            let given = given.unwrap_or_default();
            match self.op {
                Op::Replace => list = given,
                Op::Add => list.extend(given.into_iter().filter(|item| !before.contains(item))),
                Op::Remove if self.value.is_null() => list.clear(),
                Op::Remove => list.retain(|item| !given.iter().any(|given| is_part_of(given, item))),
            }
        } else {
            let is_meant = |item: &Value| self.items.as_ref().is_none_or(|items| items.matches(item));
            if self.op != Op::Remove && !list.iter().any(is_meant) {
                // Entra sets `emails[type eq "work"].value` whether or not there is such an item.
                let described = self.items.as_ref().map_or(Some(Map::new().into()), Filter::described_item);
                list.push(
                    described.ok_or_else(|| Error::bad_request("noTarget", "no item matches the path's filter"))?,
                );
            }
            for item in list.iter_mut().filter(|item| is_meant(item)) {
                *item = normalize_item(attribute, &self.on_item(attribute, item.take(), rest)?)?.unwrap_or_default();
            }
        }
        // One item alone may be primary.
        let is_primary = |item: &Value| item.get("primary") == Some(&Value::Bool(true));
        if let Some(newest) = list.iter().position(|item| is_primary(item) && !before.contains(item)) {
            let others = list.iter_mut().enumerate().filter(|(index, item)| *index != newest && is_primary(item));
            others.filter_map(|(_, item)| item.get_mut("primary")).for_each(|flag| *flag = false.into());
        }
        Ok(list.into())
    }
}

fn is_part_of(given: &Value, item: &Value) -> bool {
    given.as_object().is_some_and(|given| given.iter().all(|(name, value)| item.get(name) == Some(value)))
}
