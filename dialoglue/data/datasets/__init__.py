"""The files of published data sets, and the rules by which their splits were drawn."""
