"""From a log to the groups of messages that no intent covers, and to the rows most worth labelling."""
