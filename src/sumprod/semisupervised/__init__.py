"""One circuit a class, learned from labelled rows and safely from others (Trapp 2020, 4)."""
