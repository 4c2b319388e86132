"""What each op does on the board. A module holds the meanings of the op family of the same name."""
