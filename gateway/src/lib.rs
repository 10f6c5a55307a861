//! Translates HTTP protocols into gRPC calls.
