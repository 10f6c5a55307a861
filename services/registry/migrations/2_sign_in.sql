-- Sessions and minted tokens are rows of `tokens`.

CREATE TABLE sign_in_links (
    sha256 BLOB PRIMARY KEY,
    workspace TEXT NOT NULL,
    user_name TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    FOREIGN KEY (workspace, user_name) REFERENCES users (workspace, name) ON DELETE CASCADE
) WITHOUT ROWID;

-- Browsers that are away at the provider. The key covers both the state and the browser's secret.
CREATE TABLE sign_in_attempts (
    sha256 BLOB PRIMARY KEY,
    next TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE TABLE app_keys (
    sha256 BLOB PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    workspace TEXT NOT NULL REFERENCES workspaces (name) ON DELETE CASCADE,
    label TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    revoked_at BIGINT
) WITHOUT ROWID;
