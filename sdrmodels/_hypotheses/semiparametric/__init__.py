"""The index model's score tests, which need nothing of the predictors' distribution."""
