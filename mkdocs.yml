site_name: hfbridge and HuggingFaceDatasets
site_dir: build/site
use_directory_urls: false  # so that the site opens from a folder
hooks: [scripts/site_pages.py]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]

markdown_extensions:
  - attr_list
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 4}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            extensions: [scripts/site_pages.py:FencedExamples]
            filters: ["!^_"]
            heading_level: 3
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

validation: {anchors: warn, omitted_files: warn}

nav:
  - Overview: index.md
  - Start here: [install.md, python.md, julia.md, compat.md, migrating.md]
  - Guides: [images.md, tokens.md, audio.md, tables.md, gpu.md, streams.md, frameworks.md, flux.md]
  - Reference:
      - loaders.md
      - values.md
      - local-files.md
      - cache.md
      - command-line.md
      - juliacall.md
      - reference-python.md
      - reference-julia.md
      - performance.md
      - architecture.md
