"""Reasons that are found from the links alone, with no hint from the user.

``task`` trains by the ``link_loss``. ``communities``, by ``belief_propagation``, and ``anchors``
lead independent runs to the same factors, and ``trust`` says whether they got there.
"""
