//! The headers in which a list gives its total and its next page.

use serde_json::{Map, Value};

use crate::document::{Document, Lenient};
use crate::names::{among, words};
use crate::operation::Operation;

const TOTALS: &str = "xtotalcount xtotal totalcount total xwptotal xtotalitems xpaginationtotalcount";
const PAGING: &str = "page perpage pagesize offset cursor";

/// Documents often leave these headers unsaid, so a list that takes a page gets the usual ones.
pub fn result(document: &Document, operation: &Operation<'_>, parameters: &[&Value]) -> Map<String, Value> {
    let responses = operation.responses(document, |status| status.starts_with('2')).into_iter();
    let headers: Vec<_> = responses.flat_map(|response| response.entries("headers")).map(|(name, _)| &**name).collect();
    let is_paged =
        parameters.iter().any(|it| it.text("in") == "query" && among(PAGING, &words(it.text("name")).concat()));
    let total = headers.iter().copied().find(|name| among(TOTALS, &words(name).concat()));
    let has_link = headers.iter().any(|name| name.eq_ignore_ascii_case("link"));
    let keys =
        [("total", total.or(is_paged.then_some("X-Total-Count"))), ("next", (has_link || is_paged).then_some("Link"))];
    keys.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?.into()))).collect()
}
