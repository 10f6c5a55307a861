//! `get_analytics_chart`: a chart of the rows that a read tool returns. The model names the tool and the columns, and
//! has no way to supply a number.

use serde_json::{Map, Value, json};
use toolgate_limits::parsed_size;
use toolgate_manifest::{Arguments, MAX_PARSED_ANSWER_BYTES};
use toolgate_policy::{BuiltIn, Caller, Catalog, Refusal, Tool, admit, text::cut_short};

use crate::results::{Output, in_turn};

const MOST_ROWS: usize = 400;

type Row = Map<String, Value>;

/// The tool to read the rows with, and its arguments.
pub(crate) fn source<'a>(
    caller: &Caller,
    catalog: &Catalog,
    arguments: &'a Arguments,
) -> Result<(&'a str, String), Refusal> {
    let tool = arguments.get("tool").and_then(Value::as_str).unwrap_or_default();
    // Any other tool is refused before it becomes a call, so the log shows no attempt at it. A hidden tool and an
    // unknown one get the same message.
    let is_hidden = matches!(admit(catalog, caller, tool), Err(Refusal::UnknownTool(_)));
    if is_hidden || !catalog.tool(tool).is_some_and(Tool::is_read_route) {
        return Err(Refusal::invalid("`tool` must name one of the app's tools that you have and that only reads"));
    }
    Ok((tool, arguments.get("arguments").filter(|inner| !inner.is_null()).map(Value::to_string).unwrap_or_default()))
}

/// `rows` is the answer of `tool`.
pub(crate) fn draw(tool: &str, rows: &Output, arguments: &Arguments) -> Result<Output, Refusal> {
    if parsed_size(rows.body().as_bytes()) > MAX_PARSED_ANSWER_BYTES {
        return Err(Refusal::invalid(format!("{tool} returned too much to draw; ask it for fewer rows")));
    }
    let drawn = in_turn(rows.body(), || chart(tool, &serde_json::from_str(rows.body()).unwrap_or_default(), arguments));
    drawn.map_err(Refusal::InvalidArguments)
}

fn chart(tool: &str, answer: &Value, arguments: &Arguments) -> Result<Output, String> {
    let rows = rows_of(answer).ok_or_else(|| format!("{tool} returned no list of rows to draw"))?;
    if rows.len() > MOST_ROWS {
        return Err(format!("{tool} returned {} rows, and a chart takes {MOST_ROWS}; ask for fewer", rows.len()));
    }
    let fields_that = |fits: fn(&Value) -> bool| -> Vec<&str> {
        let fits_somewhere = |name: &&String| rows.iter().any(|row| row.get(*name).is_some_and(fits));
        rows.iter().take(1).flat_map(|row| row.keys()).filter(fits_somewhere).map(String::as_str).collect()
    };
    let (all, numeric) = (fields_that(|_| true), fields_that(Value::is_number));
    let wrong =
        |wanted: &str, fields: &[&str]| format!("{wanted}; the rows have: {}", cut_short(&fields.join(", "), 300));

    let text = |name: &str| arguments.get(name).and_then(Value::as_str);
    let x = text("x").or_else(|| fields_that(Value::is_string).first().copied()).filter(|x| all.contains(x));
    let x = x.ok_or_else(|| wrong("`x` must name a field", &all))?;
    let named = arguments.get("y").and_then(Value::as_array).filter(|names| !names.is_empty());
    let ys: Vec<&str> = match named {
        Some(names) => names.iter().filter_map(Value::as_str).collect(),
        None => {
            numeric.iter().copied().filter(|name| ![x, "id"].contains(name)).take(BuiltIn::MOST_CHART_SERIES).collect()
        }
    };
    if ys.is_empty() || !ys.iter().all(|y| numeric.contains(y)) {
        return Err(wrong("`y` must name numeric fields", &numeric));
    }

    let labels = rows.iter().map(|row| match row.get(x) {
        Some(Value::String(label)) => cut_short(label, 60),
        other => cut_short(&other.map(Value::to_string).unwrap_or_default(), 60),
    });
    let series = ys.iter().map(|y| {
        let values: Vec<_> = rows.iter().map(|row| row.get(*y).filter(|value| value.is_number())).collect();
        json!({ "name": y, "values": values })
    });
    let chart = json!({
        "kind": text("kind").unwrap_or("line"),
        "title": text("title").map_or_else(|| cut_short(&format!("{} by {x}", ys.join(", ")), 80), Into::into),
        "source": tool,
        "x": x,
        "labels": labels.collect::<Vec<_>>(),
        "series": series.collect::<Vec<_>>(),
    });
    Ok(Output::json(json!({ "chart": chart }).to_string(), Some(rows.len() as u64)))
}

/// A list of objects, or the first such list in a wrapper. An object with an `id` is one record, and no wrapper.
fn rows_of(answer: &Value) -> Option<Vec<&Row>> {
    let wrapper = answer.as_object().filter(|object| !object.contains_key("id"));
    let mut candidates = std::iter::once(answer).chain(wrapper.into_iter().flat_map(Map::values));
    candidates.find_map(|list| list.as_array().filter(|rows| !rows.is_empty())?.iter().map(Value::as_object).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drawn(arguments: Value) -> Result<Value, String> {
        let answer = json!({ "site": "a", "rows": [{ "id": 1, "day": "Mon", "views": 3 }, { "id": 2, "day": "Tue" }] });
        let output = chart("stats", &answer, &Arguments::parse(&arguments.to_string()).unwrap())?;
        Ok(serde_json::from_str::<Value>(output.body()).unwrap()["chart"].take())
    }

    #[test]
    fn columns_are_found_and_a_missing_number_stays_missing() {
        let chart = drawn(json!({})).unwrap();
        assert_eq!(chart["title"], "views by day");
        assert_eq!(chart["labels"], json!(["Mon", "Tue"]));
        assert_eq!(chart["series"], json!([{ "name": "views", "values": [3, null] }]));
    }

    #[test]
    fn a_list_inside_one_record_is_not_its_rows() {
        let revisions = json!([{ "author": "editor", "number": 1 }]);
        assert!(rows_of(&json!({ "id": 1, "revisions": revisions })).is_none());
        assert!(rows_of(&json!({ "revisions": revisions })).is_some() && rows_of(&revisions).is_some());
    }

    #[test]
    fn a_column_that_the_rows_lack_is_refused_with_those_that_they_have() {
        assert!(drawn(json!({ "y": ["day"] })).unwrap_err().ends_with("id, views"));
        assert!(drawn(json!({ "x": "week" })).unwrap_err().ends_with("id, day, views"));
    }
}
