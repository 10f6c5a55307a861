-- Previews and parked calls, sealed. The audit log, not this table, says whether one may still run.
CREATE TABLE held (
    key TEXT PRIMARY KEY,
    sealed BLOB NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE INDEX held_by_expiry ON held (expires_at);
