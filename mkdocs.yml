site_name: spectralreg
docs_dir: .
site_dir: site
exclude_docs: |
  /*
  !/README.md
  !/CHANGELOG.md
  !/LICENSE
  !/docs/
  !/paper_figures/
  !/experiments/
  # The theme's own files pass through the same filter.
  !/assets/
  !/css/
  !/img/
  !/js/
  !/search/
  *.py
  __pycache__/
theme:
  name: readthedocs
  highlightjs: false
extra_css: [docs/style.css]
hooks: [docs/hooks.py]
plugins:
  - search
  - same-dir
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            filters: ["!^_", "^__call__$"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            docstring_section_style: list
markdown_extensions: ["l2m4m:LaTeX2MathMLExtension", tables]
validation:
  anchors: warn
nav:
  - README.md
  - docs/theory.md
  - docs/families.md
  - docs/nonlinear.md
  - docs/operators.md
  - docs/ct.md
  - docs/your-data.md
  - docs/files.md
  - docs/command-line.md
  - docs/devices.md
  - docs/interface.md
  - docs/reference.md
  - docs/performance.md
  - paper_figures/README.md
  - docs/contributing.md
  - CHANGELOG.md
