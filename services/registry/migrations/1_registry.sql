-- Times are milliseconds since 1970. Flags are 0 or 1.
-- Whatever refers to a workspace or a user cascades, so that removing a workspace is one DELETE.

CREATE TABLE keyring (
    id BIGINT PRIMARY KEY CHECK (id = 1),
    sealed BLOB NOT NULL
);

CREATE TABLE workspaces (
    name TEXT PRIMARY KEY,
    edition TEXT NOT NULL DEFAULT '',
    read_only BIGINT NOT NULL DEFAULT 0,
    catalog_revision BIGINT NOT NULL DEFAULT 0,
    manifest_revision BIGINT NOT NULL DEFAULT 0
) WITHOUT ROWID;

-- Apart from workspaces, whose rows every call reads.
CREATE TABLE manifests (
    workspace TEXT PRIMARY KEY REFERENCES workspaces (name) ON DELETE CASCADE,
    without_tools TEXT NOT NULL,
    -- A ListToolSwitchesResponse with every switch off, so that listing does not parse the manifest.
    tool_list BLOB NOT NULL,
    whole TEXT NOT NULL
);

-- A row outlives its tool, so that removing a tool and adding it again cannot switch it on.
CREATE TABLE switches (
    workspace TEXT NOT NULL REFERENCES workspaces (name) ON DELETE CASCADE,
    tool TEXT NOT NULL,
    enabled BIGINT NOT NULL,
    removed BIGINT NOT NULL,
    PRIMARY KEY (workspace, tool)
) WITHOUT ROWID;

CREATE TABLE users (
    workspace TEXT NOT NULL REFERENCES workspaces (name) ON DELETE CASCADE,
    name TEXT NOT NULL,
    -- Folded by the registry, as SQLite folds ASCII alone.
    lower_case_name TEXT NOT NULL,
    admin BIGINT NOT NULL,
    disabled BIGINT NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL,
    -- Who they are at an OpenID Connect provider.
    issuer TEXT,
    subject TEXT,
    PRIMARY KEY (workspace, name),
    UNIQUE (issuer, subject, workspace),
    UNIQUE (workspace, lower_case_name)
) WITHOUT ROWID;

CREATE TABLE credentials (
    workspace TEXT NOT NULL,
    user_name TEXT NOT NULL,
    upstream TEXT NOT NULL,
    origin TEXT NOT NULL,
    sealed BLOB NOT NULL,
    PRIMARY KEY (workspace, user_name, upstream),
    FOREIGN KEY (workspace, user_name) REFERENCES users (workspace, name) ON DELETE CASCADE
) WITHOUT ROWID;

CREATE TABLE tokens (
    sha256 BLOB PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    workspace TEXT NOT NULL,
    user_name TEXT NOT NULL,
    kind TEXT NOT NULL,
    scope TEXT NOT NULL,
    surface TEXT NOT NULL,
    label TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    last_used_at BIGINT,
    revoked_at BIGINT,
    -- The sign-in that a session is part of, or the app key that minted a token.
    parent_id TEXT,
    -- When the row is swept away, if ever.
    forget_at BIGINT,
    FOREIGN KEY (workspace, user_name) REFERENCES users (workspace, name) ON DELETE CASCADE
) WITHOUT ROWID;

CREATE INDEX tokens_listed ON tokens (workspace, id) WHERE kind IN ('api', 'grant');
CREATE INDEX tokens_by_user ON tokens (workspace, user_name, kind, id);
CREATE INDEX tokens_by_parent ON tokens (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX tokens_to_forget ON tokens (forget_at) WHERE forget_at IS NOT NULL;

-- Requests that audit has not yet acknowledged, in their protobuf form.
CREATE TABLE outbox (
    id TEXT PRIMARY KEY,
    method TEXT NOT NULL,
    request BLOB NOT NULL
);
