-- What `ares serve` knows of each audit. `attempt` rises with each resume. `source` and `totals` are JSON.
CREATE TABLE audits (
  id TEXT PRIMARY KEY,
  account TEXT NOT NULL,
  request_key TEXT,
  project TEXT NOT NULL,
  source TEXT NOT NULL,
  state TEXT NOT NULL,
  attempt BIGINT NOT NULL,
  created_at BIGINT NOT NULL,
  ended_at BIGINT,
  message TEXT,
  totals TEXT,
  UNIQUE (account, request_key)
);
CREATE INDEX audits_by_account ON audits (account, created_at);
CREATE INDEX audits_by_state ON audits (state);

CREATE TABLE phases (
  audit TEXT NOT NULL REFERENCES audits,
  position BIGINT NOT NULL,
  name TEXT NOT NULL,
  tries BIGINT NOT NULL,
  started_at BIGINT,
  ended_at BIGINT,
  PRIMARY KEY (audit, position)
);

-- One row for each reply of a model that cost something, however often it is replayed.
CREATE TABLE calls (
  audit TEXT NOT NULL REFERENCES audits,
  digest TEXT NOT NULL,
  phase BIGINT NOT NULL,
  model TEXT NOT NULL,
  prompt_tokens BIGINT NOT NULL,
  completion_tokens BIGINT NOT NULL,
  picodollars BIGINT,
  PRIMARY KEY (audit, digest)
);

-- `digest` is the token's SHA-256.
CREATE TABLE tokens (
  id TEXT PRIMARY KEY,
  digest TEXT NOT NULL UNIQUE,
  account TEXT NOT NULL,
  name TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  revoked_at BIGINT
);

-- Each entry holds its changes and the totals after them, in credits. Two writers who read the same
-- totals claim the same number, so only one of them gets in. Dollars are exact decimals.
CREATE TABLE ledger (
  account TEXT NOT NULL,
  number BIGINT NOT NULL,
  nonce TEXT NOT NULL,
  kind TEXT NOT NULL,
  at BIGINT NOT NULL,
  run TEXT,
  prepaid BIGINT NOT NULL,
  on_demand BIGINT NOT NULL,
  settled BIGINT NOT NULL,
  cost_usd TEXT NOT NULL,
  revenue_usd TEXT NOT NULL,
  note TEXT NOT NULL,
  balance BIGINT NOT NULL CHECK (balance >= 0),
  on_demand_total BIGINT NOT NULL,
  settled_total BIGINT NOT NULL CHECK (settled_total <= on_demand_total),
  PRIMARY KEY (account, number)
);

CREATE TRIGGER ledger_is_never_changed BEFORE UPDATE ON ledger
BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER ledger_is_never_cut BEFORE DELETE ON ledger
BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
-- REPLACE would delete without the trigger above.
CREATE TRIGGER ledger_is_never_replaced BEFORE INSERT ON ledger
WHEN EXISTS (SELECT 1 FROM ledger WHERE account = NEW.account AND number = NEW.number)
BEGIN SELECT RAISE(IGNORE); END;
