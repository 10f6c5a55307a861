//! A small CMS that trusts toolgate's assertions and makes its own permission decisions.
