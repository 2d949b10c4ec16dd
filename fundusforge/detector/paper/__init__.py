"""The landmark detector of Niemeijer et al.: shape, atlases, energy and optimisers."""
