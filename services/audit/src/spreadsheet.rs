//! Actions as CSV, in which nobody's text becomes a formula.

use csv::{QuoteStyle, WriterBuilder};
use futures::{StreamExt, stream};
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use tonic::{Status, codegen::BoxStream};
use toolgate_domain::spell_out_unseen;
use toolgate_proto::{Action, ExportActionsResponse, ListActionsRequest};

use crate::{
    record::action_json,
    search::{MAX_PAGE_SIZE, Search},
    store::Store,
};

const COLUMNS: [&str; 29] = [
    "id",
    "time",
    "source",
    "workspace",
    "user",
    "tokenId",
    "client",
    "sessionId",
    "tool",
    "risk",
    "status",
    "reason",
    "argumentNames",
    "argumentsDigest",
    "arguments",
    "approvedBy",
    "previewId",
    "resultSummary",
    "recordCount",
    "durationMs",
    "traceId",
    "count",
    "effect",
    "target",
    "approvers",
    "lapsedApprovers",
    "askedGroups",
    "skippedBy",
    "notifies",
];

/// With the full-width forms, which spreadsheets in East Asian locales take for the same.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

/// The rows of `actions`, after the headings if this is the first page.
pub fn to_csv(actions: &[Action], is_first_page: bool) -> csv::Result<Vec<u8>> {
    let mut writer = WriterBuilder::new().quote_style(QuoteStyle::Always).from_writer(Vec::new());
    if is_first_page {
        writer.write_record(COLUMNS)?;
    }
    for fields in actions.iter().map(action_json) {
        writer.write_record(COLUMNS.map(|column| match fields.get(column) {
            Some(Value::String(text)) => inert(text),
            Some(other) => inert(&other.to_string()),
            None => String::new(),
        }))?;
    }
    writer.into_inner().map_err(|error| error.into_error().into())
}

/// Reads each page once the one before it has been taken.
pub(crate) fn export(
    store: Store,
    search: ListActionsRequest,
    shutdown: CancellationToken,
) -> Result<BoxStream<ExportActionsResponse>, Status> {
    let first = ListActionsRequest { page_size: MAX_PAGE_SIZE, page_token: String::new(), ..search };
    Search::try_from(first.clone())?;
    let pages = stream::try_unfold((Some(first), store, shutdown), async |(search, store, shutdown)| {
        let Some(search) = search else { return Ok(None) };
        if shutdown.is_cancelled() {
            return Err(Status::unavailable("the audit service is stopping; export again"));
        }
        let page = store.list(search.clone().try_into()?).await?;
        let text =
            to_csv(&page.actions, search.page_token.is_empty()).map_err(|it| Status::internal(it.to_string()))?;
        let next = ListActionsRequest { page_token: page.next_page_token, ..search };
        Ok(Some((ExportActionsResponse { text }, (Some(next).filter(|it| !it.page_token.is_empty()), store, shutdown))))
    });
    Ok(pages.boxed())
}

/// Spells out control characters, and puts `'` before whatever could start a formula. In many locales a spreadsheet
/// starts a new cell at each semicolon, whatever the quotes say.
fn inert(text: &str) -> String {
    let is_formula =
        |part: &str| part.trim_start_matches(|c: char| c.is_whitespace() || c == '"').starts_with(FORMULA_STARTS);
    let text = spell_out_unseen(text);
    text.split_inclusive(';').flat_map(|part| [if is_formula(part) { "'" } else { "" }, part]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_could_start_a_formula_is_marked_as_text() {
        for (text, cell) in [
            ("=1+1", "'=1+1"),
            ("-2+3", "'-2+3"),
            (" @SUM(A1)", "' @SUM(A1)"),
            ("＋1", "'＋1"),
            ("\t=1\r\n=2", r"\t=1\r\n=2"),
            ("a;=1;\"+2;b", "a;'=1;'\"+2;b"),
            ("editor@example.com, 2030-01-01", "editor@example.com, 2030-01-01"),
        ] {
            assert_eq!(inert(text), cell);
        }
    }
}
