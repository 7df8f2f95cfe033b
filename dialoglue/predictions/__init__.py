"""Reading another system's predictions: a file in, records by id out."""
