"""The library's logger."""

import logging

log = logging.getLogger("edgetensor")
log.addHandler(logging.NullHandler())  # the library prints nothing unless the app sets up logging
