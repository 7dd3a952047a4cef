"""Why a model of nodes answers as it does. It is asked again, with some of its inputs changed."""
