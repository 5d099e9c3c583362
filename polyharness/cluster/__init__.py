"""Running plain-data tasks on an existing Dask cluster. Scheduling, retries and TLS are Dask's."""
