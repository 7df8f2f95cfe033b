"""Examples, schemas and the targets: spans, trees and states. They are in characters, and never in token ids."""

from dialoglue.types.example import Example, Record, Schema, plain_words
from dialoglue.types.same_text import text_key

__all__ = ["Example", "Record", "Schema", "plain_words", "text_key"]
