#!/usr/bin/env python3
import os
import sys

from django.core.management import execute_from_command_line

from replaylog.core.errors import ReplaylogError

if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "replaylog.settings")
    try:
        execute_from_command_line(sys.argv)
    except ReplaylogError as error:
        sys.exit(f"Error: {error}")
