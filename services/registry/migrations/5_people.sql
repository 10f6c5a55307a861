-- In milliseconds, or 0 if the manifest has no sign_up.
ALTER TABLE workspaces ADD COLUMN groups_ttl BIGINT NOT NULL DEFAULT 0;
ALTER TABLE manifests ADD COLUMN format BIGINT NOT NULL DEFAULT 1;
-- Set on a switch that only a manifest has left off. Any other that is off has been stopped, and stays so.
ALTER TABLE switches ADD COLUMN may_enable BIGINT NOT NULL DEFAULT 0;

-- users.disabled now holds two flags: 1 from an operator or an administrator, and 2 from SCIM.
-- A user from before this migration gets an id when SCIM first lists them.
ALTER TABLE users ADD COLUMN id TEXT;
-- SCIM's externalId, or the claim that equals it. It joins a provisioned user to their sign-in.
ALTER TABLE users ADD COLUMN provider_id TEXT;
-- The id of a second account that SCIM has made for the same person. Deactivating that one stops this one too.
ALTER TABLE users ADD COLUMN provisioned_as TEXT;
-- Set for an agent. It may name a user who has been removed.
ALTER TABLE users ADD COLUMN owner TEXT;
-- Groups are one a line. Claimed ones count only while neither the operator nor SCIM has set any.
ALTER TABLE users ADD COLUMN operator_groups TEXT;
ALTER TABLE users ADD COLUMN has_scim_groups BIGINT NOT NULL DEFAULT 0;
ALTER TABLE users ADD COLUMN claimed_groups TEXT NOT NULL DEFAULT '';
ALTER TABLE users ADD COLUMN claimed_at BIGINT NOT NULL DEFAULT 0;

CREATE UNIQUE INDEX users_by_id ON users (workspace, id);
CREATE UNIQUE INDEX users_by_provider_id ON users (provider_id, workspace) WHERE provider_id IS NOT NULL;
CREATE INDEX people_by_id ON users (workspace, id) WHERE owner IS NULL;
CREATE INDEX users_by_provisioned_account ON users (provisioned_as) WHERE provisioned_as IS NOT NULL;
CREATE INDEX users_by_subject ON users (subject, workspace) WHERE subject IS NOT NULL;
CREATE INDEX users_by_owner ON users (workspace, owner) WHERE owner IS NOT NULL;
CREATE INDEX oauth_codes_by_user ON oauth_codes (workspace, user_name);

-- Names that are never given out again, since the log and the apps know them.
CREATE TABLE retired_names (
    workspace TEXT NOT NULL REFERENCES workspaces (name) ON DELETE CASCADE,
    name TEXT NOT NULL,
    lower_case_name TEXT NOT NULL,
    user_id TEXT,
    issuer TEXT,
    subject TEXT,
    provider_id TEXT,
    -- The installation's revision at the removal. Unset while the user only has another name.
    removed_in BIGINT,
    PRIMARY KEY (workspace, name)
) WITHOUT ROWID;

CREATE INDEX retired_names_in_any_case ON retired_names (workspace, lower_case_name);
CREATE INDEX retired_names_by_user ON retired_names (user_id);
CREATE INDEX retired_names_by_subject ON retired_names (subject);
CREATE INDEX retired_names_by_provider_id ON retired_names (provider_id);
CREATE INDEX retired_names_in_order ON retired_names (removed_in);

-- Whose it is, by the app's own word.
ALTER TABLE credentials ADD COLUMN account TEXT NOT NULL DEFAULT '';
-- For a connected account: the attempt whose turn it is to refresh it, until when, and whether that was extended.
ALTER TABLE credentials ADD COLUMN refresher TEXT NOT NULL DEFAULT '';
ALTER TABLE credentials ADD COLUMN refresh_until BIGINT NOT NULL DEFAULT 0;
ALTER TABLE credentials ADD COLUMN refresh_overdue BIGINT NOT NULL DEFAULT 0;
ALTER TABLE credentials ADD COLUMN refused BIGINT NOT NULL DEFAULT 0;

CREATE TABLE scim_keys (
    sha256 BLOB PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    workspace TEXT NOT NULL REFERENCES workspaces (name) ON DELETE CASCADE,
    label TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    revoked_at BIGINT
) WITHOUT ROWID;

-- The next tables refer to users.id, which outlasts a user's row when they are renamed.
CREATE TABLE scim_users (
    user_id TEXT PRIMARY KEY,
    workspace TEXT NOT NULL REFERENCES workspaces (name) ON DELETE CASCADE,
    -- As JSON.
    attributes TEXT NOT NULL,
    modified_at BIGINT NOT NULL
);

-- In lower case. Entra may look a user up by one.
CREATE TABLE scim_emails (
    user_id TEXT NOT NULL REFERENCES scim_users (user_id) ON DELETE CASCADE,
    address TEXT NOT NULL,
    PRIMARY KEY (user_id, address)
) WITHOUT ROWID;

CREATE INDEX scim_emails_by_address ON scim_emails (address);

CREATE TABLE scim_groups (
    id TEXT PRIMARY KEY,
    workspace TEXT NOT NULL REFERENCES workspaces (name) ON DELETE CASCADE,
    name TEXT NOT NULL,
    lower_case_name TEXT NOT NULL,
    external_id TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    modified_at BIGINT NOT NULL,
    UNIQUE (workspace, lower_case_name)
) WITHOUT ROWID;

CREATE INDEX scim_groups_by_external_id ON scim_groups (workspace, external_id);

CREATE TABLE scim_members (
    group_id TEXT NOT NULL REFERENCES scim_groups (id) ON DELETE CASCADE,
    user_id TEXT NOT NULL,
    PRIMARY KEY (group_id, user_id)
) WITHOUT ROWID;

CREATE INDEX scim_members_by_user ON scim_members (user_id, group_id);
