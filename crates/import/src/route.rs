//! A path as a framework writes it, such as `/orders/:id(.:format)` or `/orders/{id:[0-9]+}`, in OpenAPI's own form.

use std::collections::{HashMap, HashSet};

#[derive(Default)]
pub struct Route {
    /// Each placeholder is `{name}`.
    pub template: String,
    /// The regular expression that a placeholder came with.
    pub patterns: HashMap<String, String>,
    /// The placeholders that are written as taking several segments.
    pub wildcards: HashSet<String>,
}

/// A placeholder's name without the marks of `{+name}`, `{name*}` and their like.
pub fn bare_name(written: &str) -> &str {
    written.trim().trim_end_matches("=**").trim_matches(['*', '+'])
}

impl Route {
    pub fn of(path: &str) -> Self {
        let mut route = Self::default();
        // A bracket that is never closed ends the reading, so no text is searched twice.
        let rest = std::iter::successors(Some(path), |rest| route.read_one(rest)).last().unwrap_or_default();
        route.template.push_str(rest);
        route
    }

    /// Reads one placeholder, group or character, and gives what follows it.
    fn read_one<'a>(&mut self, text: &'a str) -> Option<&'a str> {
        let mut chars = text.chars();
        let (first, rest) = (chars.next()?, chars.as_str());
        // Elsewhere a colon is text, as in `/jobs/{id}:cancel`.
        let starts_name = self.template.ends_with(['/', '.']) && rest.starts_with(|c: char| c.is_ascii_alphabetic());
        match first {
            '?' | '#' => None,
            '{' => {
                let (inside, rest) = until_closed(rest, '{', '}')?;
                let (name, constraint) = inside.split_once(':').unwrap_or((inside, ""));
                let (is_marked, name) = (bare_name(name) != name.trim(), bare_name(name));
                if is_marked || matches!(constraint.trim(), "path" | ".*" | ".+") {
                    self.wildcards.insert(name.to_owned());
                }
                // A constraint may also be a type's name, such as `int` or `path`.
                if constraint.trim().starts_with(['[', '\\']) {
                    self.patterns.insert(name.to_owned(), format!("^(?:{})$", constraint.trim()));
                }
                self.template.extend(["{", name, "}"]);
                Some(rest)
            }
            // Rails marks an optional part so, and the route works without it.
            '(' if rest.starts_with(['.', '/']) => until_closed(rest, '(', ')').map(|(_, rest)| rest),
            ':' | '*' if starts_name => {
                let end = rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(rest.len());
                let (name, rest) = rest.split_at_checked(end)?;
                self.wildcards.extend((first == '*').then(|| name.to_owned()));
                self.template.extend(["{", name, "}"]);
                Some(rest)
            }
            other => {
                self.template.push(other);
                Some(rest)
            }
        }
    }
}

/// What stands before and after the bracket that closes one already open.
fn until_closed(text: &str, open: char, close: char) -> Option<(&str, &str)> {
    let mut depth = 1_usize;
    let (end, _) = text.char_indices().find(|&(_, c)| {
        depth = depth + usize::from(c == open) - usize::from(c == close);
        depth == 0
    })?;
    Some((text.get(..end)?, text.get(end + 1..)?))
}
