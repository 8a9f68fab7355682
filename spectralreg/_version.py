"""The version. It is a constant, because a checkout that is not installed has no metadata."""

VERSION = "0.1.0.dev0"
