"""What each exercise expects. Exercise 1.2 is `exercise_2` in `notebook_01`.

Such a function takes what the notebook passes after the answer, and returns a `Key`.
"""
