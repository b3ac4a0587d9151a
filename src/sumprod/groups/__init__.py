"""Finding groups of rows from their induced trees (Trapp et al. 2016, section 3)."""
