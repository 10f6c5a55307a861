//! Why a store could not be opened.

/// Each message names the store without its password, and says what to do.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("{variable} is not a URL such as {example}")]
    BadUrl { variable: &'static str, example: &'static str },
    #[error("cannot reach {store} ({cause}); check that it is running and that {variable} is right")]
    Unreachable { store: String, variable: &'static str, cause: String },
    /// Unlike `Unreachable`, retrying will not help.
    #[error("cannot use {store} ({cause}); check {variable}")]
    Refused { store: String, variable: &'static str, cause: String },
    #[error(
        "cannot use {store}, whose pooler refuses the setting {parameter}; in pgbouncer.ini, add it to \
         `ignore_startup_parameters`"
    )]
    Pooler { store: String, parameter: String },
    #[error("cannot open {store} ({cause}); check that the file and its folder can be written")]
    Unopenable { store: String, cause: String },
    #[error("{store} holds {service} data of format {found}, newer than this toolgate's {known}; upgrade toolgate")]
    Newer { store: String, service: &'static str, found: i64, known: usize },
    #[error("cannot copy {store} ({cause})")]
    Copy { store: String, cause: String },
    #[error("cannot migrate the {service} data in {store} ({cause})")]
    Migration { store: String, service: &'static str, cause: String },
}

/// `host:port`, which is all of a store's URL that is safe to print.
pub(crate) fn address(url: &url::Url, default_port: u16) -> String {
    format!("{}:{}", url.host_str().unwrap_or("localhost"), url.port().unwrap_or(default_port))
}
