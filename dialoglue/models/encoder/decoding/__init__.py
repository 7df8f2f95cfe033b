"""All of a prediction but the network: tokens in, records out. It needs no torch, so packaged models share it."""
