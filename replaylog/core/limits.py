"""Limits on input, set well above what people bring."""

MB = 1024 * 1024

RECORD_BYTES = 128 * MB
FILE_BYTES = 32 * 1024 * MB
REQUEST_BYTES = 64 * MB
NESTING = 200
QUERY_CHARACTERS = 1000
QUERY_TERMS = 32
