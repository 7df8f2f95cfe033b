site_name: dialoglue
site_description: Train and score dialogue language understanding models
strict: true
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  reference.py
  __pycache__/
watch: [README.md, CONTRIBUTING.md]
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

nav:
  - Home: index.md
  - concepts.md
  - Tutorials:
      - tutorials/own-data.md
      - tutorials/outside-model.md
      - tutorials/transfer.md
      - tutorials/new-loss.md
  - Bring data:
      - guides/use-your-own-data.md
      - guides/import-an-assistant.md
      - guides/start-from-a-schema.md
      - guides/find-wrong-labels.md
      - guides/find-missing-intents.md
      - guides/work-in-python.md
  - Train:
      - guides/choose-a-recipe.md
      - guides/run-experiments.md
      - guides/learn-from-unlabelled-text.md
      - guides/transfer-to-a-new-domain.md
      - guides/track-dialogue-state.md
      - guides/prompt-a-language-model.md
  - Score and report:
      - guides/score-another-system.md
      - guides/score-tool-calls.md
      - guides/compare-models.md
      - guides/write-up-for-a-paper.md
      - guides/submit-to-a-benchmark.md
      - guides/host-a-leaderboard.md
  - Use a model:
      - guides/reject-off-topic-text.md
      - guides/test-on-noisy-text.md
      - guides/ship-a-model.md
  - Reference:
      - reference/verbs.md
      - reference/keys.md
      - reference/api.md
      - reference/tasks.md
      - reference/data.md
      - reference/models.md
      - reference/scoring.md
      - reference/files.md
  - Project:
      - results.md
      - upgrading.md
      - architecture.md
      - contributing.md
