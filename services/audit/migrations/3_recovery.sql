-- Null stands for the default.
ALTER TABLE retention ADD COLUMN keep_for_ms BIGINT;

-- One row: whether the database has lost acknowledged events, and when an operator last accepted it as it stood.
CREATE TABLE recovery (
    id BIGINT PRIMARY KEY,
    lost_events BIGINT NOT NULL,
    resumed_ms BIGINT NOT NULL
) WITHOUT ROWID;

INSERT INTO recovery (id, lost_events, resumed_ms) VALUES (1, 0, 0);
