CREATE EXTENSION IF NOT EXISTS vector;

-- Postgres would read `ctx.accounts.vault` or `a/b` as one word.
CREATE FUNCTION words_of(text TEXT) RETURNS tsvector LANGUAGE sql IMMUTABLE
RETURN to_tsvector('english', translate(text, './:<>-@&', '        '));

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
  id TEXT PRIMARY KEY,
  document TEXT NOT NULL REFERENCES documents ON DELETE CASCADE,
  heading TEXT NOT NULL,
  text TEXT NOT NULL,
  words tsvector GENERATED ALWAYS AS (setweight(words_of(heading), 'A') || words_of(text)) STORED
);
CREATE INDEX chunks_by_document ON chunks (document);

-- A search scans one bit of each dimension, and compares whole vectors only among the nearest.
CREATE TABLE embeddings (
  chunk TEXT PRIMARY KEY REFERENCES chunks (id) ON DELETE CASCADE,
  model TEXT NOT NULL,
  size INTEGER NOT NULL,
  signs BIT VARYING GENERATED ALWAYS AS (binary_quantize(vector)) STORED,
  vector vector NOT NULL
);
CREATE INDEX embeddings_by_model ON embeddings (size, model) INCLUDE (signs, chunk);

-- What audits left behind. Times are milliseconds since 1970; `activation` is as of `activated_at`.
CREATE TABLE crystals (
  id TEXT PRIMARY KEY,
  level TEXT NOT NULL,
  kind TEXT NOT NULL,
  class TEXT,
  project TEXT NOT NULL,
  title TEXT NOT NULL,
  text TEXT NOT NULL,
  activation DOUBLE PRECISION NOT NULL,
  activated_at BIGINT NOT NULL,
  accesses BIGINT NOT NULL,
  words tsvector GENERATED ALWAYS AS (setweight(words_of(title), 'A') || words_of(text)) STORED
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
  number BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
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

CREATE INDEX chunks_by_words ON chunks USING gin (words);
CREATE INDEX crystals_by_words ON crystals USING gin (words);

-- How many chunks hold each word, since `ts_rank` weighs all words alike. Counted after an ingest.
CREATE TABLE terms (lexeme TEXT PRIMARY KEY, chunks BIGINT NOT NULL, rarity DOUBLE PRECISION NOT NULL);

CREATE FUNCTION count_terms() RETURNS void LANGUAGE sql BEGIN ATOMIC
  DELETE FROM terms WHERE true;
  INSERT INTO terms
  SELECT word, ndoc, ln(1 + (total - ndoc + 0.5) / (ndoc + 0.5))
  FROM ts_stat('SELECT words FROM chunks'), (SELECT count(*) AS total FROM chunks) AS whole;
END;

-- Full-text and vector search, merged by reciprocal rank. Supabase serves it as `rpc/hybrid_search`.
CREATE FUNCTION hybrid_search(
  query_text TEXT,
  query_embedding vector DEFAULT NULL,
  match_count INTEGER DEFAULT 20,
  full_text_weight DOUBLE PRECISION DEFAULT 1,
  semantic_weight DOUBLE PRECISION DEFAULT 1,
  rrf_k INTEGER DEFAULT 50,
  embedding_model TEXT DEFAULT NULL
) RETURNS TABLE (
  chunk_id TEXT, doc_id TEXT, content TEXT, score DOUBLE PRECISION,
  kind TEXT, class TEXT, title TEXT, heading TEXT, source TEXT, licence TEXT
) LANGUAGE sql STABLE SET jit = off AS $$
  WITH asked AS MATERIALIZED (
    SELECT array_to_tsvector(ARRAY[lexeme])::TEXT AS term, coalesce(rarity, 1) AS rarity,
      sum(coalesce(chunks, 0)) OVER rarest AS reach, row_number() OVER rarest AS place
    FROM unnest(words_of(query_text)) LEFT JOIN terms USING (lexeme)
    WINDOW rarest AS (ORDER BY chunks NULLS LAST, lexeme)
  ), weighed AS MATERIALIZED (
    SELECT term::tsquery, rarity FROM asked
  ), candidates AS MATERIALIZED (
    -- Only the rarer words choose chunks. All words rank them.
    SELECT id, words FROM chunks
    WHERE words @@ (SELECT string_agg(term, ' | ')::tsquery FROM asked WHERE place = 1 OR reach <= 4000)
    LIMIT 8000
  ), by_words AS (
    SELECT id, row_number() OVER (ORDER BY fit DESC, id) AS rank FROM (
      SELECT id, (SELECT sum(rarity * ts_rank('{0.6, 0, 0, 1}', words, term, 1)) FROM weighed) AS fit
      FROM candidates ORDER BY fit DESC, id LIMIT 2 * least(match_count, 200)
    ) AS best
  ), near AS (
    SELECT chunk FROM embeddings
    WHERE size = vector_dims(query_embedding) AND model = coalesce(embedding_model, model)
    ORDER BY signs <~> (SELECT binary_quantize(query_embedding)) LIMIT 500
  ), by_meaning AS (
    SELECT chunk AS id, row_number() OVER (ORDER BY vector <=> query_embedding, chunk) AS rank
    FROM embeddings WHERE chunk = ANY (ARRAY(SELECT chunk FROM near))
    ORDER BY rank LIMIT 2 * least(match_count, 200)
  ), merged AS (
    SELECT id, coalesce(full_text_weight / (rrf_k + by_words.rank), 0)
      + coalesce(semantic_weight / (rrf_k + by_meaning.rank), 0) AS score
    FROM by_words FULL JOIN by_meaning USING (id)
    ORDER BY score DESC, id LIMIT least(match_count, 200)
  )
  SELECT id, document, text, score, kind, class, title, heading, source, licence
  FROM merged JOIN chunks USING (id)
  JOIN (SELECT id AS document, kind, class, title, source, licence FROM documents) AS documents USING (document)
  ORDER BY score DESC, id
$$;

-- Supabase lets its public keys use every new table, unless told otherwise.
DO $$ BEGIN
  IF (SELECT count(*) FROM pg_roles WHERE rolname IN ('anon', 'authenticated')) = 2 THEN
    REVOKE ALL ON ares_migrations, documents, chunks, embeddings, terms, crystals, nodes, edges, runs, findings, decisions,
      decisions_number_seq FROM anon, authenticated;
  END IF;
END $$;
