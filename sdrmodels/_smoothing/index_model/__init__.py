"""The index model E(F | z) = m(G'z), for targets F, whitened predictors z and a smooth m."""
