-- The demo's reporting database: a table to read, one that the manifest does not list, and a protected one.
CREATE TABLE orders (id INTEGER PRIMARY KEY, day TEXT, product TEXT, channel TEXT, total_cents INTEGER);
WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 300)
INSERT INTO orders
SELECT n,
       date('now', printf('-%d days', (300 - n) / 10)),
       CASE WHEN n % 7 = 0 THEN 'Cargo bike' WHEN n % 3 = 0 THEN 'Touring bike' ELSE 'City bike' END,
       CASE WHEN n % 4 = 0 THEN 'shop' ELSE 'web' END,
       CASE WHEN n % 7 = 0 THEN 249900 WHEN n % 3 = 0 THEN 129900 ELSE 69900 END
FROM numbers;

CREATE TABLE supplier_prices (product TEXT, cost_cents INTEGER);
INSERT INTO supplier_prices VALUES ('Cargo bike', 160000), ('Touring bike', 80000), ('City bike', 42000);

CREATE TABLE users (name TEXT, role TEXT);
INSERT INTO users VALUES ('admin', 'administrator'), ('editor', 'editor');
