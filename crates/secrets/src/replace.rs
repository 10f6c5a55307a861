//! Replaces the places that were found in a text.

use std::ops::Range;

/// Places that overlap become one.
pub(crate) fn replace(text: &str, mut places: Vec<Range<usize>>, replacement: &str) -> Option<String> {
    if places.is_empty() {
        return None;
    }
    places.sort_by_key(|place| place.start);
    let (mut replaced, mut copied) = (String::with_capacity(text.len() + places.len() * replacement.len()), 0);
    for place in places {
        if let Some(between) = text.get(copied..place.start) {
            replaced.extend([between, replacement]);
        }
        copied = copied.max(place.end);
    }
    replaced.push_str(text.split_at(copied).1);
    Some(replaced)
}
