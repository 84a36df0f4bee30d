-- What a profile is taken on. It shares no table or query with the workload.
CREATE TABLE page(id INTEGER PRIMARY KEY, title TEXT UNIQUE, size INTEGER);
CREATE TABLE link(source INTEGER, target INTEGER, PRIMARY KEY(source, target)) WITHOUT ROWID;
WITH RECURSIVE n(i) AS (VALUES(1) UNION ALL SELECT i + 1 FROM n LIMIT 30000)
INSERT INTO page SELECT i, 'Page_' || (i * 104729 % 30011), i * i % 9001 FROM n;
INSERT OR IGNORE INTO link SELECT a.id, (a.id * b.id * 31 + a.size) % 30000 + 1 FROM page a, page b WHERE b.id <= 4;
CREATE INDEX link_by_target ON link(target);
SELECT title, count(*) AS n FROM link JOIN page ON page.id = target GROUP BY title ORDER BY n DESC, title LIMIT 3;
WITH RECURSIVE reached(id) AS (VALUES(1) UNION SELECT target FROM link JOIN reached ON source = reached.id)
SELECT count(*) FROM reached;
SELECT count(DISTINCT substr(title, 6, 3)), avg(size * 1.5) FROM page WHERE title GLOB '*1*' AND size BETWEEN 10 AND 8000;
UPDATE page SET size = size + (SELECT count(*) FROM link WHERE target = page.id);
DELETE FROM link WHERE source IN (SELECT id FROM page WHERE size < 2000);
SELECT count(*), max(size) FROM page WHERE NOT EXISTS (SELECT 1 FROM link WHERE source = page.id);
