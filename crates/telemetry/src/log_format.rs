//! A log line as text or as one JSON object, with the id of the trace in which it was written.

use std::fmt;

use anyhow::{Result, bail};
use tracing::{Event, Subscriber};
use tracing_subscriber::{
    fmt::{
        FmtContext, FormatEvent, FormatFields,
        format::{Writer, format},
    },
    registry::LookupSpan,
};

use crate::{environment::setting, trace::current_trace_id};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogFormat {
    Text,
    Json,
}

impl LogFormat {
    pub(super) fn from_environment() -> Result<Self> {
        match setting("TOOLGATE_LOG_FORMAT").as_deref() {
            None | Some("text") => Ok(Self::Text),
            Some("json") => Ok(Self::Json),
            Some(_) => bail!("TOOLGATE_LOG_FORMAT must be `text` or `json`"),
        }
    }

    /// `left_out` counts the earlier lines like this one that were not written.
    pub(crate) fn write<S, N>(
        self,
        context: &FmtContext<'_, S, N>,
        mut out: Writer<'_>,
        event: &Event<'_>,
        left_out: u64,
    ) -> fmt::Result
    where
        S: Subscriber + for<'a> LookupSpan<'a>,
        N: for<'a> FormatFields<'a> + 'static,
    {
        let (mut line, trace_id) = (String::new(), current_trace_id());
        if self == Self::Json {
            let json = format().json().flatten_event(true).with_current_span(false).with_span_list(false);
            json.format_event(context, Writer::new(&mut line), event)?;
            out.write_str(line.strip_suffix("}\n").ok_or(fmt::Error)?)?;
            trace_id.map_or(Ok(()), |id| write!(out, r#","trace_id":"{id}""#))?;
            if left_out > 0 {
                write!(out, r#","left_out":{left_out}"#)?;
            }
            return writeln!(out, "}}");
        }
        format().format_event(context, Writer::new(&mut line), event)?;
        out.write_str(line.trim_end())?;
        trace_id.map_or(Ok(()), |id| write!(out, " trace_id={id}"))?;
        if left_out > 0 {
            write!(out, " ({left_out} earlier lines like this one were left out)")?;
        }
        writeln!(out)
    }
}
