"""SIR under a penalty, for many predictors."""
