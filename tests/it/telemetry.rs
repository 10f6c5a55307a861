//! What an operator sees of a running installation: traces, metrics and logs.

mod export;
mod logs;
mod metrics;
mod traces;

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const CLIENT_SPAN: &str = "00f067aa0ba902b7";

fn traceparent(trace: &str) -> String {
    format!("00-{trace}-{CLIENT_SPAN}-01")
}
