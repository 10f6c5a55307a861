//! A database's rows as JSON. Integers are exact numbers; decimals, dates and other types are the server's own text.

use futures::{TryStreamExt, stream::BoxStream};
use serde_json::{Number, Value};
use sqlx::{Column, Error, Row, TypeInfo, ValueRef, mysql::MySqlRow, postgres::PgRow, sqlite::SqliteRow};

const CELL_BYTES: usize = 8_000;

#[derive(Clone, Copy)]
pub(super) struct Caps {
    pub rows: usize,
    pub bytes: usize,
}

#[derive(Default)]
pub(super) struct Rows {
    /// Empty if there are no rows.
    pub columns: Vec<String>,
    pub rows: Vec<Value>,
    pub has_more: bool,
}

pub(super) async fn collect<R: Row>(
    mut stream: BoxStream<'_, Result<R, Error>>,
    caps: Caps,
    cell: fn(&R, usize) -> Result<Value, Error>,
) -> Result<Rows, Error> {
    let (mut read, mut bytes) = (Rows::default(), 0);
    while let Some(row) = stream.try_next().await? {
        if read.columns.is_empty() {
            read.columns = row.columns().iter().map(|column| column.name().to_owned()).collect();
            bytes += read.columns.iter().map(|name| name.len() + 3).sum::<usize>();
        }
        let cells: Value = (0..row.len()).map(|index| cell(&row, index)).collect::<Result<_, _>>()?;
        bytes += cells.to_string().len() + 1;
        read.has_more = read.rows.len() == caps.rows || bytes > caps.bytes;
        if read.has_more {
            break;
        }
        read.rows.push(cells);
    }
    Ok(read)
}

pub(super) fn postgres(row: &PgRow, index: usize) -> Result<Value, Error> {
    let Some(written) = row.try_get_unchecked::<Option<&str>, _>(index)? else { return Ok(Value::Null) };
    Ok(match row.try_column(index)?.type_info().name() {
        "BOOL" => (written == "t").into(),
        "INT2" | "INT4" | "INT8" | "OID" | "FLOAT4" | "FLOAT8" => number(written),
        _ => text(written),
    })
}

pub(super) fn mysql(row: &MySqlRow, index: usize) -> Result<Value, Error> {
    let Some(bytes) = row.try_get_unchecked::<Option<&[u8]>, _>(index)? else { return Ok(Value::Null) };
    let kind = row.try_column(index)?.type_info().name().trim_end_matches(" UNSIGNED");
    Ok(match (kind, str::from_utf8(bytes)) {
        ("BIT", _) => bytes.iter().fold(0, |bits: u64, byte| bits << 8 | u64::from(*byte)).into(),
        // BOOLEAN is TINYINT(1), which may hold more than 0 and 1.
        (
            "BOOLEAN" | "TINYINT" | "SMALLINT" | "MEDIUMINT" | "INT" | "BIGINT" | "YEAR" | "FLOAT" | "DOUBLE",
            Ok(digits),
        ) => number(digits),
        // Text with a binary collation, such as MariaDB's JSON, has the type of bytes.
        (_, Ok(written)) if !written.contains('\0') => text(written),
        _ => binary(bytes),
    })
}

pub(super) fn sqlite(row: &SqliteRow, index: usize) -> Result<Value, Error> {
    let value = row.try_get_raw(index)?;
    Ok(match value.type_info().name() {
        _ if value.is_null() => Value::Null,
        "INTEGER" => row.try_get_unchecked::<i64, _>(index)?.into(),
        "REAL" => number(&format!("{:?}", row.try_get_unchecked::<f64, _>(index)?)),
        "BLOB" => binary(row.try_get_unchecked(index)?),
        _ => text(&String::from_utf8_lossy(row.try_get_unchecked(index)?)),
    })
}

/// What JSON has no number for, such as `NaN`, stays text.
fn number(written: &str) -> Value {
    written.parse::<Number>().map_or_else(|_| text(written), Value::Number)
}

fn text(whole: &str) -> Value {
    match whole.split_at(whole.floor_char_boundary(CELL_BYTES)) {
        (_, "") => whole.into(),
        (start, _) => format!("{start}… [cut: {} bytes in all]", whole.len()).into(),
    }
}

fn binary(bytes: &[u8]) -> Value {
    match bytes.len() {
        length if length > CELL_BYTES / 2 => format!("[{length} bytes that are not text]").into(),
        _ => format!("\\x{}", hex::encode(bytes)).into(),
    }
}
