"""Tables as users have them, turned into arrays: one encoder and one distance."""
