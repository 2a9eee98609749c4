CREATE CONSTRAINT ares_id IF NOT EXISTS FOR (node:Ares) REQUIRE node.id IS UNIQUE;
CREATE INDEX ares_words IF NOT EXISTS FOR (node:Ares) ON (node.words);
CREATE INDEX ares_owner IF NOT EXISTS FOR (node:Ares) ON (node.owner);
