site_name: deficiency
theme:
  name: material
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy, search.highlight]
hooks:
  - docs/hooks.py
exclude_docs: |
  *.py
  __pycache__/
use_directory_urls: false
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_source: false
            show_root_heading: true
            show_bases: false
            docstring_options:
              warn_missing_types: false
markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.arithmatex:
      generic: true
nav:
  - index.md
  - concepts.md
  - gallery.md
  - Tutorials:
      - tutorials/predictions.md
      - tutorials/compute.md
      - tutorials/validate.md
      - tutorials/conjecture.md
  - Guides:
      - two-states.md
      - orders.md
      - gradients.md
      - codes.md
      - decomposition.md
      - tables.md
      - sampling.md
      - estimators.md
      - training.md
      - audits.md
      - sweeps.md
  - Reference:
      - conventions.md
      - commands.md
      - api.md
      - mathematics.md
      - limits.md
      - formats.md
  - Results:
      - benchmarks.md
      - experiments.md
  - architecture.md
