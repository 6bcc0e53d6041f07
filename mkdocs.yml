# Zensical builds the manual from this file.
site_name: typesafe-jev
site_description: An unofficial typed SDK and deterministic mock server for Jev
use_directory_urls: false # So that the links work when site/index.html is opened as a file.
theme:
  font: false
  features: [content.code.copy, navigation.sections, navigation.footer]
extra_css: [style.css]
markdown_extensions: [tables, pymdownx.highlight, pymdownx.superfences, { toc: { permalink: true } }]
validation: { anchors: warn }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_section_style: list
            extensions: [scripts/reference_properties.py]
            filters: ["!^_", "!^model_config$"]
            line_length: 90
            members_order: source
            separate_signature: true
            show_attribute_values: false
            show_if_no_docstring: true
            show_labels: false
            show_overloads: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            signature_crossrefs: true
nav:
  - Quick start: index.md
  - Tasks:
      - fastapi.md
      - dataframes.md
      - ranking.md
      - fields.md
      - thresholds.md
      - auditing.md
      - pull-requests.md
      - cookbook/writing_a_rule.md
      - offline.md
      - other-languages.md
      - gateways.md
      - command.md
      - splitting.md
  - In detail:
      - SDK: [questions.md, batches.md, inputs.md, errors.md, evaluation.md]
      - Gates:
          - Settings, formats and waivers: gates.md
          - cookbook/slopcheck.md
          - cookbook/spec_review.md
          - cookbook/review_triage.md
      - Mock: [testing.md, mock-providers.md, sealing.md, fidelity.md]
      - API reference:
          - Overview: reference.md
          - api/clients.md
          - api/options.md
          - api/questions.md
          - api/answers.md
          - api/inputs.md
          - api/splits.md
          - api/errors.md
          - api/evaluate.md
          - api/mock.md
  - More:
      - Cookbook:
          - Overview: cookbook/index.md
          - cookbook/reliability.md
          - cookbook/copy_loop.md
      - upgrading.md
      - Moving from typesafe-sdk: migrating.md
      - benchmarks.md
      - contributing.md
