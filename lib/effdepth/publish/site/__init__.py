"""The Sphinx project of `effdepth report`: its settings, its extension, its templates and its style."""
