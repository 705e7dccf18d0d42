# Registers the flows on a work pool whose workers have open-mdm installed and can reach the hub's folder:
#   prefect work-pool create mdm --type process
#   prefect --no-prompt deploy --all --prefect-file deployments/prefect.yaml
name: open-mdm

# The code is installed, so a worker has nothing to fetch.
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: .

deployments:
  - name: initial-load
    entrypoint: mdm.flows.load.initial_load
    work_pool:
      name: mdm
      job_variables:
        env:
          DO_NOT_TRACK: "1"
          GX_ANALYTICS_ENABLED: "false"
          PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: "false"
