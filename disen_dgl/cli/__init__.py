"""The ``disen`` command. Each file parses, calls the library and prints.

Commands import the library when they run, so that ``--help`` does not load torch.
"""
