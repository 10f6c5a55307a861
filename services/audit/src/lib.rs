//! The append-only action log.
