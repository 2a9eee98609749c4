-- What was ingested. Ids are the first 32 hex digits of a SHA-256.
CREATE TABLE documents (
  id TEXT PRIMARY KEY,
  collection TEXT NOT NULL,
  kind TEXT NOT NULL,
  class TEXT,
  title TEXT NOT NULL,
  source TEXT NOT NULL,
  licence TEXT,
  digest TEXT NOT NULL
);
CREATE INDEX documents_by_collection ON documents (collection);

CREATE TABLE chunks (
  number INTEGER PRIMARY KEY,
  id TEXT NOT NULL UNIQUE,
  document TEXT NOT NULL REFERENCES documents ON DELETE CASCADE,
  heading TEXT NOT NULL,
  text TEXT NOT NULL
);
CREATE INDEX chunks_by_document ON chunks (document);

-- A search scans one bit of each dimension, and compares whole vectors only among the nearest.
CREATE TABLE embeddings (
  chunk TEXT PRIMARY KEY REFERENCES chunks (id) ON DELETE CASCADE,
  model TEXT NOT NULL,
  size INTEGER NOT NULL,
  signs BLOB NOT NULL,
  vector BLOB NOT NULL
);
CREATE INDEX embeddings_by_model ON embeddings (model, size, signs);

-- What audits left behind. Times are milliseconds since 1970; `activation` is as of `activated_at`.
CREATE TABLE crystals (
  number INTEGER PRIMARY KEY,
  id TEXT NOT NULL UNIQUE,
  level TEXT NOT NULL,
  kind TEXT NOT NULL,
  class TEXT,
  project TEXT NOT NULL,
  title TEXT NOT NULL,
  text TEXT NOT NULL,
  activation DOUBLE PRECISION NOT NULL,
  activated_at BIGINT NOT NULL,
  accesses BIGINT NOT NULL
);
CREATE INDEX crystals_by_level ON crystals (level, accesses);

-- The graph. A document or a program owns its nodes and edges, which are replaced together.
CREATE TABLE nodes (
  id TEXT PRIMARY KEY,
  owner TEXT NOT NULL,
  kind TEXT NOT NULL,
  name TEXT NOT NULL,
  words TEXT NOT NULL
);
CREATE INDEX nodes_by_owner ON nodes (owner);
CREATE INDEX nodes_by_words ON nodes (words);

CREATE TABLE edges (
  owner TEXT NOT NULL,
  kind TEXT NOT NULL,
  origin TEXT NOT NULL,
  target TEXT NOT NULL,
  passage TEXT,
  weight BIGINT NOT NULL
);
CREATE INDEX edges_by_owner ON edges (owner);
CREATE INDEX edges_by_origin ON edges (origin);
CREATE INDEX edges_by_target ON edges (target, weight);

CREATE TABLE runs (
  id TEXT PRIMARY KEY,
  project TEXT NOT NULL,
  target TEXT NOT NULL,
  ares_version TEXT NOT NULL,
  started_at BIGINT NOT NULL,
  finished_at BIGINT,
  outcome TEXT
);
CREATE INDEX runs_by_start ON runs (started_at);

-- `guards` is a JSON array, or null for a finding outside any instruction.
CREATE TABLE findings (
  run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
  position BIGINT NOT NULL,
  id TEXT NOT NULL,
  fingerprint TEXT NOT NULL,
  class TEXT NOT NULL,
  severity TEXT NOT NULL,
  verdict TEXT NOT NULL,
  instruction TEXT,
  title TEXT NOT NULL,
  place TEXT,
  fix TEXT,
  guards TEXT,
  PRIMARY KEY (run, position)
);
CREATE INDEX findings_by_fingerprint ON findings (fingerprint);

-- Rows are only added, so the last one on a finding is what holds.
CREATE TABLE decisions (
  number INTEGER PRIMARY KEY,
  project TEXT NOT NULL,
  fingerprint TEXT NOT NULL,
  instruction TEXT,
  title TEXT NOT NULL,
  decision TEXT NOT NULL,
  reason TEXT NOT NULL,
  author TEXT,
  decided_at BIGINT NOT NULL,
  run TEXT NOT NULL,
  guards TEXT
);
CREATE INDEX decisions_by_fingerprint ON decisions (fingerprint);

CREATE VIRTUAL TABLE chunks_text USING fts5 (
  heading, text, content = chunks, content_rowid = number, tokenize = 'porter unicode61'
);
CREATE TRIGGER chunks_added AFTER INSERT ON chunks BEGIN
  INSERT INTO chunks_text (rowid, heading, text) VALUES (new.number, new.heading, new.text);
END;
CREATE TRIGGER chunks_removed AFTER DELETE ON chunks BEGIN
  INSERT INTO chunks_text (chunks_text, rowid, heading, text) VALUES ('delete', old.number, old.heading, old.text);
END;

CREATE VIRTUAL TABLE crystals_text USING fts5 (
  title, text, content = crystals, content_rowid = number, tokenize = 'porter unicode61'
);
CREATE TRIGGER crystals_added AFTER INSERT ON crystals BEGIN
  INSERT INTO crystals_text (rowid, title, text) VALUES (new.number, new.title, new.text);
END;
CREATE TRIGGER crystals_removed AFTER DELETE ON crystals BEGIN
  INSERT INTO crystals_text (crystals_text, rowid, title, text) VALUES ('delete', old.number, old.title, old.text);
END;
CREATE TRIGGER crystals_reworded AFTER UPDATE OF title, text ON crystals
WHEN old.title <> new.title OR old.text <> new.text BEGIN
  INSERT INTO crystals_text (crystals_text, rowid, title, text) VALUES ('delete', old.number, old.title, old.text);
  INSERT INTO crystals_text (rowid, title, text) VALUES (new.number, new.title, new.text);
END;
