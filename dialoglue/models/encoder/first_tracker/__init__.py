"""The head `tracker`, which only stored models have. It predicts and does not train, and nothing else imports it."""
