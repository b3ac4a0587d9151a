site_name: sumprod
site_description: One fit of a table gives a probability model that answers questions about it exactly.
use_directory_urls: false

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]

nav:
  - Quick start: index.md
  - Which model to pick: models.md
  - How do I:
      - Read my table: tables.md
      - Fit a model: fitting.md
      - Fill gaps, ask and sample: queries.md
      - Find odd rows: odd-rows.md
      - Find groups: groups.md
      - See what the model found: pictures.md
      - Predict a number: regression.md
      - Predict a class: classification.md
      - Work from a shell: command-line.md
      - Handle a large table: large-tables.md
      - Save and share a model: model-file.md
  - What other models are there?:
      - LearnSPN: learnspn.md
      - The infinite mixture: infinite-mixture.md
      - Infinite trees: infinite-trees.md
      - Circuits of my own: circuits.md
  - How far can I trust it?:
      - Limits: limits.md
      - Benchmarks:
          - Method and contents: benchmarks/index.md
          - The Bayesian SPN: benchmarks/bayesian.md
          - Circuit libraries: benchmarks/circuits.md
          - Large tables: benchmarks/large-tables.md
          - Groups: benchmarks/groups.md
          - Regression: benchmarks/regression.md
          - Classification: benchmarks/classification.md
          - LearnSPN: benchmarks/learnspn.md
          - The infinite mixture: benchmarks/infinite-mixture.md
          - Infinite trees: benchmarks/infinite-trees.md
          - The toolkit: benchmarks/toolkit.md
  - How does it work?:
      - The maths: maths.md
      - Design, and extending it: design.md
  - API reference:
      - api/density.md
      - api/predictors.md
      - api/answers.md
      - api/files.md
      - api/plot.md
      - api/toolkit.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            filters: ["!^_", "^__init__$"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
