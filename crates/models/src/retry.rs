//! Whether, and after how long, a request that has passed nothing on is sent again.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;

use crate::ModelError;

const RETRIES: u32 = 2;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// A longer pause is reported as an error, because a person is waiting.
const MAX_PAUSE: Duration = Duration::from_secs(8);

pub(crate) fn pause(error: &ModelError, headers: &HeaderMap, retries_made: u32, now: SystemTime) -> Option<Duration> {
    use ModelError::{CutOff, Overloaded, RateLimited, SpendLimit, Unreachable};
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let may_pass = match header("x-should-retry") {
        Some("true") => *error != SpendLimit,
        Some("false") => false,
        _ => matches!(error, CutOff | Overloaded | RateLimited | Unreachable(_)),
    };
    if !may_pass || retries_made >= RETRIES {
        return None;
    }
    let seconds = |name: &str| Duration::try_from_secs_f64(header(name)?.parse().ok()?).ok();
    let asked = seconds("retry-after-ms")
        .map(|thousandfold| thousandfold / 1000)
        .or_else(|| seconds("retry-after"))
        .or_else(|| httpdate::parse_http_date(header("retry-after")?).ok()?.duration_since(now).ok());
    let pause = asked.unwrap_or_else(|| (FIRST_PAUSE * (1 << retries_made)).mul_f64(1.0 - fastrand::f64() / 4.0));
    (pause <= MAX_PAUSE).then_some(pause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_servers_advice_is_taken_within_a_bound() {
        let millis = |error: ModelError, name: &'static str, value: &str| {
            let headers = HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]);
            pause(&error, &headers, 0, SystemTime::UNIX_EPOCH).map(|pause| pause.as_millis())
        };
        assert_eq!(millis(ModelError::RateLimited, "retry-after-ms", "20"), Some(20));
        assert_eq!(millis(ModelError::RateLimited, "retry-after", "2"), Some(2000));
        assert_eq!(millis(ModelError::RateLimited, "retry-after", "Thu, 01 Jan 1970 00:00:03 GMT"), Some(3000));
        assert_eq!(millis(ModelError::RateLimited, "retry-after", "60"), None);
        assert!(matches!(millis(ModelError::RateLimited, "retry-after", "-1"), Some(375..=500)));
        assert_eq!(millis(ModelError::Overloaded, "x-should-retry", "false"), None);
        assert!(millis(ModelError::Rejected(400), "x-should-retry", "true").is_some());
        assert_eq!(millis(ModelError::SpendLimit, "x-should-retry", "true"), None);
    }
}
