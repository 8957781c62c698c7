"""Finding configuration files: the bundled ones, and the user's own."""

import os

_PACKAGE = os.path.dirname(__file__)


def config_files(name: str) -> list[str]:
    """The bundled file of that name, then the user's. `EDGETENSOR_CONFIG` moves the user's folder."""
    folder = os.environ.get("EDGETENSOR_CONFIG")
    if not folder:
        import platformdirs

        folder = platformdirs.user_config_dir("edgetensor")
    bundled = os.path.join(_PACKAGE, "_configs")
    if not os.path.isdir(bundled):  # an editable install
        bundled = os.path.join(os.path.dirname(_PACKAGE), "configs")
    return [
        path for path in (os.path.join(bundled, name), os.path.join(folder, name)) if os.path.exists(path)
    ]
