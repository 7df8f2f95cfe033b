site_name: dialoglue
site_description: Train and score dialogue language understanding models
strict: true
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  recipe_keys.py
  __pycache__/
watch: [README.md, CONTRIBUTING.md, dialoglue]
# So that site/index.html and its links work without a server.
use_directory_urls: false

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # The theme would load its fonts from another host.
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            members: false
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            docstring_section_style: list
            docstring_options:
              warn_missing_types: false

nav:
  - Home: index.md
  - Tutorials:
      - Train on your own data: tutorials/own-data.md
      - Run a transfer experiment: tutorials/transfer.md
      - Try a new loss: tutorials/new-loss.md
      - Score an outside model: tutorials/outside-model.md
  - python.md
  - Data:
      - tasks.md
      - own-data.md
      - from-a-schema.md
      - assistants.md
      - audit.md
      - discover.md
      - dialogue-state.md
      - sgd.md
      - glue.md
  - Training:
      - runs.md
      - recipes.md
      - transfer.md
      - pretraining.md
      - self-training.md
      - prompted.md
      - agents.md
      - clusters.md
  - Scoring and reporting:
      - scoring.md
      - outside-models.md
      - predictions.md
      - leaks.md
      - benchmark.md
      - reports.md
      - paper.md
      - hosting.md
  - Using a model:
      - out-of-scope.md
      - robustness.md
      - weekly-loop.md
      - shipping.md
  - Reference:
      - verbs.md
      - outputs.md
      - api.md
      - results.md
      - upgrading.md
      - architecture.md
      - contributing.md
