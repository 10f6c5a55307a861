//! What the registry's two kinds of outside parties have in common: OAuth clients, and the sign-in provider.

use reqwest::Response;

/// Stops reading, and gives `None`, once the body is over `max_bytes`.
pub(crate) async fn bounded_body(mut response: Response, max_bytes: usize) -> reqwest::Result<Option<Vec<u8>>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > max_bytes {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Some(body))
}
