//! Follows a manifest's paths into an answer. `a.b` names the field `b` inside `a`, `*` stands for any key, and a list
//! for each of its items.

/// What is left of the paths that lead into one value.
#[derive(Clone, Default)]
pub(super) struct Paths<'a> {
    rests: Vec<&'a str>,
    /// Paths that may also begin here, or deeper. They match in any case of letters.
    anywhere: &'a [String],
}

impl<'a> Paths<'a> {
    /// For what lets a field pass, which must match no more than it says.
    pub(super) fn exact(paths: &'a [String]) -> Self {
        Self { rests: paths.iter().map(String::as_str).collect(), anywhere: &[] }
    }

    /// For what holds a field back, which must match wherever the app has put it.
    pub(super) fn anywhere(paths: &'a [String]) -> Self {
        Self { rests: Vec::new(), anywhere: paths }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.rests.is_empty() && self.anywhere.is_empty()
    }

    /// The paths inside the field `key`. `None` if one names the field itself.
    #[inline]
    pub(super) fn inside(&self, key: &str) -> Option<Self> {
        if self.is_empty() { Some(Self::default()) } else { self.follow(key) }
    }

    fn follow(&self, key: &str) -> Option<Self> {
        let mut inner = Self { rests: Vec::new(), anywhere: self.anywhere };
        for path in self.rests.iter().copied().chain(self.anywhere.iter().map(String::as_str)) {
            match self.after(path, key) {
                Some("") => return None,
                rest => inner.add(rest.and_then(|rest| rest.strip_prefix('.'))),
            }
        }
        Some(inner)
    }

    /// The paths inside a list's items. People write `items.*.id` for `items.id`, so `*` may stand for an item too.
    pub(super) fn inside_items(&self) -> Self {
        let mut inner = self.clone();
        let paths = self.rests.iter().copied().chain(self.anywhere.iter().map(String::as_str));
        paths.for_each(|path| inner.add(path.strip_prefix("*.")));
        inner
    }

    /// Whether a text that cannot be filtered may hold a field that a path names.
    pub(super) fn may_be_in(&self, text: &str) -> bool {
        let mut names = self.anywhere.iter().filter_map(|path| path.rsplit('.').next()).peekable();
        let text = if names.peek().is_some() { text.to_lowercase() } else { String::new() };
        names.any(|name| name == "*" || text.contains(&name.to_lowercase()))
    }

    fn add(&mut self, rest: Option<&'a str>) {
        self.rests.extend(rest.filter(|rest| !self.rests.contains(rest)));
    }

    /// A key may hold dots itself, so the path is not split first.
    fn after(&self, path: &'a str, key: &str) -> Option<&'a str> {
        path.strip_prefix('*').or_else(|| {
            let (start, rest) = path.split_at_checked(key.len())?;
            let in_any_case = || match key.is_ascii() {
                true => start.eq_ignore_ascii_case(key),
                false => start.to_lowercase() == key.to_lowercase(),
            };
            (start == key || (!self.anywhere.is_empty() && in_any_case())).then_some(rest)
        })
    }
}
