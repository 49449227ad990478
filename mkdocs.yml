site_name: Handraise
strict: true
site_dir: dist/manual
theme: {name: readthedocs, highlightjs: false}
hooks: [scripts/manual.py]
exclude_docs: "*.py"
validation: {anchors: warn, unrecognized_links: warn}
