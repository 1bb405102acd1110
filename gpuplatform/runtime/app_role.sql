-- Hands the current database to gpuplatform_app, the ordinary role that the platform connects as.
-- A superuser runs this with psql at every start, under `up` and in deploy/compose.yaml alike.
\set ON_ERROR_STOP on
BEGIN;

SELECT 'CREATE ROLE gpuplatform_app LOGIN' WHERE to_regrole('gpuplatform_app') IS NULL \gexec

\getenv password POSTGRES_APP_PASSWORD
\if :{?password}
    ALTER ROLE gpuplatform_app PASSWORD :'password';
\endif

ALTER DATABASE :"DBNAME" OWNER TO gpuplatform_app;

-- The superuser may have made the tables. REASSIGN OWNED refuses the role that initdb created.
-- A table takes its indexes and its own sequences along, so sequences come last.
SELECT format('ALTER TABLE %s OWNER TO gpuplatform_app', oid::regclass)
FROM pg_class
WHERE relnamespace = 'public'::regnamespace
    AND relowner = to_regrole(current_user)
    AND relkind IN ('r', 'p', 'v', 'm', 'S')
ORDER BY relkind = 'S' \gexec

SELECT format('ALTER ROUTINE %s OWNER TO gpuplatform_app', oid::regprocedure)
FROM pg_proc
WHERE pronamespace = 'public'::regnamespace
    AND proowner = to_regrole(current_user)
    AND oid NOT IN (SELECT objid FROM pg_depend WHERE deptype = 'e') -- An extension keeps its own.
\gexec

COMMIT;
