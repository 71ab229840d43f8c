site_name: deficiency
theme: readthedocs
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
  - fenced_code
nav:
  - index.md
  - Tutorials:
      - tutorials/compute.md
      - tutorials/validate.md
      - tutorials/conjecture.md
  - Guides:
      - conventions.md
      - tables.md
      - sampling.md
      - training.md
      - commands.md
  - Reference:
      - api.md
      - mathematics.md
      - limits.md
      - formats.md
  - Results:
      - benchmarks.md
      - experiments.md
  - architecture.md
