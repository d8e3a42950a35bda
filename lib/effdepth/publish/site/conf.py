"""Sphinx's settings. The site must work from a disk, with no request to any other place."""

from effdepth import __version__

project, release, html_title = "effdepth", __version__, "effdepth"
extensions = ["myst_nb", "effdepth.publish.site.extension"]
templates_path, html_static_path = ["templates"], ["static"]
html_css_files, html_js_files = ["site.css"], ["site.js"]

html_theme = "furo"
html_theme_options = {"announcement": "the links of page.html", "top_of_page_buttons": []}
html_math_renderer = "mathml"
html_copy_source = html_show_copyright = html_use_index = False
html_show_search_summary = False  # a browser won't fetch the other pages from a disk

nb_execution_mode = "off"
nb_output_stderr = "remove"
nb_code_prompt_show, nb_code_prompt_hide = "Show the code", "Hide"
myst_enable_extensions, myst_heading_anchors, myst_update_mathjax = ["dollarmath"], 3, False
suppress_warnings = ["mystnb.unknown_mime_type", "myst.header"]

# A user's text stays text.
smartquotes = False
myst_disable_syntax = ["html_block", "html_inline", "myst_block_break", "myst_line_comment", "myst_role", "myst_target"]
myst_disable_syntax += ["front_matter", "image"]  # an image could be any file of this machine
