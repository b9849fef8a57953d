"""Reading input: from what users hold to what the core takes. This knows no driver and no estimator."""
