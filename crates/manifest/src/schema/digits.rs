//! Takes a string of plain digits for an integer, since JavaScript has no other way to send one above 2^53.

use serde_json::Value;

use super::{
    SharedSchemas,
    types::{Document, Step, Types, integer_in},
};
use crate::Arguments;

/// Bounds the work for one call. A string that is not reached stays one, and the schema then judges it.
const MAX_STEPS: usize = 1 << 19;
/// JavaScript's `Number.MAX_SAFE_INTEGER`.
const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

impl SharedSchemas {
    /// Turns each string of digits into its integer, where `input` wants an integer and allows no string.
    pub fn read_integers(&self, input: &Value, arguments: &mut Arguments) {
        Document { root: input, shared: self }
            .replace(arguments.value_mut(), |value| integer_in(value).map(Value::from));
    }

    /// The reverse, for those integers that JavaScript would round.
    pub fn spell_large_integers(&self, input: &Value, arguments: &mut Arguments) {
        let spelt = |value: &Value| Some(value.as_u64().filter(|n| *n > MAX_SAFE_INTEGER)?.to_string().into());
        Document { root: input, shared: self }.replace(arguments.value_mut(), spelt);
    }
}

impl Document<'_> {
    /// Replaces the values that `other_form` has one for, at the places that take an integer and no string.
    fn replace(self, arguments: &mut Value, other_form: fn(&Value) -> Option<Value>) {
        let mut search = Search { document: self, other_form, path: Vec::new(), seen: 0, steps: 0, found: Vec::new() };
        search.visit(arguments);
        let mut found = search.found.into_iter().peekable();
        if found.peek().is_some() {
            let mut seen = 0;
            each_scalar(arguments, &mut |scalar| {
                seen += 1;
                if let Some((_, replacement)) = found.next_if(|(position, _)| *position == seen) {
                    *scalar = replacement;
                }
            });
        }
    }
}

struct Search<'a> {
    document: Document<'a>,
    other_form: fn(&Value) -> Option<Value>,
    path: Vec<Step<'a>>,
    /// How many scalars have been visited.
    seen: usize,
    steps: usize,
    /// Each replacement, with the position of its scalar among all of them.
    found: Vec<(usize, Value)>,
}

impl<'a> Search<'a> {
    fn visit(&mut self, value: &'a Value) {
        match value {
            Value::Object(object) => object.iter().for_each(|(key, inner)| self.enter(Step::Key(object, key), inner)),
            Value::Array(items) => items.iter().enumerate().for_each(|(at, inner)| self.enter(Step::Index(at), inner)),
            scalar => {
                self.seen += 1;
                let Some(replacement) = (self.other_form)(scalar).filter(|_| self.steps < MAX_STEPS) else { return };
                let (types, steps) = self.document.allowed_types(&self.path);
                self.steps += steps;
                if types & (Types::NUMBER | Types::STRING) == Types::INTEGER {
                    self.found.push((self.seen, replacement));
                }
            }
        }
    }

    fn enter(&mut self, step: Step<'a>, inner: &'a Value) {
        self.path.push(step);
        self.visit(inner);
        self.path.pop();
    }
}

fn each_scalar(value: &mut Value, visit: &mut impl FnMut(&mut Value)) {
    match value {
        Value::Object(object) => object.values_mut().for_each(|inner| each_scalar(inner, visit)),
        Value::Array(items) => items.iter_mut().for_each(|inner| each_scalar(inner, visit)),
        scalar => visit(scalar),
    }
}
