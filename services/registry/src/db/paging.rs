//! Pages of a list that is ordered by a unique key. A page token is the last key of the page before.

use tonic::Status;

use crate::names::check_text;

const MAX_SIZE: u32 = 1000;

pub(crate) struct PageRequest<'a> {
    pub after: &'a str,
    size: u32,
}

pub(crate) struct Page<T> {
    pub items: Vec<T>,
    /// Empty on the last page.
    pub next_token: String,
}

impl<'a> PageRequest<'a> {
    pub(crate) fn new(size: u32, token: &'a str) -> Result<Self, Status> {
        check_text("a page token", token)?;
        Ok(Self { after: token, size: if size == 0 { MAX_SIZE } else { size.min(MAX_SIZE) } })
    }

    /// One row more than the page holds, which shows whether another page follows.
    pub(crate) fn rows_to_fetch(&self) -> i64 {
        i64::from(self.size) + 1
    }

    /// Cuts the fetched rows to the page.
    pub(crate) fn cut<T>(&self, mut rows: Vec<T>, key: impl Fn(&T) -> String) -> Page<T> {
        let more = rows.len() > self.size as usize;
        rows.truncate(self.size as usize);
        Page { next_token: rows.last().filter(|_| more).map(key).unwrap_or_default(), items: rows }
    }
}
