# What the pages' markup and offline reading depend on. The rest is the user's, in _config.yml.
# Jupyter Book's own list of extensions has Thebe too, whose scripts need a network.
extensions:
  - myst_nb
  - jupyter_book
  - sphinx_book_theme
  - sphinx_comments
  - sphinx_copybutton
  - sphinx_design
  - sphinx_external_toc
  - sphinx_togglebutton
  - sphinx.ext.autodoc
  - sphinx.ext.napoleon
  - sphinxcontrib.bibtex
  - metaphorlib.site.extension
  - metaphorlib.site.navigation
  - metaphorlib.site.redirects
# In a book that no longer has the first page, the second takes over its address, its links and its runs.
metaphorlib_moved:
  chapters/beyond/text: chapters/beyond/novelty
  chapters/beyond/languages: chapters/beyond/meaning
nb_execution_mode: "off"
nb_output_stderr: remove
nb_merge_streams: true
nb_render_markdown_format: myst
nb_mime_priority_overrides: [[html, text/markdown, 5]]
nb_code_prompt_show: Show code
nb_code_prompt_hide: Hide code
myst_enable_extensions: [colon_fence, deflist, dollarmath]
myst_dmath_allow_digits: false
myst_heading_anchors: 3
myst_update_mathjax: false
# A book's copy of the manual may list a function that the installed library lacks.
suppress_warnings: [myst.domains, mystnb.unknown_mime_type, autodoc.import_object]
smartquotes: false # They would alter stimuli, and turn --full into –full.
html_math_renderer: mathml
html_copy_source: false # The sources hold the pages' data a second time.
html_show_search_summary: false # They need fetch(), which file:// forbids. search.js makes its own.
html_context: { default_mode: auto }
html_theme_options:
  repository_url: ""
  use_download_button: false
  use_fullscreen_button: false
  collapse_navbar: true
  navbar_persistent: []
external_toc_exclude_missing: true
autodoc_mock_imports: [torch, transformers, openai]
autodoc_preserve_defaults: true # A function as a default would be shown as <function name>.
default_role: code
use_jupyterbook_latex: false
latex_individualpages: false
