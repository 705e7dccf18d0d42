# Registers the flows on a work pool whose workers have open-mdm installed and can reach the hubs' folders:
#   prefect work-pool create mdm --type process
#   prefect --no-prompt deploy --all --prefect-file deployments/prefect.yaml
# Each run then names its hub. `mdm deploy` registers them for one hub instead, with the schedules of its mdm.yaml.
name: open-mdm

# The code is installed, so a worker has nothing to fetch.
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: .

definitions:
  pool: &pool
    name: mdm
    job_variables:
      env:
        DO_NOT_TRACK: "1"
        GX_ANALYTICS_ENABLED: "false"
        PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: "false"

deployments:
  - {name: initial-load, entrypoint: mdm.flows.load.initial_load, work_pool: *pool}
  - {name: profile, entrypoint: mdm.flows.tuning.profile, work_pool: *pool}
  - {name: cleanse, entrypoint: mdm.flows.tuning.cleanse, work_pool: *pool}
  - {name: analyze, entrypoint: mdm.flows.tuning.analyze, work_pool: *pool}
  - {name: sync, entrypoint: mdm.flows.sync.sync_sources, work_pool: *pool}
  - {name: plan, entrypoint: mdm.flows.changes.plan, work_pool: *pool}
  - {name: apply, entrypoint: mdm.flows.changes.apply, work_pool: *pool}
  - {name: rollback, entrypoint: mdm.flows.changes.rollback, work_pool: *pool}
  - {name: backout, entrypoint: mdm.flows.changes.backout, work_pool: *pool}
  - {name: replay, entrypoint: mdm.flows.replay.replay_queue, work_pool: *pool}
  - {name: export-views, entrypoint: mdm.flows.views.export_views, work_pool: *pool}
  - {name: housekeeping, entrypoint: mdm.flows.housekeeping.housekeeping, work_pool: *pool}
