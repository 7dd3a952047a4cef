"""Reads graphs and their nodes from tables, whatever the layout."""
