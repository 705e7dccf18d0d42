-- A database for one hub, and a role that owns it and has no other right. As a PostgreSQL administrator:
--   MDM_DATABASE_PASSWORD=... psql -v name=mdm_hub -f infra/create-database.sql

\set ON_ERROR_STOP on
\getenv password MDM_DATABASE_PASSWORD

CREATE ROLE :"name" LOGIN PASSWORD :'password';
CREATE DATABASE :"name" OWNER :"name" ENCODING 'UTF8' TEMPLATE template0;
REVOKE ALL ON DATABASE :"name" FROM PUBLIC;

-- A failed statement would otherwise copy the row at fault into the server's log.
ALTER ROLE :"name" SET log_error_verbosity = terse;
