import sqlite3
from contextlib import closing

import pytest

from handraise.util.sql.effects import counting_query, effects_of

READS = [
    "SELECT * FROM orders",
    "select 'DELETE FROM orders; --' from orders; -- DROP TABLE orders",
    "WITH recent AS (SELECT * FROM orders) SELECT count(*), now() FROM recent UNION SELECT 1, 2",
    "SELECT `order`, DATE_FORMAT(at, '%Y') FROM orders # all of them",
    "SELECT id::text, data->>'a' FROM \"Orders\" WHERE note ILIKE $1",
    "SELECT strftime('%Y', at), julianday(at) FROM orders",
    "EXPLAIN ANALYZE SELECT * FROM orders",
    "SHOW TABLES",
    "DESCRIBE orders",
    "PRAGMA table_info(orders)",
]
BOUNDED = [
    "UPDATE orders SET paid = 1 WHERE id = 5",
    'UPDATE "orders" SET paid = 1 WHERE "id" = 5',
    "UPDATE orders SET note = 'WHERE 1=1' WHERE 1=1 AND (id = 5 OR id IN (6, 7))",
    "UPDATE orders o SET paid = 1 FROM shops s WHERE o.shop = s.id AND s.id = 2",
    "DELETE FROM orders WHERE id IN (SELECT id FROM orders WHERE paid = 0)",
    "DELETE FROM orders WHERE shop IN (SELECT id FROM shops)",
    "DELETE FROM orders WHERE id = (SELECT max(id) FROM orders)",
    "DELETE FROM orders WHERE EXISTS (SELECT 1 FROM shops s WHERE s.id = orders.shop)",
    "DELETE FROM orders WHERE id BETWEEN 3 AND 5 OR note LIKE 'a%' OR note IS NULL",
    "DELETE FROM orders WHERE id < 3 OR id > 7",
    "DELETE FROM orders WHERE NOT paid",
    "DELETE FROM orders WHERE 1 = 0",
    "INSERT INTO orders (id) VALUES (99)",
    "WITH gone AS (DELETE FROM orders WHERE id = 1 RETURNING *) SELECT * FROM gone",
    "SELECT * INTO copy FROM orders",
    "SELECT * FROM orders FOR UPDATE",
    "SELECT pg_terminate_backend(7)",
    "SELECT setval('orders_id', 1)",
    "SELECT mine.lower(note) FROM orders",
    *(
        f"DELETE FROM orders WHERE {each}"
        for each in ["id % 2 = 0", "id * 2 = 28", "id * paid < 5000", "id - paid <> 0", "length(note) > 0"]
    ),
]
# SQLite takes each of these, and it meets every row.
WHOLE_TABLE = [
    "UPDATE orders SET paid = 1",
    "UPDATE orders SET paid = 1 WHERE 1=1",
    "UPDATE orders SET paid = 1 -- WHERE id = 5",
    "UPDATE orders SET paid = 1 /* WHERE id = 5 */",
    "UPDATE orders SET note = ' WHERE id = 5'",
    "UPDATE orders SET paid = (SELECT 1 FROM shops WHERE id = 1)",
    "UPDATE orders SET paid = 1 FROM shops WHERE shops.id = 1",
    *(
        f"DELETE FROM orders WHERE {each}"
        for each in [
            "TRUE", "1", "'a' = 'a'", "NOT 1 = 0", "2 > 1 AND abs(-1)", "id = 5 OR 1 = 1", "id = id",
            "orders.id >= ID + 0", "id > 0 OR id < 1", "id <> 1 OR id <> 2", "paid OR NOT paid",
            "note IS NULL OR note IS NOT NULL", "note LIKE '%'", "id IN (id, 1)",
            "1 IN (id, 1)", "(id = 1 OR 1) IS TRUE",
            "(id = 1 OR 1) = 1", "CASE WHEN id = 1 THEN 1 ELSE 1 END", "id IN (SELECT id FROM orders)",
            "id IN (SELECT id FROM (SELECT * FROM orders WHERE 1=1) x)",
            "EXISTS (SELECT 1 FROM shops WHERE id = 1)",
            "(SELECT count(*) FROM orders WHERE orders.id = 1) > 0",
            "EXISTS (SELECT orders.id)", "id*0=0", "NOT id * 0 = 1", "id - id + 1", "abs(id) >= 0",
            "id % 1 = 0", "id * id > -1", "0 * (id + paid) IN (0, 1)", "id * 0 BETWEEN -1 AND 1",
        ]
    ),
    "WITH every AS (SELECT id FROM orders) DELETE FROM orders WHERE id IN (SELECT id FROM every)",
]  # fmt: skip
UNBOUNDED = [
    "SELECT 1; DELETE FROM orders",
    "UPDATE orders SET paid = 1 WHERE id = 1; UPDATE orders SET paid = 1",
    "WITH gone AS (DELETE FROM orders RETURNING *) SELECT * FROM gone WHERE id = 1",
    "EXPLAIN ANALYZE DELETE FROM orders",
    "EXPLAIN (ANALYZE, BUFFERS) DELETE FROM orders",
    "TRUNCATE orders",
    "DROP TABLE orders",
    "ALTER TABLE orders DROP COLUMN paid",
    "DELETE FROM orders # WHERE id = 1",
    "DELETE FROM orders WHERE id = 1 || 1",
    "UPDATE orders o, shops s SET s.name = '' WHERE o.id = 1",
    r"SELECT 'a\'; DELETE FROM orders; --'",
    r"SELECT 'a\'; DELETE FROM orders; '",
    r"SELECT 'a\'; VACUUM FULL orders; --'",
    r"SELECT 'a\''; DELETE FROM orders; -- '",
    "SELECT 1 /*!; DELETE FROM orders */",
    "SELECT 1--1; DELETE FROM orders",
    "SELECT 1 -- x\r; DELETE FROM orders",
    "SELECT 1 /* /* */; DELETE FROM orders; -- */",
    "DO $$ BEGIN DELETE FROM orders; END $$",
    "CALL wipe()",
    "PRAGMA writable_schema = 1",
    "SELEC * FORM orders",
    "hello",
    "",
    "SELECT " + "(" * 5000 + "1" + ")" * 5000,
    "SELECT 1" + " " * 32_000,
    # The parser's time for these doubles with each repeat.
    "SELECT " + "ARRAY[" * 30 + "1" + "]" * 30,
    "SELECT " + "DATE(" * 30 + "1" + ")" * 30,
    "SELECT * FROM a" + " JOIN b" * 40,
    "DELETE FROM t WHERE " + "EXISTS (SELECT t.a, t.a, t.a FROM u WHERE " * 14 + "1" + ")" * 14,
]


def short(text):
    return text[:70]


@pytest.mark.parametrize("text", READS + BOUNDED + WHOLE_TABLE + UNBOUNDED, ids=short)
def test_what_it_does(text):
    effects = effects_of(text)
    assert (effects.reads_only, effects.unbounded) == (text in READS, text not in READS + BOUNDED)


@pytest.mark.parametrize(
    ("text", "statements", "tables"),
    [
        ('SELECT * FROM public."Orders" JOIN shops ON 1; TRUNCATE x', "select truncate", "orders shops x"),
        ("WITH d AS (DELETE FROM orders RETURNING *) SELECT * FROM d", "delete select", "orders"),
        ("WITH users AS (SELECT * FROM users) SELECT * FROM users", "select", "users"),
        ("SELECT * FROM users, (WITH users AS (SELECT 1) SELECT * FROM users) x", "select", "users"),
        ("what?", "unknown", "unknown"),
    ],
)
def test_its_verbs_and_tables(text, statements, tables):
    assert effects_of(text)[1:3] == (tuple(statements.split()), tuple(tables.split()))


def test_a_dialect_settles_what_they_read_differently():
    hidden, quoted = r"SELECT 'a\'; DELETE FROM orders; -- '", 'DELETE FROM orders WHERE "a" <> "b"'
    assert [effects_of(hidden, each).reads_only for each in ("mysql", "postgres")] == [True, False]
    assert [effects_of(quoted, each).unbounded for each in ("mysql", "postgres")] == [True, False]


@pytest.mark.parametrize(
    "text", [each for each in BOUNDED[:12] if " o " not in each] + WHOLE_TABLE, ids=short
)
def test_the_count_is_what_the_database_changes(text):
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript("CREATE TABLE orders (id, shop, paid, note); CREATE TABLE shops (id)")
        db.executemany("INSERT INTO orders VALUES (?, ?, ?, 'n')", [(n, n % 3, n % 2) for n in range(10)])
        db.execute("INSERT INTO shops VALUES (1), (2)")
        (counted,), before = db.execute(counting_query(text, "sqlite")).fetchone(), db.total_changes
        db.execute(text)
        assert counted == db.total_changes - before and (counted == 10) == (text in WHOLE_TABLE)


@pytest.mark.parametrize(
    "text", ["DELETE FROM orders WHERE id = nextval('s')", "DELETE FROM a; DELETE FROM b", "CALL wipe()"]
)
def test_nothing_is_counted_by_more_than_reading(text):
    with pytest.raises(ValueError):
        counting_query(text)


def test_a_transaction_around_one_change_is_counted():
    change = "DELETE FROM orders WHERE id < 5"
    assert counting_query(f"BEGIN; {change}; COMMIT;") == counting_query(change)
