SELECT a, b AS `x y`, t.*, s.c.d, m['k'], l[0], l[n + 1].f FROM t ORDER BY a DESC NULLS FIRST, b NULLS LAST, 1 LIMIT 5 OFFSET 2
SELECT * EXCEPT (a) FROM t
SELECT DISTINCT a FROM t WHERE a IS NOT NULL AND b NOT IN (1, 2) AND NOT c AND d NOT BETWEEN 1 AND 2 OR e IS TRUE
SELECT a / b, a DIV b, a % b, -a, - -a, a - (b - c), a & b | c ^ d, ~a, a << 1, a >> 1, a || b || c FROM t
SELECT a <=> b, a IS DISTINCT FROM b, a IS NOT DISTINCT FROM b, a != b, a == b FROM t
SELECT a LIKE 'x!%' ESCAPE '!', a NOT LIKE 'x', a ILIKE 'x', a RLIKE '\\d+', a NOT RLIKE 'x' FROM t
SELECT 'it\'s', "two", 'a\\b', 'tab\t', r'\d', 'ü😀', '${env:HOME}', X'00ff', 1.50, 1e3, TRUE, NULL
SELECT 1L, 1D, 1.5BD, 1F
SELECT DATE '2026-01-01', TIMESTAMP '2026-01-01 00:00:00', TIMESTAMP_NTZ '2026-01-01 00:00:00'
SELECT a + INTERVAL 1 DAY, a - INTERVAL '3' MONTH, a + INTERVAL '1 2:03' DAY TO MINUTE, a + INTERVAL 2 WEEKS FROM t
SELECT a - INTERVAL 1 DAY + INTERVAL 2 DAYS, a - INTERVAL '1' DAY + 1, CAST(a AS TIME) FROM t
SELECT CAST(a AS INT), TRY_CAST(a AS DECIMAL(10, 2)), a::STRING, CAST(a AS FLOAT), CAST(a AS BINARY), CAST(a AS LONG) FROM t
SELECT CAST(a AS TIMESTAMP), CAST(a AS TIMESTAMP_NTZ), CAST(a AS TIMESTAMP_LTZ), CAST(a AS VARIANT), CAST(a AS BYTE) FROM t
SELECT CAST(a AS ARRAY<STRUCT<x: INT, `y z`: MAP<STRING, DOUBLE>>>), CAST(a AS VARCHAR(3)) FROM t
SELECT CASE WHEN a THEN 1 ELSE 2 END, CASE a WHEN 1 THEN 'x' END, if(a, 1, 2) FROM t
SELECT extract(YEAR FROM a), substring(a FROM 2 FOR 3), trim(LEADING 'x' FROM a), trim(TRAILING FROM a), trim('x' FROM a), ltrim('x', a), left(a, 2) FROM t
SELECT dateadd(DAY, 1, a), datediff(HOUR, a, b), timestampadd(MONTH, 1, a), timestampdiff(DAY, a, b) FROM t
SELECT current_date, current_timestamp, current_date(), now()
SELECT count(*), count(DISTINCT a), count(DISTINCT a, b), sum(a) FILTER (WHERE b), first(a) IGNORE NULLS FROM t
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY a DESC), listagg(a, ',') WITHIN GROUP (ORDER BY b) FROM t
SELECT a, sum(b) FROM t GROUP BY ALL HAVING sum(b) > 1
SELECT a, b FROM t GROUP BY GROUPING SETS ((a, b), (a), ())
SELECT a, b FROM t GROUP BY a, ROLLUP (b, c), CUBE (d)
SELECT a, b FROM t GROUP BY a, b WITH ROLLUP
SELECT sum(a) OVER (PARTITION BY b ORDER BY c ROWS BETWEEN 1 PRECEDING AND CURRENT ROW), lag(a) IGNORE NULLS OVER w FROM t WINDOW w AS (ORDER BY c DESC)
SELECT sum(a) OVER (ORDER BY c RANGE UNBOUNDED PRECEDING), sum(a) OVER (ORDER BY d RANGE BETWEEN INTERVAL 1 DAY PRECEDING AND UNBOUNDED FOLLOWING) FROM t
SELECT * FROM t a JOIN t b USING (x) LEFT JOIN t c ON c.x = a.x FULL OUTER JOIN t d ON TRUE CROSS JOIN t e
SELECT * FROM t a LEFT SEMI JOIN t b ON a.x = b.x ANTI JOIN t c ON a.x = c.x NATURAL JOIN t d
SELECT * FROM t a, t b JOIN t c ON a.x = c.x
SELECT * FROM t a JOIN (t b JOIN t c ON b.x = c.x) ON a.x = b.x
SELECT * FROM t, LATERAL (SELECT a + 1 AS b) l
SELECT x FROM t LATERAL VIEW OUTER explode(l) e AS x LATERAL VIEW posexplode(m) f AS p, k, v
SELECT * FROM t, LATERAL variant_explode(v) e
SELECT * FROM explode(array(1, 2)) AS e (n)
SELECT explode(m) AS (k, v) FROM t
SELECT * FROM VALUES (1, 'a'), (2, 'b') AS v (n, s)
SELECT a FROM t UNION SELECT b FROM t INTERSECT SELECT c FROM t EXCEPT ALL (SELECT d FROM t LIMIT 1) ORDER BY 1 LIMIT 3
WITH x (n) AS (SELECT 1), y AS (WITH x AS (SELECT 2) SELECT * FROM x) SELECT * FROM x, y, (WITH z AS (SELECT 3) SELECT * FROM z) i
SELECT (SELECT max(a) FROM t) FROM t WHERE EXISTS (SELECT 1) AND (a, b) IN (SELECT a, b FROM t) AND NOT EXISTS (SELECT 2)
SELECT transform(l, (x, i) -> x + i), exists(l, x -> x > 1), struct(a, b AS c) FROM t
SELECT * FROM t PIVOT (sum(a) AS s FOR b IN (1 AS one, 2))
SELECT * FROM t UNPIVOT (v FOR k IN (a, b))
SELECT * FROM t WHERE a = :a AND array_contains(:ids, id) LIMIT :n
SELECT 'O''Brien', "say ""hi""", "it''s", 'a""b', '''', 'A\'b' FROM t WHERE a BETWEEN :from AND :to
SELECT window.start, count(*) FROM t GROUP BY window(ts, '1 hour')
SELECT sum(a) OVER w FROM t GROUP BY a WINDOW w AS (ORDER BY a)
SELECT array('a', 'b')[id], date_add(d, +1) FROM t WHERE a LIKE ANY ('a%', 'b') AND a NOT LIKE ALL ('c')
