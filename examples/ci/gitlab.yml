# Copy this file to .gitlab-ci.yml. The runners of `plan` and `merge` must share their cache.
#
# `parallel` is fixed in this file, so the plan only lists the jobs that `merge` is to expect. The
# log of `plan` says how many shards each job needs.
stages: [plan, test, merge]

default:
  image: python:3.12
  before_script:
    - pip install -r requirements-test.txt

plan:
  stage: plan
  cache: {key: timings, paths: [timings.json], policy: pull}
  script:
    - test -f timings.json || echo '{}' > timings.json
    - devmatrix plan --profile h100 mi300 --minutes 20 --timings timings.json > plan.json
  artifacts:
    paths: [plan.json, timings.json]

.shard:
  stage: test
  script:
    - >-
      pytest -p devmatrix --dm-job "$PROFILE" --dm-device "$DEVICE" --dm-shard auto
      --dm-timings timings.json --dm-results "results/$CI_JOB_ID.jsonl"
  artifacts:
    when: always
    paths: [results/]

h100:
  extends: .shard
  image: $CUDA_IMAGE
  tags: [linux-h100]
  parallel: 2
  variables: {PROFILE: h100, DEVICE: cupy-cuda}

mi300:
  extends: .shard
  image: $ROCM_IMAGE
  tags: [linux-mi300]
  parallel: 3
  variables: {PROFILE: mi300, DEVICE: cupy-rocm}

merge:
  stage: merge
  when: always
  cache: {key: timings, paths: [timings.json], policy: push, when: always}
  script:
    - devmatrix merge results/*.jsonl --expect plan.json -o merged.jsonl --timings timings.json
  artifacts:
    when: always
    paths: [merged.jsonl]
