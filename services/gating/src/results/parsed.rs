//! Parsing a whole answer takes many times its size, so large ones are parsed one at a time.

use parking_lot::Mutex;

/// Text up to this length takes under 8 MiB once it is parsed.
const SMALL_BYTES: usize = 64 << 10;

static LARGE: Mutex<()> = Mutex::new(());

/// `work` parses `json`, and drops what it has parsed before it returns.
pub(crate) fn in_turn<T>(json: &str, work: impl FnOnce() -> T) -> T {
    let _turn = (json.len() > SMALL_BYTES).then(|| LARGE.lock());
    work()
}
