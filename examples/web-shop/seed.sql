CREATE TABLE customers (name text PRIMARY KEY, password text NOT NULL, credit bigint NOT NULL DEFAULT 0);
CREATE TABLE sessions (token text PRIMARY KEY, customer text NOT NULL);
CREATE TABLE products (id serial PRIMARY KEY, name text NOT NULL, cents integer NOT NULL, stock integer NOT NULL);
CREATE TABLE orders (
    id serial PRIMARY KEY,
    customer text NOT NULL,
    product_id integer NOT NULL,
    quantity integer NOT NULL,
    cents integer NOT NULL,
    status text NOT NULL DEFAULT 'open'
);
CREATE TABLE events (id text PRIMARY KEY);
CREATE TABLE charges (id serial PRIMARY KEY, reference text NOT NULL, cents integer NOT NULL, key text UNIQUE);

INSERT INTO customers (name, password) VALUES ('first', 'example-1'), ('second', 'example-2');
INSERT INTO products (name, cents, stock) VALUES ('lamp', 2500, 5), ('candle', 300, 100000);
