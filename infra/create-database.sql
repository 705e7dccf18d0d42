-- A database for one hub, and a role that owns it and has no other right. Run it with psql 15 or later, as an
-- administrator who may create roles and databases:
--   MDM_DATABASE_PASSWORD=... psql -v name=mdm_hub -f infra/create-database.sql

\set ON_ERROR_STOP on
\getenv password MDM_DATABASE_PASSWORD

CREATE ROLE :"name" LOGIN PASSWORD :'password';
-- One who is no superuser can give a database only to a role that they belong to.
GRANT :"name" TO CURRENT_USER;
CREATE DATABASE :"name" OWNER :"name" ENCODING 'UTF8' TEMPLATE template0;
REVOKE ALL ON DATABASE :"name" FROM PUBLIC;

-- A failed statement would otherwise copy the row at fault into the server's log.
SET mdm.role = :'name';
DO $$
BEGIN
    EXECUTE format('ALTER ROLE %I SET log_error_verbosity = terse', current_setting('mdm.role'));
EXCEPTION WHEN insufficient_privilege THEN
    IF current_setting('log_error_verbosity') <> 'terse' THEN
        RAISE WARNING 'Set log_error_verbosity to terse in the server''s settings, to keep rows out of its log.';
    END IF;
END
$$;
