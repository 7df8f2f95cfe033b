"""The two graphs of a package: their files, and the names of what goes in and out."""

ENCODER_FILE = "encoder.onnx"
"""From `IDS` (sequences x tokens, without padding) to `STATES` and `EMBEDDINGS`."""
HEAD_FILE = "head.onnx"
"""For one text: from its `STATES`, or also its `EMBEDDINGS`, `PLACES` and the head's inputs, to some of `Outputs`."""

IDS = "input_ids"
STATES = "states"
"""Each token's state in the last layer, followed by that in the middle one."""
EMBEDDINGS = "embeddings"
PLACES = "window_places"
OWN_INPUT = "of_"
"""In front of the names of a head's own inputs, since an output may have the same."""
