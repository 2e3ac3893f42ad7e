-- Copies every table, and makes ecg_mark.restore(), which puts the rows and the sequences back.
CREATE SCHEMA ecg_mark;

CREATE VIEW ecg_mark.relations AS
SELECT c.oid AS id, c.relkind AS kind, format('%I.%I', n.nspname, c.relname) AS name
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'S', 'm')
    AND n.nspname NOT IN ('information_schema', 'ecg_mark') AND n.nspname NOT LIKE 'pg\_%'
    AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = c.oid AND deptype = 'e');

DO $mark$
DECLARE
    relation record;
    columns text;
    place record;
    steps text := coalesce(
        (SELECT 'TRUNCATE ' || string_agg(name, ', ') || ';' FROM ecg_mark.relations WHERE kind IN ('r', 'p')), '');
BEGIN
    FOR relation IN SELECT * FROM ecg_mark.relations ORDER BY kind = 'm', id LOOP
        IF relation.kind = 'r' THEN
            SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) INTO columns FROM pg_attribute
            WHERE attrelid = relation.id AND attnum > 0 AND NOT attisdropped AND attgenerated = '';
            CONTINUE WHEN columns IS NULL;
            EXECUTE format('CREATE TABLE ecg_mark.t%s AS SELECT %s FROM ONLY %s', relation.id, columns, relation.name);
            steps := steps || format('INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT * FROM ecg_mark.t%s;',
                relation.name, columns, relation.id);
        ELSIF relation.kind = 'S' THEN
            EXECUTE format('SELECT last_value, is_called FROM %s', relation.name) INTO place;
            steps := steps || format('PERFORM setval(%L, %s, %L);', relation.name, place.last_value, place.is_called);
        ELSIF relation.kind = 'm' THEN
            steps := steps || format('REFRESH MATERIALIZED VIEW %s;', relation.name);
        END IF;
    END LOOP;
    -- A table that came or went since, or a lock that a service holds, is an error. Then everything starts afresh.
    steps := format('ASSERT (SELECT count(*) FROM ecg_mark.relations) = %s;', (SELECT count(*) FROM ecg_mark.relations))
        || steps;
    EXECUTE format(
        'CREATE FUNCTION ecg_mark.restore() RETURNS void LANGUAGE plpgsql'
        ' SET session_replication_role = replica SET lock_timeout = 500 AS %L', 'BEGIN ' || steps || ' END');
END
$mark$;
