"""The front end for IR: the only part of the board that reads functions and blocks."""
