-- The rows of a store of format 1. Its schema is db/sqlite/V1__start.sql, which may never change.
CREATE TABLE ares_migrations(
             version int4 PRIMARY KEY,
             name VARCHAR(255),
             applied_on VARCHAR(255),
             checksum VARCHAR(255));
INSERT INTO ares_migrations VALUES(1,'start','2026-12-27T10:21:31.20910065Z','2160501584796675489');
INSERT INTO documents VALUES('76ba028cf9bf8319640b6bfb5ff31f68','/team/notes','writing',NULL,'a','/team/notes/a.md',NULL,'e21e04e392dec04cc80ab3c9bf92a6b2');
INSERT INTO chunks VALUES(496,'fc5404f80eca66c1ee60ab7de167c97d','76ba028cf9bf8319640b6bfb5ff31f68','a','A quokka may cancel twice.');
INSERT INTO crystals VALUES(1,'324f2ce1d8ff8a4c78252392f2069ab4','sensory','audit',NULL,'/team/program','The last audit of /team/program','Run 100848145d24 read 1 instruction.',0.59999999999999997779,1798366891335,0);
INSERT INTO crystals VALUES(2,'e78865670c7568088a479554ab44aaf9','episodic','finding','missing-signer','/team/program','`admin` can call `set_admin` without signing','critical missing-signer finding: 08efe53eb3ff7242. `admin` is matched by its address, but never has to sign. Addresses are public, so anyone can pass it, and then `config.admin` is written.',0.59999999999999997779,1798366891335,0);
INSERT INTO nodes VALUES('eefcc74ab8cd1699299fc548357877fd','','Class','missing-signer','miss signer');
INSERT INTO nodes VALUES('80eacd2a1c6926d4519de52a23283315','eb2f91c8e4dcb9f074b897ead8eea2e4','Finding','08efe53eb3ff7242','08efe53eb3ff7242');
INSERT INTO nodes VALUES('a6c51ea53a4c6af4e8d53b823d7ce37d','eb2f91c8e4dcb9f074b897ead8eea2e4','AccountType','Config','config');
INSERT INTO nodes VALUES('e8ebad501b8c7ca119e3127bbb0af003','eb2f91c8e4dcb9f074b897ead8eea2e4','Instruction','set_admin','set admin');
INSERT INTO nodes VALUES('eb2f91c8e4dcb9f074b897ead8eea2e4','eb2f91c8e4dcb9f074b897ead8eea2e4','Program','registry','registri');
INSERT INTO nodes VALUES('76ba028cf9bf8319640b6bfb5ff31f68','76ba028cf9bf8319640b6bfb5ff31f68','Document','a','');
INSERT INTO edges VALUES('eb2f91c8e4dcb9f074b897ead8eea2e4','EXPOSES','eb2f91c8e4dcb9f074b897ead8eea2e4','e8ebad501b8c7ca119e3127bbb0af003',NULL,1);
INSERT INTO edges VALUES('eb2f91c8e4dcb9f074b897ead8eea2e4','TAKES','e8ebad501b8c7ca119e3127bbb0af003','a6c51ea53a4c6af4e8d53b823d7ce37d',NULL,1);
INSERT INTO edges VALUES('eb2f91c8e4dcb9f074b897ead8eea2e4','FOUND_IN','80eacd2a1c6926d4519de52a23283315','e8ebad501b8c7ca119e3127bbb0af003','e78865670c7568088a479554ab44aaf9',20);
INSERT INTO edges VALUES('eb2f91c8e4dcb9f074b897ead8eea2e4','INSTANCE_OF','80eacd2a1c6926d4519de52a23283315','eefcc74ab8cd1699299fc548357877fd','e78865670c7568088a479554ab44aaf9',2);
INSERT INTO runs VALUES('100848145d24','/team/program','/team/program','0.1.0',1798366891181,1798366891335,'complete');
INSERT INTO findings VALUES('100848145d24',0,'ARES-001','08efe53eb3ff7242','missing-signer','critical','supported','set_admin','`admin` can call `set_admin` without signing','src/lib.rs:19','Declare `admin` as `Signer<''info>`.','[{"digest":"1562cee851c9cc6b4c3dffc3daa39514","text":"`admin.key() == config.admin`"},{"digest":"15e3d323cb8a081c76456d816b3a4fb7","text":"`config.owner() == program_id`"},{"digest":"9f99f50b1e7a5f7919e22a113f382f06","text":"`config` has its type''s tag"}]');
INSERT INTO decisions VALUES(1,'/team/program','08efe53eb3ff7242','set_admin','`admin` can call `set_admin` without signing','accepted','A vote comes first','tester',1798366891382,'100848145d24','[{"digest":"1562cee851c9cc6b4c3dffc3daa39514","text":"`admin.key() == config.admin`"},{"digest":"15e3d323cb8a081c76456d816b3a4fb7","text":"`config.owner() == program_id`"},{"digest":"9f99f50b1e7a5f7919e22a113f382f06","text":"`config` has its type''s tag"}]');
