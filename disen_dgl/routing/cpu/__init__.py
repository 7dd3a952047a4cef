"""The fused CPU kernel.

All iterations of a node need only its neighbours' rows, so they run while those are in the cache.
Routing packs its rows (``layout``), and does the layers' ReLU and normalisation as it packs them.
Gathering mostly waits for memory, and so reads rows where they lie. Both work on pairs of 8-lane
vectors (``simd``). Numba keeps a kernel for each kind of CPU, so a shared cache is safe.

``schedule`` gives threads equal shares of the edges. No two write to one row, so results repeat.
``route_passes`` and ``gather_passes`` have the backward formulas.
"""
