//! Typed reading of the tree. A reader that meets a mistake reports it and gives `None`, and reading goes on.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use serde_json::Value;

use super::tree::{Node, Shape};
use crate::error::{nearest, one_line, quoted, suggest, written_duration};
use crate::problems::{Position, Problems};

const MAX_PROBLEMS: usize = 1_000;

#[derive(Default)]
pub(super) struct Report(RefCell<BTreeSet<(Position, String)>>);

impl Report {
    pub fn into_problems(self) -> Problems {
        let mut problems: Vec<_> = self.0.into_inner().into_iter().collect();
        if let Some(&(at, _)) = problems.get(MAX_PROBLEMS - 1) {
            problems.push((at, format!("stopped at {MAX_PROBLEMS} mistakes; fix these and check again")));
        }
        Problems(problems)
    }

    pub fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }
}

/// A value of the file, with what a message about it needs.
#[derive(Clone, Copy)]
pub(super) struct Field<'a> {
    pub key: &'a str,
    pub key_at: Position,
    pub node: &'a Node,
    /// The tool or upstream that it is part of, as kind and name.
    owner: Option<(&'a str, &'a str)>,
    report: &'a Report,
}

impl<'a> Field<'a> {
    pub fn root(key: &'a str, node: &'a Node, report: &'a Report) -> Self {
        Self { key, key_at: node.at, node, owner: None, report }
    }

    pub fn owning(self, kind: &'a str) -> Self {
        Self { owner: Some((kind, self.key)), ..self }
    }

    /// Takes closures, so that once the report is full no time is spent on positions and suggestions.
    pub fn report(self, at: impl FnOnce() -> Position, message: impl FnOnce() -> String) {
        if self.report.0.borrow().len() < MAX_PROBLEMS {
            let owner = self.owner.map(|(kind, name)| format!("{kind} {}: ", quoted(name))).unwrap_or_default();
            self.report.0.borrow_mut().insert((at(), owner + &one_line(&message())));
        }
    }

    /// How many mistakes the whole file has shown so far.
    pub fn mistakes(self) -> usize {
        self.report.0.borrow().len()
    }

    pub fn problem(self, message: impl Into<String>) {
        self.report(|| if self.node.is_null() { self.key_at } else { self.node.at }, || message.into());
    }

    pub fn key_problem(self, message: impl Into<String>) {
        self.report(|| self.key_at, || message.into());
    }

    pub fn must_be<T>(self, wanted: &str) -> Option<T> {
        self.problem(format!("{} must be {wanted}", quoted(self.key)));
        None
    }

    pub fn text(self) -> Option<String> {
        match self.node.scalar() {
            Some(Value::String(text)) if !text.trim().is_empty() => Some(text.clone()),
            Some(Value::String(_) | Value::Null) => self.must_be("text that is not empty"),
            _ => self.must_be("text; put it in quotes"),
        }
    }

    pub fn flag(self) -> Option<bool> {
        self.node.scalar().and_then(Value::as_bool).or_else(|| self.must_be("`true` or `false`"))
    }

    pub fn count(self) -> Option<u32> {
        let count = self.node.scalar().and_then(Value::as_u64).and_then(|count| u32::try_from(count).ok());
        count.filter(|count| *count > 0).or_else(|| self.must_be(&format!("a whole number from 1 to {}", u32::MAX)))
    }

    /// Reports no mistake.
    pub fn any_duration(self) -> Option<Duration> {
        self.node.scalar().and_then(Value::as_str).and_then(|text| humantime::parse_duration(text).ok())
    }

    pub fn duration(self, longest: Duration) -> Option<Duration> {
        match self.any_duration() {
            Some(duration) if (Duration::from_millis(1)..=longest).contains(&duration) => Some(duration),
            Some(_) => self.must_be(&format!("from 1ms to {}", written_duration(longest))),
            None => self.must_be("a duration with its unit, such as `30s` or `5m`"),
        }
    }

    pub fn one_of<T: Clone>(self, choices: &[(&str, T)]) -> Option<T> {
        let names = choices.iter().map(|(name, _)| *name);
        let Some(word) = self.node.scalar().and_then(Value::as_str) else {
            return self.must_be(&format!("one of: {}", crate::error::listed(names)));
        };
        let chosen = choices.iter().find(|(name, _)| *name == word).map(|(_, choice)| choice.clone());
        if chosen.is_none() {
            self.problem(format!("{} cannot be {}; {}", quoted(self.key), quoted(word), suggest(word, names)));
        }
        chosen
    }

    pub fn items(self) -> impl Iterator<Item = Self> {
        self.node.items().iter().map(move |node| Self { node, key_at: node.at, ..self })
    }

    pub fn list<T>(self, read: impl FnMut(Self) -> Option<T>) -> Option<Vec<T>> {
        match self.node.shape {
            Shape::List(_) => self.items().map(read).collect::<Vec<_>>().into_iter().collect(),
            _ => self.must_be("a list; write it in brackets, as `[a, b]`"),
        }
    }

    pub fn filled_list<T>(self, read: impl FnMut(Self) -> Option<T>) -> Option<Vec<T>> {
        let items = self.list(read)?;
        if items.is_empty() { self.must_be("a list of at least one item, or be left out") } else { Some(items) }
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        self.node.entries().iter().map(move |entry| Self {
            key: &entry.key,
            key_at: entry.at,
            node: &entry.value,
            ..self
        })
    }

    /// A mapping whose keys are the author's own. With nothing under its key, it is empty.
    pub fn entries(self) -> Option<impl Iterator<Item = Self>> {
        let is_mapping = matches!(self.node.shape, Shape::Map(_)) || self.node.is_null();
        if is_mapping { Some(self.children()) } else { self.must_be("a mapping of `key: value` pairs") }
    }

    /// A mapping with fixed keys. Those that `read` asks for are the known ones, so it asks for all before any `?`.
    pub fn mapping<T>(self, read: impl FnOnce(&mut Keys<'a>) -> Option<T>) -> Option<T> {
        let entries = self.entries()?;
        let mut keys = Keys { of: self, known: Vec::new(), missing: Vec::new() };
        let value = read(&mut keys);
        for unknown in entries.filter(|entry| !keys.known.contains(&entry.key)) {
            let known = keys.known.iter().copied();
            // A misspelt key is one mistake, not two.
            let meant = nearest(unknown.key, known.clone());
            keys.missing.retain(|key| Some(*key) != meant);
            let cut_at_comma = meant.is_none() && unknown.node.is_null() && unknown.key.contains(' ');
            let fix = if cut_at_comma { COMMA_HINT.to_owned() } else { suggest(unknown.key, known) };
            unknown.key_problem(format!("unknown key {}; {fix}", quoted(unknown.key)));
        }
        for key in keys.missing {
            self.key_problem(format!("`{key}` is missing; add it under {}", quoted(self.key)));
        }
        value
    }

    pub fn refuse_repeated_keys(self) {
        let mut seen = HashMap::new();
        for child in self.children() {
            if let Some(first) = seen.insert(child.key, child.key_at) {
                let key = quoted(child.key);
                child.key_problem(format!("{key} is already given on line {}; remove or rename one", first.line));
            }
        }
        self.children().chain(self.items()).for_each(Self::refuse_repeated_keys);
    }
}

pub(super) const COMMA_HINT: &str = "inside `{ }`, text with a comma needs quotes";

pub(super) struct Keys<'a> {
    of: Field<'a>,
    known: Vec<&'static str>,
    missing: Vec<&'static str>,
}

impl<'a> Keys<'a> {
    pub fn optional(&mut self, key: &'static str) -> Option<Field<'a>> {
        self.known.push(key);
        self.of.children().find(|child| child.key == key)
    }

    pub fn required(&mut self, key: &'static str) -> Option<Field<'a>> {
        let field = self.optional(key);
        if field.is_none() {
            self.missing.push(key);
        }
        field
    }
}
