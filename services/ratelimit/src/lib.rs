//! Exact rolling windows.
