- id: jev-slopcheck
  name: jev slopcheck
  description: Ask Jev whether the staged change is careless machine-written code.
  language: python
  entry: jev slopcheck --staged --brief
  # It reads the index itself, once, so that questions can see the other staged files.
  pass_filenames: false
  require_serial: true
  stages: [pre-commit]
  # pre-commit lists no deleted file, and would skip a commit that only deletes a test.
  always_run: true
  # Polish findings and new waivers pass, and would otherwise never be seen.
  verbose: true
  minimum_pre_commit_version: "3.2.0"
  # The `gates` extra.
  additional_dependencies:
    - rich>=13.9
    - ast-grep-py>=0.51
