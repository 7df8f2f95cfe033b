"""From files to rows: downloading, reading tables and other formats, and splitting a user's data."""
