-- Of an API token, the person who made it, or '' for the operator. Null where that was not recorded.
ALTER TABLE tokens ADD COLUMN made_by TEXT;
