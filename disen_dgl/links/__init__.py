"""Missing links.

- ``task`` trains, on the batches of ``epochs``, and ``model`` is what comes of it.
- ``link_set`` holds a graph's links, and ``splits`` holds some out.
- ``visible`` gives the ``networks`` their inputs: ``descriptors``, ``paths``, ``pair_columns``.
- ``scoring`` ranks held-out links against ``negatives``, for ``evaluation`` and ``comparing``.
- ``proposals`` lists ``candidates`` or ``pair_files``, with ``calibration`` and ``evidence``.
"""
