# The manual as a site. `make site` builds it into build/site, and `mkdocs serve` shows it.
site_name: bertspace
site_description: See how a language model reads the words of your corpus.
site_dir: build/site
use_directory_urls: false
hooks: [docs/site_pages.py]
exclude_docs: |
  *.py
  __pycache__/

# With --strict, each of these stops the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # the reader's own fonts, so that no page calls another host
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]

extra_css: [site/style.css]
extra_javascript: [site/search.js]

markdown_extensions:
  - def_list
  - pymdownx.superfences
  - toc:
      permalink: true
      # GitHub's anchors, so that one link serves the site and the plain Markdown.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

nav:
  - Home: index.md
  - Begin:
      - The ideas: ideas.md
      - Tutorial: tutorial.md
      - From Python: python.md
  - Guides:
      - Your corpus:
          - Reading a corpus: inputs.md
          - Adding to a run: appending.md
          - Very large corpora: large-corpora.md
          - Choosing a model: models.md
          - Uses, groups and vectors: uses.md
      - Studying words:
          - The explorer: explorer.md
          - Finding senses: senses.md
          - Labelling senses: labels.md
          - Search by example: search.md
          - Which words changed?: change.md
          - Axes: axis.md
          - Queries: queries.md
      - Studying a model:
          - Does a word keep its place?: analyze.md
          - The shape of a layer: geometry.md
          - Do groups keep together?: groups.md
          - Probes: probe.md
          - Surprisal: surprisal.md
          - Comparing two models: comparing.md
          - Agreement with people: similarity.md
          - Pseudowords: mapp.md
          - Your own code: own-code.md
      - Publishing:
          - The report: report.md
          - Exports: exports.md
      - Running it:
          - Devices: devices.md
          - Clusters, S3 and Prefect: service.md
          - Shared machines: access.md
          - When something fails: faults.md
  - Methods:
      - How a model reads: models-methods.md
      - Samples of large corpora: large-corpora-methods.md
      - Senses: senses-methods.md
      - Labels: labels-methods.md
      - Search: search-methods.md
      - Change: change-methods.md
      - Axes: axis-methods.md
      - Cohesion, segments and cosines: methods.md
      - Geometry: geometry-methods.md
      - Groups: groups-methods.md
      - Probes: probe-methods.md
      - Surprisal: surprisal-methods.md
      - Comparing: comparing-methods.md
      - Similarity and polysemy: similarity-methods.md
      - Pseudowords: mapp-methods.md
      - Replication: replication.md
      - Benchmarks: benchmarks.md
  - Reference:
      - Glossary: glossary.md
      - Interface: interface.md
      - Options: options.md
      - Python reference: python-reference.md
      - Columns, groups and spaces: uses-reference.md
      - Words, SQL and vectors: queries-reference.md
      - Exported files: exports-reference.md
      - Corpus formats: corpus-formats.md
      - Files: files.md
      - Tables: tables.md
      - A run on disk: format.md
      - Architecture: architecture.md
      - Upgrading: CHANGELOG.md
