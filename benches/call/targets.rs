//! Ratios beside their targets, as a Markdown table.

pub const HEADER: &str = "| Target | Ratio | At most | Result |\n|---|--:|--:|---|";

pub fn row(target: &str, ratio: f64, most: f64) -> String {
    let result = if ratio <= most { "met" } else { "**missed**" };
    format!("| {target} | {ratio:.3}× | {most}× | {result} |")
}
