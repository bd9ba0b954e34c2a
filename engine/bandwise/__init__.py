"""Which bands and what resolution do you need to map your land, and where will the model be wrong?

    workspace = bandwise.Workspace()
    farms = workspace.add("farms", images="scenes/", labels="parcels.shp", bands=["red", "green", "nir"], positive=[1])
    run = farms.train(bands=["red", "nir"], level=1)

The public names are listed in __init__.pyi. Each is imported when it is first used, so that commands start quickly.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
