import sys


def on(switch: str) -> bool:
    return switch in sys.argv[1:]
