"""The dialogue state tracker."""
