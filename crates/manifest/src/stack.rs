//! Runs a recursive reader on a thread with a large stack.

/// At the deepest nesting allowed, unoptimised builds of the YAML and CEL readers overflow a runtime's 2 MiB stack.
pub(crate) fn on_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T, String> {
    std::thread::scope(|scope| {
        let reader = std::thread::Builder::new().stack_size(32 << 20).spawn_scoped(scope, work);
        let reader = reader.map_err(|error| format!("cannot start a thread to read it: {error}"))?;
        reader.join().map_err(|_| "it could not be read, through a fault in toolgate".to_owned())
    })
}
