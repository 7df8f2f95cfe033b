"""The heads that a recipe can put on an encoder. `table` lists them."""
