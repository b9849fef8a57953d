"""The three ways to bring rows to a fit: from memory, in batches and by Dask. They know no estimator."""
