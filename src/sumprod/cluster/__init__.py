"""Work on a Dask cluster. Dask itself is imported only once there is one."""
