//! A list that a service gives a page at a time.

use anyhow::Result;

/// `fetch` takes a page token, and gives that page's items and the next token. The first and last tokens are empty.
pub async fn all<T>(fetch: impl AsyncFn(String) -> Result<(Vec<T>, String)>) -> Result<Vec<T>> {
    let (mut items, mut token) = (Vec::new(), String::new());
    loop {
        let (page, next) = fetch(token).await?;
        items.extend(page);
        if next.is_empty() {
            return Ok(items);
        }
        token = next;
    }
}
