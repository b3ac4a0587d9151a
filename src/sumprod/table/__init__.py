"""Reading tables, understanding their columns, and turning them into numbers and back."""
