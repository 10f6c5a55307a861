//! Workspaces, tools, users, tokens, switches and stored credentials.
