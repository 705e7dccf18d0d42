#!/bin/sh
# Run by the PostgreSQL container on its first start: a database and a role for the hub, and the same for Prefect.
set -e
psql --username postgres -v name=mdm_hub -f /create-database.sql
MDM_DATABASE_PASSWORD=$PREFECT_DATABASE_PASSWORD psql --username postgres -v name=prefect -f /create-database.sql
