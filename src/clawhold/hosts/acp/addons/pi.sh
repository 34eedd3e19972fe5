#!/bin/sh
# Pi's ACP adapter passes no arguments on to Pi, but it can be told to start this in Pi's place.
exec "$CLAWHOLD_PI" --extension "${0%/*}/pi.mjs" "$@"
