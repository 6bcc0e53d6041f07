site_name: typesafe-jev
site_description: An unofficial typed SDK and deterministic mock server for Jev
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
markdown_extensions: [tables, pymdownx.highlight, pymdownx.superfences, { toc: { permalink: true } }]
validation: { anchors: warn, omitted_files: warn }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options: { show_source: false, show_root_heading: true, show_if_no_docstring: true, filters: ["!^_", "!^model_config$"], members_order: source }
nav:
  - Quick start: index.md
  - SDK: [questions.md, splitting.md, batches.md, errors.md, gateways.md, migrating.md]
  - Mock: [testing.md, fidelity.md, contract.md]
  - Cookbook:
      - cookbook/index.md
      - cookbook/slopcheck.md
      - cookbook/review_triage.md
      - cookbook/reliability.md
      - cookbook/copy_loop.md
      - cookbook/spec_review.md
      - cookbook/recipes.md
  - Reference: [reference.md, benchmarks.md, contributing.md]
