# A deployment for each flow, for a Prefect server of your own. `bertspace serve` needs none of this.
#
#   prefect work-pool create bertspace --type process
#   prefect --no-prompt deploy --all
#   prefect worker start --pool bertspace
#
# The worker's environment must have bertspace installed. Runs start in the folder in which you deployed,
# so that is where relative paths start.
name: bertspace

definitions:
  work_pool: &pool
    name: bertspace
    job_variables:
      env:
        DO_NOT_TRACK: "1"
        PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: "false"

deployments:
  - name: run
    entrypoint: bertspace.flows.run:run
    work_pool: *pool
  - name: embed
    entrypoint: bertspace.flows.embed:embed
    work_pool: *pool
  - name: analyze
    entrypoint: bertspace.flows.analyze:analyze
    work_pool: *pool
  - name: geometry
    entrypoint: bertspace.flows.deployments:geometry
    work_pool: *pool
  - name: cohesion
    entrypoint: bertspace.flows.deployments:cohesion
    work_pool: *pool
  - name: probe
    entrypoint: bertspace.flows.deployments:probe
    work_pool: *pool
  - name: compare
    entrypoint: bertspace.flows.deployments:compare
    work_pool: *pool
  - name: change
    entrypoint: bertspace.flows.deployments:change
    work_pool: *pool
  - name: axis
    entrypoint: bertspace.flows.deployments:axis
    work_pool: *pool
  - name: similarity
    entrypoint: bertspace.flows.similarity:similarity
    work_pool: *pool
  - name: surprisal
    entrypoint: bertspace.flows.deployments:surprisal
    work_pool: *pool
  - name: senses
    entrypoint: bertspace.flows.senses:senses
    work_pool: *pool
  - name: label
    entrypoint: bertspace.flows.deployments:label
    work_pool: *pool
  - name: mapp
    entrypoint: bertspace.flows.mapp:mapp
    work_pool: *pool
  - name: repair
    entrypoint: bertspace.flows.deployments:repair
    work_pool: *pool
  - name: refresh
    entrypoint: bertspace.flows.deployments:refresh
    work_pool: *pool
  - name: report
    entrypoint: bertspace.flows.report:report
    work_pool: *pool
