"""From a formula and a frame to arrays. The only importer of formulaic."""
