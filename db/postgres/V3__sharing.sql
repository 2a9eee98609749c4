-- What an audit keeps among the objects. One from before this counts as nothing.
ALTER TABLE audits ADD COLUMN bytes BIGINT NOT NULL DEFAULT 0;

ALTER TABLE tokens ADD COLUMN expires_at BIGINT;
